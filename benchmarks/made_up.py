"""Vectors and transcripts for libraries of any size. It does not import kinoseek, so any release can use it.

A shot mixes two real frames, in a random proportion, with noise that has the covariance of real frames, so
that no two are alike and there are no tidy clusters to favour an index. Its frames wander as real ones do.
"""

import re

import numpy as np
from common import DATA, read_csv

SECONDS_A_RECORD = 2
FOLDERS = 100
_FILES_A_BATCH = 1000
_RECORDS_A_SHOT = 4
_SECONDS_A_LINE = 3.5
_WORDS_A_LINE = 9
_RARE_WORDS = 50_000
_RARE_SHARE = 0.08


def path_of(root, number):
    return root / f"{number % FOLDERS:02}" / f"day {number // 10_000}" / f"clip {number}.mp4"


def batches(clips, hours):
    """Yields the number of records in each of some files, and all their vectors. `clips` are real files' vectors.

    Files average 18 records (36 s), and one in a thousand runs for an hour.
    """
    rng = np.random.default_rng(0)
    frames = np.concatenate(clips)
    mean = frames.mean(0)
    frames -= mean
    steps = np.concatenate([np.diff(clip, axis=0) for clip in clips])
    noise = rng.standard_normal((50_000, len(frames)), np.float32) @ frames / np.float32(np.sqrt(len(frames)))
    left = hours * 3600 // SECONDS_A_RECORD
    while left > 0:
        counts = np.where(rng.random(_FILES_A_BATCH) < 0.001, 1800, rng.geometric(1 / 16.2, _FILES_A_BATCH))
        counts = counts[: np.searchsorted(counts.cumsum(), left) + 1]
        size = counts.sum()
        shot_of = (rng.random(size) < 1 / _RECORDS_A_SHOT).cumsum()
        angles = rng.uniform(0, np.pi / 4, (shot_of[-1] + 1, 1)).astype(np.float32)
        one, other, blur = (rng.choice(pool, len(angles)) for pool in (frames, frames, noise))
        shots = 0.9 * (np.cos(angles) * one + np.sin(angles) * other) + 0.35 * blur
        vectors = mean + shots[shot_of] + 0.4 * rng.choice(steps, size)
        yield counts, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        left -= size


def timed_records(records, counts):
    """Each file's share of a batch of records, with its times filled in."""
    for own in np.split(records, counts.cumsum()[:-1]):
        own["start"] = SECONDS_A_RECORD * np.arange(len(own))
        own["time"] = own["start"] + SECONDS_A_RECORD / 2
        own["end"] = own["start"] + SECONDS_A_RECORD
        yield own


class Talk:
    """Lines that are runs of real words, from speech and from descriptions, with a long tail of invented names."""

    def __init__(self):
        self._rng = np.random.default_rng(1)
        texts = [row["text"] for row in read_csv(DATA / "speech" / "transcripts.csv") if row["language"] == "en"]
        texts += [" ".join(row.values()) for row in read_csv(DATA / "moments" / "moments.csv")]
        for path in (DATA / "subtitles" / "youtube_auto_review.en.vtt", DATA / "narrated" / "manifesto.srt"):
            texts += dict.fromkeys(line for line in path.read_text("utf-8").splitlines() if not re.search("[<>]", line))
        self._words = np.array([word for word in " ".join(texts).lower().split() if word.isalpha()], object)
        syllables = np.array([first + second for first in "bdfgklmnprstvz" for second in "aeiou"], object)
        self._rare = self._rng.choice(syllables, (_RARE_WORDS, 4)).sum(1)

    def texts(self, count, length=_WORDS_A_LINE):
        firsts = self._rng.integers(len(self._words) - length, size=(count, 1))
        words = self._words[firsts + np.arange(length)]
        is_rare = self._rng.random(words.shape) < _RARE_SHARE
        words[is_rare] = self._rare[(_RARE_WORDS ** self._rng.random(is_rare.sum())).astype(int) - 1]  # as Zipf's law
        return [" ".join(line) for line in words]

    def lines(self, seconds):
        """The start, end and text of each line of a file in which someone talks throughout."""
        starts = np.arange(0, seconds - 1, _SECONDS_A_LINE).tolist()
        ends = [min(start + _SECONDS_A_LINE - 0.3, seconds) for start in starts]
        return list(zip(starts, ends, self.texts(len(starts)), strict=True))
