"""Score captioned clips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinoseek.captioning.similarity import similarity
from kinoseek.core.errors import UsageError
from kinoseek.core.types import Floats, unit
from kinoseek.data.curate.rows import LAION, Candidate, alive
from kinoseek.data.curate.score_stage import STILL_FRAME, ScoreStage
from kinoseek.data.curate.settings import Settings
from kinoseek.data.curate.text import language_of
from kinoseek.data.curate.work import Work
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
    """Fill in the scores."""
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
    bank = embedder.encoder.bank
    aesthetics, method = _aesthetics(frames, embedder, rules.aesthetic_head)
    for number, row in enumerate(rows):
        row.clip_score = float(frames[number, STILL_FRAME] @ texts[number])
        row.similarity = similarity(clips[number], texts[number], row.caption or "", bank)
        row.vector = clips[number]
        row.aesthetic = float(aesthetics[number].max())
        row.aesthetic_method = method
        row.caption_language = language_of(row.caption or "")
    if rules.similarity_model:
        other = Embedder(Encoder(resolve(rules.similarity_model)), work.store, work.on_progress)
        results = work.essential_results("Scoring clips", ClipStage(other.encoder), rows)
        texts = other.texts([row.caption or "" for row in results])
        for (row, result), text in zip(results.items(), texts, strict=True):
            row.similarity = similarity(other.floats(result.data)[0], text, row.caption or "", other.encoder.bank)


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
