"""Embed clips as the papers do: one vector a clip, or one a second."""

import math
from collections.abc import Callable

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip, unit
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times, midpoints, read_frames, strided_views
from kinoseek.pipeline.feeding import WINDOW_STEP, ModelStage
from kinoseek.pipeline.stage import Tick

IMAGE_MODEL_FRAMES = 8


class ClipStage(ModelStage):
    """One float32 vector a clip, by the model's published protocol."""

    @property
    def key(self) -> str:
        return f"clip/2 {self.encoder.key}"

    @property
    def method(self) -> str:
        spec = self.encoder.spec
        if spec.streams:
            return "features, max-pooled"
        if spec.frames == 1:
            return f"mean of {IMAGE_MODEL_FRAMES} segment midpoints"
        return f"{spec.frames} frames, " + (f"views at stride {spec.stride}" if spec.stride else "segment midpoints")

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        spec = self.encoder.spec
        if spec.streams:
            [pooled] = self.embed_spans(media, clip, [clip.start, clip.end], WINDOW_STEP, tick)
            return lambda: unit(pooled.result()).tobytes()
        times = np.array(clip_times(media, clip))
        if len(times) == 1:  # a photo is one frame, never a repeated still
            views = times[None]
        elif spec.frames == 1:  # the frame on screen at the middle of each eighth
            views = times[(2 * np.arange(IMAGE_MODEL_FRAMES) + 1) * len(times) // (2 * IMAGE_MODEL_FRAMES), None]
        elif spec.stride:
            views = times[strided_views(len(times), spec.frames, spec.stride)]
        else:
            views = times[None, midpoints(len(times), spec.frames)]
        futures = []
        for block in np.array_split(views, math.ceil(len(views) / 32)):  # a long clip has many views
            frames = read_frames(media, block.ravel().tolist(), spec.framing)
            futures += [self.submit(self.encoder, view) for view in frames.reshape(*block.shape, *frames.shape[1:])]
            tick(clip.start)
        # Not normalised first: Frozen in Time averages raw vectors, and image models give unit ones.
        return lambda: unit(np.mean([future.result() for future in futures], axis=0)).tobytes()


class SecondsStage(ModelStage):
    """A float32 vector for each second of a whole video."""

    @property
    def key(self) -> str:
        return f"seconds/1 {self.encoder.key}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        clip_times(media, clip)  # reading every packet gives the true duration
        duration = media.info.duration
        if not duration:
            raise MediaError("a photo has no moments")
        futures = self.embed_spans(media, clip, [*range(math.ceil(duration - 1e-3)), duration], WINDOW_STEP, tick)
        return lambda: unit(np.array([future.result() for future in futures])).tobytes()
