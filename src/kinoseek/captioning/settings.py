"""Everything that decides a caption."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, Field

from kinoseek.core.settings import STRICT, checked
from kinoseek.models.captioner import DEFAULT_CAPTIONER


class CaptionSettings(BaseModel):
    """The keys are described in docs/captions.md."""

    model_config = STRICT

    caption_model: str = DEFAULT_CAPTIONER
    merge_model: str | None = None
    endpoint: str | None = None
    caption_frames: Annotated[int, Field(ge=1)] = 5
    caption_prompt: Annotated[str, Field(pattern=r"\S")] | None = None
    caption_tokens: Annotated[int, Field(ge=1, le=4096)] = 64

    @classmethod
    def of(cls, values: Mapping[str, object]) -> "CaptionSettings":
        return checked(cls, values, "the settings of captions")

    @property
    def merger(self) -> str | None:
        """The language model that merges the frames' captions, if any does."""
        return self.merge_model or (self.caption_model if self.endpoint else None)
