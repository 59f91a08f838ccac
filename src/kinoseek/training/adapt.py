"""Tune a model's text side to captioned clips, on cached vectors."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.progress import Progress
from kinoseek.core.types import Clip, Floats, Integers
from kinoseek.evaluation.embedding import Embedder, open_embedder, search_scores
from kinoseek.evaluation.metrics import retrieval_figures, retrieval_ranks
from kinoseek.models.adapter import Adapter
from kinoseek.models.checkpoints.model_folder import write_config
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import ModelRef
from kinoseek.signals.picture.ranking import Ranker
from kinoseek.signals.picture.records import record_type, vectors_of
from kinoseek.training.examples import TrainingExample, unreadable_clips, without_unreadable
from kinoseek.training.job import TrainingJob, TrainReport, training_record
from kinoseek.training.logs import Logs
from kinoseek.training.recipe import AdaptSettings

log = logging.getLogger(__name__)

_TEMPERATURE = 0.02
_FRAMES = 8
_CLIPS_A_STEP = 1024
_FIRST_CHECK = 12  # checks come at doubling steps
_PATIENCE = 3


@dataclass(frozen=True)
class AdaptedModel:
    """A base model with its adapter, or with none where nothing helped."""

    base: ModelRef
    adapter: Adapter | None

    def save(self, folder: Path, training: Mapping[str, object]) -> None:
        if self.adapter:
            self.adapter.save(folder)
        write_config(folder, {"architecture": "adapt", "base": dataclasses.asdict(self.base), "training": training})


@dataclass(frozen=True)
class _Pairs:
    """Some clips' stored records, and their captions' vectors."""

    clips: list[bytes]
    texts: Floats
    clip_of_text: Integers

    @classmethod
    def of(cls, examples: Sequence[TrainingExample], stored: Mapping[Clip, bytes], embedder: Embedder) -> "_Pairs":
        texts = embedder.unadapted_texts([caption for example in examples for caption in example.captions])
        clip_of_text = np.repeat(np.arange(len(examples)), [len(example.captions) for example in examples])
        return cls([stored[example.clip] for example in examples], texts, clip_of_text)

    def ranks(self, encoder: Encoder, adapter: Adapter | None) -> Integers:
        """The rank of each caption's clip, as `search` would give it."""
        ranker = Ranker(self.clips, encoder.with_adapter(adapter))
        scores = search_scores(ranker, adapter(self.texts) if adapter else self.texts)
        to_video, _ = retrieval_ranks(scores, self.clip_of_text)
        return to_video


@dataclass(frozen=True)
class _Check:
    """How the held-back clips rank after so many steps."""

    steps: int
    ranks: Integers

    @property
    def mean_reciprocal_rank(self) -> float:
        return float(np.mean(1 / self.ranks))


def adapt(settings: AdaptSettings, job: TrainingJob) -> tuple[AdaptedModel, TrainReport]:
    """Find on held-back videos how long to train, if at all; then train that long on every clip."""
    if job.processes.count > 1:
        raise UsageError("`adapt` runs in one process.")
    with open_embedder(job.start, "search", job.cache_folder, job.on_progress) as embedder:
        done = embedder.clips(job.examples.clips)
        unreadable = unreadable_clips(done)
        examples = without_unreadable(job.examples, unreadable)
        if not examples.validation:
            raise DatasetError("`adapt` needs clips of at least three source videos, so that some can be held back.")
        stored = {outcome.clip: outcome.result.data for outcome in done if outcome.result}
        training = _Pairs.of(examples.training, stored, embedder)
        held_back = _Pairs.of(examples.validation, stored, embedder)
        everything = _Pairs.of(examples.all, stored, embedder)
        record = training_record(job.start, examples.all, embedder.cache, job.on_progress)
    encoder = embedder.encoder
    before = _Check(0, held_back.ranks(encoder, None))
    best = _best_check(_Fitter(training, encoder.general_bank, settings, job.seed), held_back, before, encoder, job)
    adapter = None
    if _is_clear_gain(1 / best.ranks - 1 / before.ranks, held_back.clip_of_text):
        *_, (_, adapter) = _Fitter(everything, encoder.general_bank, settings, job.seed).adapters(best.steps)
    else:
        best = before
        record = training_record(job.start, [], None, job.on_progress)
        log.warning("Nothing helped clearly on the held-back videos, so the model is written unchanged.")
    record.save(job.folder.path)
    return AdaptedModel(encoder.ref, adapter), TrainReport(
        model=job.folder.path,
        steps=best.steps,
        clips=len(everything.clips),
        held_back=len(held_back.clips),
        unreadable=len(unreadable),
        before=retrieval_figures(before.ranks),
        after=retrieval_figures(best.ranks),
        unchanged=adapter is None,
    )


@dataclass
class _Fitter:
    """Fits a residual linear map. Plain SGD moves the common directions first, so stopping early regularises."""

    pairs: _Pairs
    bank: Floats
    settings: AdaptSettings
    seed: int
    losses: list[float] = field(default_factory=list)

    def adapters(self, steps: int) -> Iterator[tuple[int, Adapter]]:
        """The adapter at each check, with its number of steps. The last one comes after `steps`."""
        rng = np.random.default_rng(self.seed)
        texts = self.pairs.texts
        dim = texts.shape[1]
        files = [np.frombuffer(clip, record_type(dim)) for clip in self.pairs.clips]
        frames = np.stack([vectors_of(records[np.arange(_FRAMES) * len(records) // _FRAMES]) for records in files])
        first_text = np.searchsorted(self.pairs.clip_of_text, np.arange(len(files) + 1))
        # One caption a clip, or a clip would be held back for matching its own.
        own_bank = np.unique(texts[rng.permutation(first_text[:-1])[: len(self.bank)]], axis=0)
        centre = texts.mean(0)
        matrix = torch.zeros(dim, dim, requires_grad=True)
        offset = torch.zeros(dim, requires_grad=True)
        optimiser = torch.optim.SGD([matrix, offset], self.settings.lr, momentum=0.9)
        next_check = _FIRST_CHECK
        for step in range(1, steps + 1):
            clips = rng.permutation(len(files))[:_CLIPS_A_STEP]
            right = rng.integers(len(clips), size=self.settings.batch_size)
            captions = torch.from_numpy(texts[rng.integers(first_text[clips[right]], first_text[clips[right] + 1])])
            mixtures = np.einsum("cf,cfd->cd", rng.random((len(clips), _FRAMES), np.float32), frames[clips])
            queries = F.normalize(captions + (captions - torch.from_numpy(centre)) @ matrix + offset)
            logits = queries @ F.normalize(torch.from_numpy(mixtures)).T / _TEMPERATURE
            loss = -(logits.log_softmax(0) + logits.log_softmax(1))[np.arange(len(right)), right].mean() / 2
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            self.losses.append(loss.item())
            if step in (next_check, steps):
                next_check *= 2
                change = matrix.detach().numpy()
                shift = offset.detach().numpy() - centre @ change
                adapter = Adapter(np.eye(dim, dtype=np.float32) + change, shift, self.bank)
                yield step, dataclasses.replace(adapter, bank=adapter(np.concatenate([self.bank, own_bank])))


def _best_check(fitter: _Fitter, held_back: _Pairs, before: _Check, encoder: Encoder, job: TrainingJob) -> _Check:
    """Train until the held-back clips stop gaining, and log the run."""
    max_steps = fitter.settings.steps if job.steps is None else job.steps
    logs = Logs(job.folder.path, 0)
    best = before
    since_best = 0
    for steps, adapter in fitter.adapters(max_steps):
        check = _Check(steps, held_back.ranks(encoder, adapter))
        logs.add("validation", retrieval_figures(check.ranks), steps)
        job.on_progress(Progress("Adapting", steps, max_steps, steps / max_steps))
        since_best += 1
        if check.mean_reciprocal_rank > best.mean_reciprocal_rank:
            best = check
            since_best = 0
        if since_best == _PATIENCE and best.steps:
            break
    for step, loss in enumerate(fitter.losses, 1):
        logs.add("training", {"loss": loss}, step)
    logs.close(fitter.losses, [])
    return best


def _is_clear_gain(gains: NDArray[np.floating], clip_of_text: Integers) -> bool:
    """Whether the mean gain is more than its own standard error, taken over clips."""
    by_clip = np.bincount(clip_of_text, gains) / np.bincount(clip_of_text)
    return bool(by_clip.mean() > by_clip.std() / np.sqrt(len(by_clip)))
