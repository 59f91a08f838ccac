"""Score captioned clips, and drop those that the settings rule out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.types import Floats, as_text, unit
from kinoseek.data.curate.rows import LAION, Candidate, alive
from kinoseek.data.curate.score_stage import STILL_FRAME, ScoreStage
from kinoseek.data.curate.select import diverse_sample, earlier_twins, top_share
from kinoseek.data.curate.settings import Settings
from kinoseek.data.curate.text import language_of
from kinoseek.data.curate.work import Work
from kinoseek.data.readers.reading import read_dataset
from kinoseek.evaluation.embedding import Embedder
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
from kinoseek.pipeline.stage import Result
from kinoseek.signals.picture.views import ClipStage

_GOOD = [
    "a beautiful, well composed photograph",
    "a sharp professional photo with good light",
    "a stunning cinematic shot",
]
_BAD = ["an ugly, badly framed snapshot", "a blurry, noisy, low quality picture", "a dull screenshot full of text"]
_PROMPT_TEMPERATURE = 0.02


def score(rows: Sequence[Candidate], rules: Settings, work: Work) -> None:
    """Fill in the scores, and drop near-duplicates if asked."""
    embedder = Embedder(Encoder(resolve(rules.score_model)), work.store, work.on_progress)
    if embedder.encoder.spec.frames > 1 or embedder.encoder.spec.streams:
        raise UsageError("`score_model` scores single frames. Give a video model as `similarity_model`.")
    stage = ScoreStage(embedder.encoder)
    frames = _frame_vectors(stage, work.essential_results("Scoring frames", stage, rows))
    rows = alive(rows)
    if not rows:
        return
    texts = embedder.texts([row.caption or "" for row in rows])
    clips = unit(frames.mean(1))
    aesthetics, method = _aesthetics(frames, embedder, rules.aesthetic_head)
    for number, row in enumerate(rows):
        row.clip_score = float(frames[number, STILL_FRAME] @ texts[number])
        row.similarity = float(clips[number] @ texts[number])
        row.vector = clips[number]
        row.aesthetic = float(aesthetics[number].max())
        row.aesthetic_method = method
        row.caption_language = language_of(row.caption or "")
    _mark_duplicates(rows, clips, rules, embedder.encoder, work)
    if rules.similarity_model:
        other = Embedder(Encoder(resolve(rules.similarity_model)), work.store, work.on_progress)
        results = work.essential_results("Scoring clips", ClipStage(other.encoder), rows)
        texts = other.texts([row.caption or "" for row in results])
        for (row, result), text in zip(results.items(), texts, strict=True):
            row.similarity = float(other.floats(result.data)[0] @ text)


def choose_subset(rows: Sequence[Candidate], rules: Settings) -> None:
    """Apply FLT, then the aesthetic floor, then DIV: each over all clips that are left."""
    left = alive(rows)
    scores = np.array([row.similarity if rules.rank_by == "similarity" else row.clip_score for row in left])
    for row, is_kept in zip(left, top_share(scores, rules.keep_top), strict=True):
        if not is_kept:
            row.reason = f"{rules.rank_by}: not in the top {rules.keep_top:.0%}"
        elif rules.least_aesthetic is not None and (row.aesthetic or 0) < rules.least_aesthetic:
            row.reason = f"aesthetic: under {rules.least_aesthetic:g}"
    left = alive(rows)
    if rules.sample and left:
        # With every clip as its own source, the draw is uniform.
        sources = [as_text(row.source or "") if rules.sampling == "div" else str(at) for at, row in enumerate(left)]
        drawn = diverse_sample(pa.array(sources), rules.sample, rules.seed)
        for at in np.setdiff1d(np.arange(len(left)), drawn):
            left[at].reason = f"sampling: not among the {rules.sample} drawn"


def _frame_vectors(stage: ScoreStage, results: dict[Candidate, Result]) -> Floats:
    """The vectors as (clips, frames, dim). Each row is given its still."""
    vectors = []
    for row, result in results.items():
        frames, row.still = stage.unpack(result.data)
        vectors.append(frames)
    return np.array(vectors, np.float32)


def _aesthetics(frames: Floats, embedder: Embedder, head: str | None) -> tuple[Floats, str]:
    """Each frame's score from 0 to 10, and the method's name."""
    if head is None:
        good = embedder.texts(_GOOD).mean(0)
        bad = embedder.texts(_BAD).mean(0)
        return 10 / (1 + np.exp(frames @ (bad - good) / _PROMPT_TEMPERATURE)), "prompts"
    from kinoseek.models.checkpoints.weights import read_weights

    weights = {name: value.numpy().ravel() for name, value in read_weights(Path(head)).items()}
    is_linear_head = weights.keys() == {"weight", "bias"} and len(weights["weight"]) == frames.shape[2]
    is_clip = embedder.encoder.spec.framing.crop is not None
    if not (is_linear_head and is_clip):
        raise UsageError(f"{head} must be LAION's linear head, and `score_model` the CLIP model that it was made for.")
    return frames @ weights["weight"] + weights["bias"], LAION


def _mark_duplicates(rows: Sequence[Candidate], clips: Floats, rules: Settings, encoder: Encoder, work: Work) -> None:
    tested: list[Candidate] = []
    if rules.exclude:
        tested, their_vectors = _test_clips(rules.exclude, encoder, work)
        clips = np.concatenate([their_vectors, clips])
    everything = [*tested, *rows]
    for row, twin in zip(rows, earlier_twins(clips)[len(tested) :], strict=True):
        if twin < 0:
            continue
        row.duplicate_of = str(everything[twin].clip)
        if twin < len(tested):
            row.reason = "duplicate: of a test clip"
        elif rules.drop_duplicates:
            row.reason = "duplicate: of an earlier clip"


def _test_clips(data: str, encoder: Encoder, work: Work) -> tuple[list[Candidate], Floats]:
    """The clips of a test set, and a vector for each."""
    clips = read_dataset(data).select(None, ("test", "val")).clips
    rows = [Candidate(clip.path, clip.start, clip.end) for clip in clips]
    stage = ScoreStage(encoder)
    frames = _frame_vectors(stage, work.results("Scoring frames", stage, rows))
    lost = [row for row in rows if row.reason]
    if lost:
        raise DatasetError(f"{len(lost)} clips of {data} are unusable, such as {lost[0].clip}: {lost[0].reason}.")
    return rows, unit(frames.mean(1))
