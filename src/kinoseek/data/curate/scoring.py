"""Score captioned clips, and drop those that the settings rule out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.types import Floats, as_text, unit
from kinoseek.data.curate.rows import Candidate, alive
from kinoseek.data.curate.score_stage import ScoreStage
from kinoseek.data.curate.select import diverse_sample, earlier_twins, top_share
from kinoseek.data.curate.settings import Settings
from kinoseek.data.curate.text import language_of
from kinoseek.data.curate.work import Work
from kinoseek.data.readers.reading import read_dataset
from kinoseek.evaluation.embedding import Embedder
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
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
    frames = _frame_vectors(rows, embedder.encoder, work)
    if not (rows := alive(rows)):
        return
    texts, clips = embedder.texts([row.caption or "" for row in rows]), unit(frames.mean(1))
    beauty, method = _aesthetics(frames, embedder, rules.aesthetic_head)
    for row, own, clip, caption, aesthetic in zip(rows, frames, clips, texts, beauty.max(1), strict=True):
        row.clip_score, row.similarity = float(own[1] @ caption), float(clip @ caption)
        row.aesthetic, row.aesthetic_method, row.caption_language = (
            float(aesthetic),
            method,
            language_of(row.caption or ""),
        )
    _mark_duplicates(rows, clips, rules, embedder.encoder, work)
    if rules.similarity_model:
        other = Embedder(Encoder(resolve(rules.similarity_model)), work.store, work.on_progress)
        results = work.results("Scoring clips", ClipStage(other.encoder), rows)
        for (row, result), caption in zip(
            results.items(), other.texts([row.caption or "" for row in results]), strict=True
        ):
            row.similarity = float(other.floats(result.data)[0] @ caption)


def choose_subset(rows: Sequence[Candidate], rules: Settings) -> None:
    """FLT, then the aesthetic floor, then DIV: each over all clips that are left."""
    left = alive(rows)
    for row, kept in zip(
        left, top_share(np.array([getattr(row, rules.rank_by) for row in left]), rules.keep_top), strict=True
    ):
        if not kept:
            row.reason = f"{rules.rank_by}: not in the top {rules.keep_top:.0%}"
        elif rules.least_aesthetic is not None and (row.aesthetic or 0) < rules.least_aesthetic:
            row.reason = f"aesthetic: under {rules.least_aesthetic:g}"
    if rules.sample and (left := alive(rows)):
        # With every clip as its own source, the draw is uniform.
        sources = [as_text(row.source or "") if rules.sampling == "div" else str(at) for at, row in enumerate(left)]
        for at in np.setdiff1d(np.arange(len(left)), diverse_sample(pa.array(sources), rules.sample, rules.seed)):
            left[at].reason = f"sampling: not among the {rules.sample} drawn"


def _frame_vectors(rows: Sequence[Candidate], encoder: Encoder, work: Work) -> Floats:
    stage, vectors = ScoreStage(encoder), []
    for row, result in work.results("Scoring frames", stage, rows).items():
        own, row.still = stage.unpack(result.data)
        vectors.append(own)
    return np.array(vectors, np.float32)


def _aesthetics(frames: Floats, embedder: Embedder, head: str | None) -> tuple[Floats, str]:
    """From 0 to 10, for each frame."""
    if head is None:
        good, bad = (embedder.texts(prompts).mean(0) for prompts in (_GOOD, _BAD))
        return 10 / (1 + np.exp(frames @ (bad - good) / _PROMPT_TEMPERATURE)), "prompts"
    from kinoseek.models.checkpoints.weights import read_weights

    weights = {name: value.numpy().ravel() for name, value in read_weights(Path(head)).items()}
    if (
        weights.keys() != {"weight", "bias"}
        or len(weights["weight"]) != frames.shape[2]
        or embedder.encoder.spec.framing.crop is None
    ):
        raise UsageError(f"{head} must be LAION's linear head, and `score_model` the CLIP model that it was made for.")
    return frames @ weights["weight"] + weights["bias"], "laion"


def _mark_duplicates(rows: Sequence[Candidate], clips: Floats, rules: Settings, encoder: Encoder, work: Work) -> None:
    tested: list[Candidate] = []
    if rules.exclude:
        tested = [
            Candidate(clip.path, clip.start, clip.end)
            for clip in read_dataset(rules.exclude).select(None, ("test", "val")).clips
        ]
        theirs = _frame_vectors(tested, encoder, work)
        if lost := [row for row in tested if row.reason]:
            raise DatasetError(
                f"{len(lost)} clips of {rules.exclude} are unusable, such as {lost[0].clip}: {lost[0].reason}."
            )
        clips = np.concatenate([unit(theirs.mean(1)), clips])
    everything = [*tested, *rows]
    for row, twin in zip(rows, earlier_twins(clips)[len(tested) :], strict=True):
        if twin >= 0:
            row.duplicate_of = str(everything[twin].clip)
            if twin < len(tested) or rules.drop_duplicates:
                row.reason = "duplicate: of a test clip" if twin < len(tested) else "duplicate: of an earlier clip"
