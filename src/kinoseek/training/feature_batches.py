"""Batches of max-pooled features, for the HowTo100M embedding."""

import collections
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kinoseek.core.errors import MediaError
from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip, Stream
from kinoseek.media.opening import Media
from kinoseek.pipeline.features import Rows, pool, stored_rows
from kinoseek.pipeline.feeding import Feeder
from kinoseek.pipeline.runner import run
from kinoseek.pipeline.stage import Outcome, Results, Tick
from kinoseek.training.batch import TrainingBatch
from kinoseek.training.examples import SplitExamples, TrainingExample, unreadable_clips, without_unreadable
from kinoseek.training.order import Order
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import HowTo100MSettings

_VALIDATION_CLIPS = 256

PairScorer = Callable[[Tensor, list[str]], Tensor]  # how well the current model matches each pair


class StreamStage(Feeder):
    """Gives one stream's rows for a whole file."""

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._stream = stream
        self.key = f"features/1 {stream.revision} {stream.rate}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        return self.feature_rows(self._stream, media, clip, tick).tobytes


class FeatureSource:
    """Each video's rows, from `.npy` files or extracted once. With `.npy` files the videos are not needed."""

    def __init__(
        self, examples: SplitExamples, streams: Sequence[Stream], store: Results, on_progress: OnProgress
    ) -> None:
        self._streams = streams
        self._store = store
        self._extracted: dict[tuple[Stream, Path], tuple[str, str]] = {}  # fingerprint and key
        self._reasons: dict[Path, str] = {}
        self._rows = functools.lru_cache(maxsize=512)(self._read)
        clips = examples.clips
        paths = dict.fromkeys(clip.path for clip in clips)
        for stream in streams:
            wanted = [Clip(path) for path in paths if self._lacks(stream, path)]
            with StreamStage(stream) as stage:
                run(stage, wanted, store, functools.partial(self._note, stream, stage.key), on_progress)
        self.unreadable = {clip: self._reasons[clip.path] for clip in clips if clip.path in self._reasons}
        self.examples = without_unreadable(examples, self.unreadable)

    def features(self, examples: Sequence[TrainingExample]) -> Tensor:
        pooled = [pool(self._streams, self._rows(e.clip.path), e.clip.start, e.clip.end) for e in examples]
        return torch.from_numpy(np.stack(pooled))

    def _lacks(self, stream: Stream, path: Path) -> bool:
        try:
            return path not in self._reasons and stored_rows(stream, path) is None
        except MediaError as error:
            self._reasons[path] = str(error)
            return False

    def _note(self, stream: Stream, key: str, outcome: Outcome, stamp: object) -> None:
        if outcome.result and outcome.fingerprint:
            self._extracted[stream, outcome.clip.path] = outcome.fingerprint, key
        else:
            self._reasons[outcome.clip.path] = unreadable_clips([outcome])[outcome.clip]

    def _read(self, path: Path) -> list[Rows]:
        rows = []
        for stream in self._streams:
            extracted = self._extracted.get((stream, path))
            result = self._store.result(*extracted) if extracted else None
            if result:
                rows.append(np.frombuffer(result.data, np.float16).reshape(-1, stream.dim))
            else:
                rows.append(np.array(stored_rows(stream, path)))  # a copy, so that the file is not held open
        return rows


class _Draw(NamedTuple):
    """One item of a batch: so many pairs, drawn from these lines."""

    lines: list[TrainingExample]
    pairs: int


class FeatureBatches:
    """One stage's batches: several pairs of each of several videos or, where videos have one clip, single pairs."""

    def __init__(
        self,
        source: FeatureSource,
        settings: HowTo100MSettings,
        seed: Sequence[int],
        processes: Processes,
        scorer: PairScorer,
    ) -> None:
        self.classes: list[str] = []
        self._source = source
        self._settings = settings
        self._seed = seed
        self._processes = processes
        self._scorer = scorer
        datasets: dict[int, dict[bytes, list[TrainingExample]]] = collections.defaultdict(dict)
        for example in source.examples.training:
            datasets[example.dataset].setdefault(example.source, []).append(example)
        groups = []
        for by_source in datasets.values():
            videos = list(by_source.values())
            lines = [line for video in videos for line in video]
            if settings.pairs_per_video > 1 and 2 <= len(videos) <= len(lines) / 2:
                groups.append(([_Draw(video, settings.pairs_per_video) for video in videos], settings.videos_per_batch))
            else:
                groups.append(([_Draw([line], 1) for line in lines], settings.batch_size))
        self._order = Order(groups, settings.epoch_samples, seed)

    @property
    def epoch_steps(self) -> int:
        return self._order.epoch_steps

    def training(self, steps: range) -> Iterator[TrainingBatch]:
        for step in steps:
            whole = self._order.batch(step)
            examples = []
            texts = []
            for at in self._processes.own_part(len(whole)):
                rng = np.random.default_rng([*self._seed, step, at])
                lines = self._positives(whole[at].lines)
                for number in rng.integers(len(lines), size=whole[at].pairs):  # with replacement
                    line = lines[number]
                    examples.append(line)
                    texts.append(line.captions[rng.integers(len(line.captions))])
            yield TrainingBatch(self._source.features(examples), texts, pairs_per_video=whole[0].pairs)

    def validation(self) -> Iterator[tuple[list[TrainingExample], Tensor]]:
        own = self._source.examples.validation[self._processes.rank :: self._processes.count]
        for first in range(0, len(own), _VALIDATION_CLIPS):
            examples = own[first : first + _VALIDATION_CLIPS]
            yield examples, self._source.features(examples)

    def _positives(self, lines: list[TrainingExample]) -> list[TrainingExample]:
        """The appendix's selection: only the pairs that the model already matches best."""
        count = math.ceil(self._settings.positive_share * len(lines))
        if count == len(lines):
            return lines
        scores = self._scorer(self._source.features(lines), [line.captions[0] for line in lines])
        return [lines[at] for at in scores.topk(count).indices.tolist()]
