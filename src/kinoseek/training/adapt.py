"""Tune a model's text side to captioned clips, on cached vectors."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from kinoseek.core.errors import DatasetError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.types import Floats, Integers, PathLike
from kinoseek.evaluation.embedding import Embedder, open_embedder, search_scores
from kinoseek.evaluation.metrics import retrieval_figures, retrieval_ranks
from kinoseek.models.adapter import Adapter
from kinoseek.models.checkpoints.model_folder import write_config
from kinoseek.models.naming import ModelRef
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import record_type, vectors_of
from kinoseek.training.examples import Example, Examples, without_unreadable
from kinoseek.training.logs import Logs
from kinoseek.training.recipe import Adapt

log = logging.getLogger(__name__)

_TEMPERATURE = 0.02
_FRAMES, _CLIPS_A_STEP = 8, 1024
_FIRST_CHECK, _PATIENCE = 12, 3  # checks come at doubling steps


@dataclass(frozen=True)
class Adapted:
    base: ModelRef
    adapter: Adapter | None

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        if self.adapter:
            self.adapter.save(folder)
        write_config(folder, {"architecture": "adapt", "base": dataclasses.asdict(self.base), "training": training})


@dataclass(frozen=True)
class Vectors:
    """Some clips' stored records, and their captions' vectors."""

    clips: list[bytes]
    texts: Floats
    clip_of_text: Integers


def adapt(
    examples: Examples,
    settings: Adapt,
    base: PathLike | None,
    steps: int | None,
    seed: int,
    folder: Path,
    library: PathLike | None,
    on_progress: OnProgress,
) -> tuple[Adapted, dict[str, Any]]:
    """Find on held-back videos how long to train, if at all; then train that long on every clip."""
    with open_embedder(base, "search", library, on_progress) as embedder:
        done = embedder.clips(list(dict.fromkeys(e.clip for e in examples.training + examples.validation)))
        examples = without_unreadable(examples, {outcome.clip: outcome.reason for outcome in done if outcome.error})
        if not examples.validation:
            raise DatasetError("`adapt` needs clips of at least three source videos, so that some can be held back.")
        stored = {outcome.clip: outcome.result.data for outcome in done if outcome.result}

        def vectors(some: Sequence[Example]) -> Vectors:
            owners = np.repeat(np.arange(len(some)), [len(example.captions) for example in some])
            texts = embedder.unadapted_texts([caption for example in some for caption in example.captions])
            return Vectors([stored[example.clip] for example in some], texts, owners)

        training, held, everything = map(
            vectors, (examples.training, examples.validation, examples.training + examples.validation)
        )
    bank, most = embedder.encoder.general_bank, settings.steps if steps is None else steps
    before = _ranks(held, None, embedder)
    best, best_steps, misses, losses, checks = before, 0, 0, list[float](), []
    for step, adapter in _fit(training, bank, settings, most, seed, losses):
        ranks = _ranks(held, adapter, embedder)
        checks.append((step, retrieval_figures(ranks)))
        on_progress(Progress("Adapting", step, most, step / most))
        best, best_steps, misses = (
            (ranks, step, 0) if np.mean(1 / ranks) > np.mean(1 / best) else (best, best_steps, misses + 1)
        )
        if misses == _PATIENCE and best_steps:
            break
    logs = Logs(folder, 0)
    for section, series in (
        ("training", [(n, {"loss": loss}) for n, loss in enumerate(losses, 1)]),
        ("validation", checks),
    ):
        for step, figures in series:
            logs.add(section, figures, step)
    logs.close(losses, [])
    final = None
    if _is_clear_gain(1 / best - 1 / before, held.clip_of_text):
        *_, (_, final) = _fit(everything, bank, settings, best_steps, seed, [])
    else:
        best, best_steps = before, 0
        log.warning("Nothing helped clearly on the held-back videos, so the model is written unchanged.")
    return Adapted(embedder.encoder.ref, final), {
        "steps": best_steps,
        "clips": len(everything.clips),
        "held_back": len(held.clips),
        "unreadable": len(done) - len(stored),
        "before": retrieval_figures(before),
        "after": retrieval_figures(best),
        "unchanged": final is None,
    }


def _fit(
    data: Vectors, bank: Floats, settings: Adapt, steps: int, seed: int, losses: list[float]
) -> Iterator[tuple[int, Adapter]]:
    """A residual linear map. Plain SGD moves the common directions first, so stopping early regularises."""
    rng, dim = np.random.default_rng(seed), data.texts.shape[1]
    files = [np.frombuffer(clip, record_type(dim)) for clip in data.clips]
    frames = np.stack([vectors_of(records[np.arange(_FRAMES) * len(records) // _FRAMES]) for records in files])
    firsts = np.searchsorted(data.clip_of_text, np.arange(len(files) + 1))
    # One caption a clip, or a clip would be held back for matching its own.
    own_bank = np.unique(data.texts[rng.permutation(firsts[:-1])[: len(bank)]], axis=0)
    centre = data.texts.mean(0)
    matrix, offset = torch.zeros(dim, dim, requires_grad=True), torch.zeros(dim, requires_grad=True)
    optimiser, check = torch.optim.SGD([matrix, offset], settings.lr, momentum=0.9), _FIRST_CHECK
    for step in range(1, steps + 1):
        clips = rng.permutation(len(files))[:_CLIPS_A_STEP]
        right = rng.integers(len(clips), size=settings.batch_size)
        texts = torch.from_numpy(data.texts[rng.integers(firsts[clips[right]], firsts[clips[right] + 1])])
        mixtures = np.einsum("cf,cfd->cd", rng.random((len(clips), _FRAMES), np.float32), frames[clips])
        queries = F.normalize(texts + (texts - torch.from_numpy(centre)) @ matrix + offset)
        logits = queries @ F.normalize(torch.from_numpy(mixtures)).T / _TEMPERATURE
        loss = -(logits.log_softmax(0) + logits.log_softmax(1))[np.arange(len(right)), right].mean() / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        if step in (check, steps):
            change, check = matrix.detach().numpy(), 2 * check
            adapter = Adapter(np.eye(dim, dtype=np.float32) + change, offset.detach().numpy() - centre @ change, bank)
            yield step, dataclasses.replace(adapter, bank=adapter(np.concatenate([bank, own_bank])))


def _ranks(data: Vectors, adapter: Adapter | None, embedder: Embedder) -> Integers:
    """As `search` would rank."""
    ranker = Ranker(data.clips, embedder.encoder.with_adapter(adapter))
    return retrieval_ranks(search_scores(ranker, adapter(data.texts) if adapter else data.texts), data.clip_of_text)[0]


def _is_clear_gain(gains: Any, clips: Integers) -> bool:
    """More than its own standard error, taken over clips."""
    by_clip = np.bincount(clips, gains) / np.bincount(clips)
    return bool(by_clip.mean() > by_clip.std() / np.sqrt(len(by_clip)))
