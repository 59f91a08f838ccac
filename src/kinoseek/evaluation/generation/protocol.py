"""What is drawn in a test of generation, and what judges it."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from kinoseek.core.errors import DatasetError
from kinoseek.core.settings import STRICT, checked
from kinoseek.data.readers.table import Dataset
from kinoseek.evaluation.tasks import class_names

PAPER_CLIP = "openai/clip-vit-base-patch32"


class GenerationSettings(BaseModel):
    """The keys of `--set`, which docs/generation.md describes."""

    model_config = STRICT

    clip_model: str = PAPER_CLIP
    image_network: str | None = None
    video_network: str | None = None
    videos_per_class: Annotated[int, Field(ge=1, le=10_000)] = 20
    frames: int | None = None
    steps: int | None = None
    guidance: float | None = None
    seed: NonNegativeInt = 0

    @classmethod
    def of(cls, given: Mapping[str, object]) -> "GenerationSettings":
        return checked(cls, given, "--set")

    @property
    def needs_clips(self) -> bool:
        """Whether anything compares the drawn videos with real ones."""
        return bool(self.image_network or self.video_network)


def prompts_of(data: Dataset, settings: GenerationSettings) -> list[str]:
    """One random caption of each clip, as for MSR-VTT; else each class's name many times, as for UCF-101."""
    if data.has("caption"):
        captions: dict[int, list[str]] = {}
        for clip, caption in zip(data.clip_of_row, data.column("caption"), strict=True):
            if caption:
                captions.setdefault(clip, []).append(caption)
        rng = np.random.default_rng(settings.seed)
        prompts = [own[rng.integers(len(own))] for own in captions.values()]
    else:
        prompts = [name for name in class_names(data) for _ in range(settings.videos_per_class)]
    if settings.needs_clips and min(len(prompts), len(data.clips)) < 2:
        raise DatasetError(f"A distance needs at least two real and two drawn videos, and {data.origin} gives fewer.")
    return prompts
