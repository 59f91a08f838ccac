"""Everything that decides a dataset's content."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kinoseek.core.settings import STRICT
from kinoseek.models.captioner import DEFAULT_CAPTION_MODEL, DEFAULT_MERGE_MODEL
from kinoseek.models.naming import DEFAULT_MODEL
from kinoseek.signals.speech.tracks import DEFAULT_SPEECH_MODEL

Recipe = Literal["internvid", "howto100m", "webvid"]
Extra = Literal["clips", "shards", "layout", "interleaved"]
Share = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """What all recipes share. The keys are described in docs/curation.md."""

    model_config = STRICT

    keep_top: Annotated[float, Field(gt=0, le=1)] = 1.0
    rank_by: Literal["similarity", "clip_score"] = "similarity"
    sample: PositiveInt | None = None
    sampling: Literal["div", "random"] = "div"
    least_aesthetic: float | None = None
    language: str | None = None
    drop_duplicates: bool = False
    exclude: str | None = None
    score_model: str = DEFAULT_MODEL
    similarity_model: str | None = None
    aesthetic_head: str | None = None
    speech_model: str = DEFAULT_SPEECH_MODEL
    val_share: Share = 0.1
    test_share: Share = 0.0
    seed: NonNegativeInt = 42

    @property
    def names_speech_model(self) -> bool:
        return self.speech_model != DEFAULT_SPEECH_MODEL


class InternVid(Settings):
    """Shots, with machine-written captions."""

    keep_top: Annotated[float, Field(gt=0, le=1)] = 0.3
    detector: Literal["default", "content"] = "default"
    least_seconds: NonNegativeFloat = 1.0
    most_seconds: PositiveFloat = 120.0
    split_seconds: Annotated[float, Field(ge=1)] = 30.0
    least_motion: NonNegativeFloat = 0.02
    most_motion: PositiveFloat = 50.0
    caption_model: str = DEFAULT_CAPTION_MODEL
    merge_model: str = DEFAULT_MERGE_MODEL
    endpoint: str | None = None
    caption_frames: PositiveInt = 5


class HowTo100M(Settings):
    """Lines of narration."""

    least_views: NonNegativeInt = 100
    least_words: NonNegativeInt = 100
    most_video_seconds: PositiveFloat = 2000.0


class WebVid(Settings):
    """Whole files, with their alt text."""

    least_words: NonNegativeInt = 3


KINDS: dict[str, type[Settings]] = {"internvid": InternVid, "howto100m": HowTo100M, "webvid": WebVid}
