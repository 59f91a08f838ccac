"""Batches of augmented frames, for the models that take pixels."""

import collections
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip, Framing, Pixels
from kinoseek.data.readers.frames import Pick, picked_pictures, random_frames
from kinoseek.evaluation.labels import PROMPTS
from kinoseek.media.opening import open_media
from kinoseek.media.pictures import Picture
from kinoseek.media.sampling import midpoints
from kinoseek.pipeline.stage import Results
from kinoseek.training.batch import TrainingBatch
from kinoseek.training.cached_clips import CachedClips
from kinoseek.training.examples import SplitExamples, TrainingExample
from kinoseek.training.frame_cache import FramesStage, cached_frames, reduced
from kinoseek.training.order import Order
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import PixelSettings

_SIDED = re.compile(r"\b(left|right|(anti|counter)?-?clockwise)", re.IGNORECASE)  # a mirror would make these lies
_STEPS_AHEAD = 2
_VALIDATION_CLIPS = 8


def random_box(width: int, height: int, min_area: float, rng: np.random.Generator) -> tuple[float, float, float, float]:
    """The usual random resized crop: a share of the area from `min_area` to all, in proportions from 3:4 to 4:3."""
    for _ in range(10):
        area = width * height * rng.uniform(min_area, 1)
        aspect = math.exp(rng.uniform(-1, 1) * math.log(4 / 3))
        box_width = math.sqrt(area * aspect)
        box_height = area / box_width
        if box_width <= width and box_height <= height:
            left = rng.uniform(0, width - box_width)
            top = rng.uniform(0, height - box_height)
            return left, top, min(left + box_width, width), min(top + box_height, height)
    box_width = min(width, height * 4 / 3)
    box_height = min(height, width * 4 / 3)
    return (width - box_width) / 2, (height - box_height) / 2, (width + box_width) / 2, (height + box_height) / 2


class FrameSource(CachedClips):
    """The readable clips' frames: from the cache, or with `cached_frames = 0` from their files."""

    def __init__(
        self,
        examples: SplitExamples,
        settings: PixelSettings,
        framing: Framing,
        store: Results,
        on_progress: OnProgress,
    ) -> None:
        super().__init__(FramesStage(settings.cached_frames, framing.size), examples, store, on_progress)
        self.framing = framing
        self._cached = settings.cached_frames > 0

    def images(self, clip: Clip, pick: Pick) -> list[Image.Image]:
        """Some of a clip's frames. `pick` chooses their numbers, given how many there are."""
        if self._cached:
            return cached_frames(self.data(clip), pick)
        with open_media(clip.path) as media:
            return [reduced(picture, self.framing.size) for picture in picked_pictures(media, clip, pick)]


class _PendingBatch(NamedTuple):
    """A batch whose clips are still being augmented."""

    clips: list[Future[Pixels]]
    texts: list[str]
    classes: Tensor | None = None


class FrameBatches:
    """One stage's batches. Each holds videos or photos of one dataset."""

    def __init__(
        self,
        source: FrameSource,
        settings: PixelSettings,
        seed: Sequence[int],
        processes: Processes,
        classes: list[str],
    ) -> None:
        self.classes = classes
        self._source = source
        self._settings = settings
        self._seed = seed
        self._processes = processes
        by_kind = collections.defaultdict(list)
        for example in source.examples.training:
            is_video = example.clip not in source.photos
            by_kind[example.dataset, is_video].append(example)
        photo_batch_size = settings.photo_batch_size or settings.batch_size
        groups = [
            (by_kind[dataset, is_video], settings.batch_size if is_video else photo_batch_size)
            for dataset, is_video in sorted(by_kind)
        ]
        self._order = Order(groups, settings.epoch_samples, seed)

    @property
    def epoch_steps(self) -> int:
        return self._order.epoch_steps

    def training(self, steps: range) -> Iterator[TrainingBatch]:
        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            started = (self._start(step, pool) for step in steps)
            ahead = collections.deque(itertools.islice(started, _STEPS_AHEAD))
            while ahead:
                clips, texts, classes = ahead.popleft()
                ahead.extend(itertools.islice(started, 1))
                yield TrainingBatch(torch.from_numpy(np.stack([clip.result() for clip in clips])), texts, classes)
        finally:
            pool.shutdown(cancel_futures=True)

    def validation(self) -> Iterator[tuple[list[TrainingExample], Tensor]]:
        own = self._source.examples.validation[self._processes.rank :: self._processes.count]
        for is_photo in (False, True):
            alike = [example for example in own if (example.clip in self._source.photos) == is_photo]
            for at in range(0, len(alike), _VALIDATION_CLIPS):
                some = alike[at : at + _VALIDATION_CLIPS]
                yield some, torch.from_numpy(np.stack([self._plain(example.clip) for example in some]))

    def _start(self, step: int, pool: ThreadPoolExecutor) -> _PendingBatch:
        whole = self._order.batch(step)
        own = self._processes.own_part(len(whole))
        clips = []
        texts = []
        for at in own:
            example = whole[at]
            rng = np.random.default_rng([*self._seed, step, at])
            text = example.captions[rng.integers(len(example.captions))]
            may_flip = self._settings.flip and not _SIDED.search(f"{text} {example.label}")
            texts.append(text)
            clips.append(pool.submit(self._augmented, example.clip, may_flip, rng))
        if not self.classes:
            return _PendingBatch(clips, texts)
        prompt = PROMPTS["action"][step % len(PROMPTS["action"])]
        numbers = torch.tensor([self.classes.index(whole[at].label or "") for at in own])
        return _PendingBatch(clips, [prompt.format(name) for name in self.classes], numbers)

    def _frame_count(self, clip: Clip) -> int:
        return 1 if clip in self._source.photos else self._settings.frames

    def _augmented(self, clip: Clip, may_flip: bool, rng: np.random.Generator) -> Pixels:
        """One crop and one flip for all of a clip's frames."""
        images = self._source.images(clip, lambda length: random_frames(length, self._frame_count(clip), rng))
        box = random_box(*images[0].size, self._settings.least_crop, rng)
        framing = self._source.framing
        resample = Image.Resampling[framing.interpolation.upper()]
        frames = np.stack([np.asarray(image.resize((framing.size, framing.size), resample, box)) for image in images])
        return frames[:, :, ::-1] if may_flip and rng.random() < 0.5 else frames

    def _plain(self, clip: Clip) -> Pixels:
        images = self._source.images(clip, lambda length: midpoints(length, self._frame_count(clip)).tolist())
        return np.stack([Picture.of_image(image).framed(self._source.framing) for image in images])
