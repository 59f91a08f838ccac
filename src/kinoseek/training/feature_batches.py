"""Batches of max-pooled features, for the HowTo100M embedding."""

import collections
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from kinoseek.core.errors import MediaError
from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip, Stream
from kinoseek.media.opening import Media
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.features import Rows, pool, stored_rows
from kinoseek.pipeline.feeding import Feeder
from kinoseek.pipeline.runner import run
from kinoseek.pipeline.stage import Outcome, Tick
from kinoseek.training.batch import Batch
from kinoseek.training.examples import Example, Examples, without_unreadable
from kinoseek.training.order import Order
from kinoseek.training.recipe import HowTo100M

PairScorer = Callable[[Tensor, list[str]], Tensor]  # how well the current model matches each pair


class StreamStage(Feeder):
    """One stream's rows for a whole file."""

    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._stream, self.key = stream, f"features/1 {stream.revision} {stream.rate}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        return self.feature_rows(self._stream, media, clip, tick).tobytes


class FeatureSource:
    """Each video's rows, from `.npy` files or extracted once. With `.npy` files the videos are not needed."""

    def __init__(self, examples: Examples, streams: Sequence[Stream], store: Cache, on_progress: OnProgress) -> None:
        self._streams, self._store = streams, store
        self._extracted: dict[tuple[Stream, Path], tuple[str, str]] = {}
        self._reasons: dict[Path, str] = {}
        self._rows = functools.lru_cache(maxsize=512)(self._read)
        clips = [example.clip for example in examples.training + examples.validation]
        for stream in streams:
            with StreamStage(stream) as stage:
                wanted = [
                    Clip(path) for path in dict.fromkeys(clip.path for clip in clips) if self._lacks(stream, path)
                ]
                run(stage, wanted, store, functools.partial(self._note, stream, stage.key), on_progress)
        self.unreadable = {clip: self._reasons[clip.path] for clip in clips if clip.path in self._reasons}
        self.examples = without_unreadable(examples, self.unreadable)

    def features(self, examples: Sequence[Example]) -> Tensor:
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
            self._reasons[outcome.clip.path] = outcome.reason

    def _read(self, path: Path) -> list[Rows]:
        rows = []
        for stream in self._streams:
            result = (place := self._extracted.get((stream, path))) and self._store.result(*place)
            found = (
                np.frombuffer(result.data, np.float16).reshape(-1, stream.dim) if result else stored_rows(stream, path)
            )
            rows.append(np.array(found))
        return rows


class FeatureBatches:
    """A batch holds several pairs of each of several videos; or, where videos have one clip, single pairs."""

    def __init__(
        self,
        source: FeatureSource,
        settings: HowTo100M,
        seed: Sequence[int],
        accelerator: Accelerator,
        scorer: PairScorer,
    ) -> None:
        self._source, self._settings, self._seed, self._scorer = source, settings, seed, scorer
        self._rank, self._ranks = accelerator.process_index, accelerator.num_processes
        datasets: dict[int, dict[str, list[Example]]] = collections.defaultdict(dict)
        for example in source.examples.training:
            datasets[example.dataset].setdefault(example.source, []).append(example)
        groups = []
        for videos in (list(by_source.values()) for by_source in datasets.values()):
            if settings.pairs_per_video > 1 and 2 <= len(videos) <= sum(map(len, videos)) / 2:
                groups.append(([(video, settings.pairs_per_video) for video in videos], settings.videos_per_batch))
            else:
                groups.append(([([example], 1) for video in videos for example in video], settings.batch_size))
        self._order = Order(groups, settings.epoch_samples, seed)

    @property
    def epoch_steps(self) -> int:
        return self._order.epoch_steps

    def training(self, steps: range) -> Iterator[Batch]:
        for step in steps:
            whole, examples, texts = self._order.batch(step), [], []
            share = len(whole) // self._ranks
            for at in range(self._rank * share, (self._rank + 1) * share):
                rng, (lines, count) = np.random.default_rng([*self._seed, step, at]), whole[at]
                lines = self._positives(lines)
                for line in (lines[n] for n in rng.integers(len(lines), size=count)):  # with replacement
                    examples.append(line)
                    texts.append(line.captions[rng.integers(len(line.captions))])
            yield Batch(self._source.features(examples), texts, pairs_per_video=whole[0][1])

    def validation(self) -> Iterator[tuple[list[Example], Tensor]]:
        own = self._source.examples.validation[self._rank :: self._ranks]
        return ((own[at : at + 256], self._source.features(own[at : at + 256])) for at in range(0, len(own), 256))

    def _positives(self, lines: list[Example]) -> list[Example]:
        """The appendix's selection: only the pairs that the model already matches best."""
        if (count := math.ceil(self._settings.positive_share * len(lines))) == len(lines):
            return lines
        scores = self._scorer(self._source.features(lines), [line.captions[0] for line in lines])
        return [lines[at] for at in scores.topk(count).indices.tolist()]
