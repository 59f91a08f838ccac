"""Shot detection beside PySceneDetect (pip install scenedetect), and the fitting of our detector's weights.

python benchmarks/shots.py [accuracy] [speed]
python benchmarks/shots.py fit
"""

import sys

import numpy as np
from common import DATA, KINOSEEK, WORK, hd_video, parts, read_csv, scratch, timed
from edits import RATE, edit
from PIL import Image

import kinoseek
from kinoseek.media.encode import write_video
from kinoseek.media.opening import open_media
from kinoseek.signals.cuts.filmstrip import HEIGHT, WIDTH, Filmstrip
from kinoseek.signals.cuts.gradual import gradual_candidates, measure_gradual
from kinoseek.signals.cuts.hard import cut_candidates
from kinoseek.signals.cuts.network import as_rows

FITTING, TESTING = 0, 1
GOOD_OVERLAP, POOR_OVERLAP = 0.68, 0.5  # with a true dissolve; spans in between teach nothing


def fit():
    from networks import fit_network, save_network

    examples = {"cut": [], "gradual": []}
    for seed in range(70):
        made = edit(FITTING, seed)
        images = [Image.fromarray(frame).resize((WIDTH, HEIGHT), Image.Resampling.BOX) for frame in made.frames]
        # Every third edit lacks frames, as a rough scan or a low frame rate does.
        max_step = 4 if seed % 3 == 0 else 1
        numbers = np.cumsum(np.random.default_rng(seed).integers(1, max_step + 1, len(images))) - 1
        numbers = numbers[numbers < len(images)]
        strip = Filmstrip(numbers / RATE, np.stack(images)[numbers])
        examples["cut"].append(cut_examples(strip, numbers, made.halves))
        examples["gradual"].append(gradual_examples(strip, numbers, made.halves))
    for name, pairs in examples.items():
        rows, labels = map(np.concatenate, zip(*pairs, strict=True))
        save_network(name, fit_network(name, rows, labels, hidden=40, alpha=0.015, epochs=60))


def cut_examples(strip, numbers, truth):
    """Measurements and labels. `numbers` says which frames of the edit the strip holds."""
    cuts = [first for first, last in truth if first == last]
    candidates = cut_candidates(strip)
    return as_rows(candidates.measurements), np.isin(candidates.frames, np.searchsorted(numbers, cuts))


def gradual_examples(strip, numbers, truth):
    true_first, true_last = np.array([(first - 1, last) for first, last in truth if first < last]).T
    spans = gradual_candidates(strip)
    first, last = numbers[spans].T[..., None]
    intersection = np.minimum(last, true_last) - np.maximum(first, true_first)
    union = np.maximum(last, true_last) - np.minimum(first, true_first)
    overlap = (intersection / union).max(1)
    is_clear = (overlap > GOOD_OVERLAP) | (overlap < POOR_OVERLAP)
    return as_rows(measure_gradual(strip, spans))[is_clear], overlap[is_clear] > GOOD_OVERLAP


def counts(found, truth):
    """Right, false and missed. Each transition takes one detection within 2 frames of it."""
    unmatched = list(found)
    for first, last in truth:
        near = [frame for frame in unmatched if first - 2 <= frame <= last + 2]
        if near:
            unmatched.remove(near[0])
    right = len(found) - len(unmatched)
    return np.array([right, len(unmatched), len(truth) - right])


def ours(path, detector):
    with open_media(path) as video:
        starts = [shot.start - 1e-4 for shot in kinoseek.shots(path, detector=detector, library=scratch())[1:]]
        return np.searchsorted(video.frame_times(), starts)


def accuracy():
    import scenedetect

    def theirs(detector):
        return lambda path: [start.frame_num for start, _ in scenedetect.detect(str(path), detector())[1:]]

    detectors = {"ours": lambda path: ours(path, "default"), "ours, content": lambda path: ours(path, "content")}
    detectors |= {"content": theirs(scenedetect.ContentDetector), "adaptive": theirs(scenedetect.AdaptiveDetector)}
    sets = {"generated": {}, "labelled": {}}
    for seed in range(6):
        made = edit(TESTING, seed)
        path = WORK / f"edit{seed}.mp4"
        write_video(path, made.frames, RATE)
        sets["generated"][path] = made.transitions
    for row in read_csv(DATA / "cuts" / "cuts.csv"):
        sets["labelled"].setdefault(DATA / "cuts" / row["path"], []).append(
            (int(row["first_frame"]), int(row["last_frame"]))
        )
    for set_name, videos in sets.items():
        for name, detect in detectors.items():
            right, false, missed = sum(counts(detect(path), truth) for path, truth in videos.items())
            print(
                f"{set_name}, {name}: F1 {2 * right / (2 * right + false + missed):.3f} "
                f"({right} right, {false} false, {missed} missed)"
            )


def speed():
    video = hd_video(2)
    mine = timed(*KINOSEEK, "shots", video, "--json", "--library", scratch())
    theirs = timed(
        sys.executable, "-c", f"from scenedetect import *; print(len(detect({str(video)!r}, ContentDetector())))"
    )
    print(
        f"2 minutes of 1080p: {mine.seconds:.1f} s, {len(mine.rows)} shots; "
        f"PySceneDetect {theirs.seconds:.1f} s, {int(theirs.output)} shots"
    )
    print(f"{theirs.seconds / mine.seconds:.2f}x")


if __name__ == "__main__":
    if "fit" in sys.argv:
        fit()
    else:
        parts(accuracy, speed)
