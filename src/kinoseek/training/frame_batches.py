"""Batches of augmented frames, for the models that take pixels."""

import collections
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from PIL import Image
from torch import Tensor

from kinoseek.core.errors import DatasetError
from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip, Framing, Pixels
from kinoseek.evaluation.labels import PROMPTS
from kinoseek.media.opening import open_media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import clip_times, midpoints, segment_bounds
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.runner import result_key, run
from kinoseek.pipeline.stage import Outcome
from kinoseek.training.batch import Batch
from kinoseek.training.examples import Example, Examples, without_unreadable
from kinoseek.training.frame_cache import FramesStage, cached_frames, reduced
from kinoseek.training.order import Order
from kinoseek.training.recipe import OnPixels

_SIDED = re.compile(r"\b(left|right|(anti|counter)?-?clockwise)", re.IGNORECASE)  # a mirror would make these lies
_STEPS_AHEAD, _VALIDATION_CLIPS = 2, 8


def random_frames(length: int, count: int, rng: np.random.Generator) -> list[int]:
    """One frame of each segment, its last included. A short clip repeats its last frame."""
    bounds = segment_bounds(length, count)
    return np.pad(rng.integers(bounds[:-1], bounds[1:]), (0, count + 1 - len(bounds)), "edge").tolist()


def random_box(width: int, height: int, least: float, rng: np.random.Generator) -> tuple[float, float, float, float]:
    """The usual random resized crop: an area from `least` to all, in proportions from 3:4 to 4:3."""
    for _ in range(10):
        area, shape = width * height * rng.uniform(least, 1), math.exp(rng.uniform(-1, 1) * math.log(4 / 3))
        if (w := math.sqrt(area * shape)) <= width and (h := area / w) <= height:
            left, top = rng.uniform(0, width - w), rng.uniform(0, height - h)
            return left, top, min(left + w, width), min(top + h, height)
    w, h = min(width, height * 4 / 3), min(height, width * 4 / 3)
    return (width - w) / 2, (height - h) / 2, (width + w) / 2, (height + h) / 2


class FrameSource:
    """The readable clips' frames: from the cache, or with `cached_frames = 0` from their files."""

    def __init__(
        self, examples: Examples, settings: OnPixels, framing: Framing, store: Cache, on_progress: OnProgress
    ) -> None:
        self.framing, self._store, self._cached = framing, store, settings.cached_frames > 0
        self._stage = FramesStage(settings.cached_frames, framing.size)
        self._content: dict[Clip, str] = {}
        self.photos: set[Clip] = set()
        self.unreadable: dict[Clip, str] = {}
        clips = list(dict.fromkeys(example.clip for example in examples.training + examples.validation))
        run(self._stage, clips, store, lambda outcome, _: self._note(outcome), on_progress)
        self.examples = without_unreadable(examples, self.unreadable)

    def _note(self, outcome: Outcome) -> None:
        if outcome.result is None or outcome.fingerprint is None:
            self.unreadable[outcome.clip] = outcome.reason
            return
        self._content[outcome.clip] = outcome.fingerprint
        if outcome.result.info.kind == "photo":
            self.photos.add(outcome.clip)

    def images(self, clip: Clip, pick: Callable[[int], Sequence[int]]) -> list[Image.Image]:
        if self._cached:
            result = self._store.result(self._content[clip], result_key(self._stage, clip))
            assert result is not None
            return cached_frames(result.data, pick)
        with open_media(clip.path) as media:
            times = clip_times(media, clip)
            return [reduced(picture, self.framing.size) for picture in media.at(times[n] for n in pick(len(times)))]


class FrameBatches:
    def __init__(self, source: FrameSource, settings: OnPixels, seed: Sequence[int], accelerator: Accelerator) -> None:
        self._source, self._settings, self._seed = source, settings, seed
        self._rank, self._ranks = accelerator.process_index, accelerator.num_processes
        self.classes = _classes(source.examples) if getattr(settings, "objective", None) == "classify" else []
        groups = collections.defaultdict(list)
        for example in source.examples.training:
            groups[example.dataset, example.clip not in source.photos].append(example)
        sizes = {True: settings.batch_size, False: settings.photo_batch_size or settings.batch_size}
        self._order = Order([(groups[key], sizes[key[1]]) for key in sorted(groups)], settings.epoch_samples, seed)

    @property
    def epoch_steps(self) -> int:
        return self._order.epoch_steps

    def training(self, steps: range) -> Iterator[Batch]:
        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            started = (self._start(step, pool) for step in steps)
            ahead = collections.deque(itertools.islice(started, _STEPS_AHEAD))
            while ahead:
                clips, texts, classes = ahead.popleft()
                ahead.extend(itertools.islice(started, 1))
                yield Batch(torch.from_numpy(np.stack([clip.result() for clip in clips])), texts, classes)
        finally:
            pool.shutdown(cancel_futures=True)

    def validation(self) -> Iterator[tuple[list[Example], Tensor]]:
        own = self._source.examples.validation[self._rank :: self._ranks]
        for is_photo in (False, True):
            alike = [example for example in own if (example.clip in self._source.photos) == is_photo]
            for at in range(0, len(alike), _VALIDATION_CLIPS):
                some = alike[at : at + _VALIDATION_CLIPS]
                yield some, torch.from_numpy(np.stack([self._plain(example.clip) for example in some]))

    def _start(self, step: int, pool: ThreadPoolExecutor) -> tuple[list[Future[Pixels]], list[str], Tensor | None]:
        whole = self._order.batch(step)
        if not (share := len(whole) // self._ranks):
            raise DatasetError(f"A batch of {len(whole)} clips cannot be shared among {self._ranks} processes.")
        clips, texts, own = [], [], range(self._rank * share, (self._rank + 1) * share)
        for at in own:
            rng = np.random.default_rng([*self._seed, step, at])
            texts.append(whole[at].captions[rng.integers(len(whole[at].captions))])
            may_flip = self._settings.flip and not _SIDED.search(f"{texts[-1]} {whole[at].label}")
            clips.append(pool.submit(self._augmented, whole[at].clip, may_flip, rng))
        if not self.classes:
            return clips, texts, None
        prompt = PROMPTS["action"][step % len(PROMPTS["action"])]
        return (
            clips,
            [prompt.format(name) for name in self.classes],
            torch.tensor([self.classes.index(whole[at].label) for at in own]),
        )

    def _count(self, clip: Clip) -> int:
        return 1 if clip in self._source.photos else self._settings.frames

    def _augmented(self, clip: Clip, may_flip: bool, rng: np.random.Generator) -> Pixels:
        """One crop and one flip for all of a clip's frames."""
        images = self._source.images(clip, lambda length: random_frames(length, self._count(clip), rng))
        box, framing = random_box(*images[0].size, self._settings.least_crop, rng), self._source.framing
        resample = Image.Resampling[framing.interpolation.upper()]
        frames = np.stack([np.asarray(image.resize((framing.size, framing.size), resample, box)) for image in images])
        return frames[:, :, ::-1] if may_flip and rng.random() < 0.5 else frames

    def _plain(self, clip: Clip) -> Pixels:
        images = self._source.images(clip, lambda length: midpoints(length, self._count(clip)).tolist())
        return np.stack([Picture.of_image(image).framed(self._source.framing) for image in images])


def _classes(examples: Examples) -> list[Any]:
    for example in examples.training + examples.validation:
        if example.label is None:
            raise DatasetError(f"This recipe trains on class labels, and {example.clip} has none.")
    return sorted({example.label or "" for example in examples.training + examples.validation})
