"""Everything that decides a dataset's content."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, create_model

from kinoseek.captioning.settings import CaptionSettings
from kinoseek.core.errors import UsageError
from kinoseek.core.settings import STRICT, checked
from kinoseek.models.naming import DEFAULT_MODEL
from kinoseek.signals.speech.tracks import DEFAULT_SPEECH_MODEL

Recipe = Literal["internvid", "howto100m", "webvid"]
Extra = Literal["clips", "shards", "layout", "interleaved", "vectors"]
Share = Annotated[float, Field(ge=0, lt=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]

MIN_MOTION = 0.02  # a clip with less is a still
SCORES = ("similarity", "clip_score", "aesthetic")  # besides those of the user's own scorers


class TableSettings(BaseModel):
    """What applies to the whole table of scored clips, so that changing it makes no row again."""

    model_config = STRICT

    drop_duplicates: bool = False
    exclude: str | None = None
    keep_top: Annotated[float, Field(gt=0, le=1)] = 1.0
    rank_by: str = "similarity"
    least_similarity: float | None = None
    least_clip_score: float | None = None
    least_aesthetic: float | None = None
    sample: PositiveInt | None = None
    sampling: Literal["div", "random"] = "div"
    val_share: Share = 0.1
    test_share: Share = 0.0
    seed: NonNegativeInt = 42
    clip_side: Annotated[int, Field(ge=2)] | None = None
    clip_fps: Annotated[float, Field(ge=0.01, le=1000)] | None = None
    shard_clips: PositiveInt = 1000
    shard_megabytes: PositiveFloat = 1000.0

    def bounds(self, name: str) -> tuple[float | None, float | None]:
        """The least and the most of a measure that a clip may have."""
        return getattr(self, f"least_{name}", None), getattr(self, f"most_{name}", None)


class Settings(TableSettings):
    """What all recipes share. The keys are described in docs/curation.md."""

    language: str | None = None
    least_views: NonNegativeInt = 0
    least_words: NonNegativeInt = 0
    most_video_seconds: PositiveFloat | None = None
    least_width: PositiveInt | None = None
    most_width: PositiveInt | None = None
    least_height: PositiveInt | None = None
    most_height: PositiveInt | None = None
    least_aspect: PositiveFloat | None = None
    most_aspect: PositiveFloat | None = None
    least_fps: PositiveFloat | None = None
    most_fps: PositiveFloat | None = None
    has_sound: bool | None = None
    least_seconds: NonNegativeFloat | None = None
    most_seconds: PositiveFloat | None = None
    least_motion: NonNegativeFloat | None = None
    most_motion: PositiveFloat | None = None
    measure_picture: bool = False
    most_blur: Fraction | None = None
    most_darkness: Fraction | None = None
    least_brightness: Annotated[float, Field(ge=0, le=255)] | None = None
    most_brightness: Annotated[float, Field(ge=0, le=255)] | None = None
    most_bars: Fraction | None = None
    measure_text: bool = False
    most_text_area: Fraction | None = None
    most_watermark: Fraction | None = None
    score_model: str = DEFAULT_MODEL
    similarity_model: str | None = None
    aesthetic_head: str | None = None
    speech_model: str = DEFAULT_SPEECH_MODEL

    @property
    def names_speech_model(self) -> bool:
        return self.speech_model != DEFAULT_SPEECH_MODEL


class InternVid(Settings, CaptionSettings):
    """Shots, with machine-written captions."""

    keep_top: Annotated[float, Field(gt=0, le=1)] = 0.3
    detector: Literal["default", "content"] = "default"
    least_seconds: NonNegativeFloat | None = 1.0
    most_seconds: PositiveFloat | None = 120.0
    split_seconds: Annotated[float, Field(ge=1)] = 30.0
    least_motion: NonNegativeFloat | None = MIN_MOTION
    most_motion: PositiveFloat | None = 50.0


class HowTo100M(Settings):
    """Lines of narration."""

    least_views: NonNegativeInt = 100
    least_words: NonNegativeInt = 100
    most_video_seconds: PositiveFloat | None = 2000.0


class WebVid(Settings):
    """Whole files, with their alt text."""

    least_words: NonNegativeInt = 3


KINDS: dict[str, type[Settings]] = {"internvid": InternVid, "howto100m": HowTo100M, "webvid": WebVid}


def checked_settings(recipe: str, values: Mapping[str, object], scorers: Collection[str]) -> Settings:
    """A recipe's settings. Each of the user's scorers adds `least_NAME` and `most_NAME`."""
    if recipe not in KINDS:
        raise UsageError(f"There is no recipe {recipe!r}. Choose from: {', '.join(KINDS)}.")
    bounds: dict[str, Any] = {f"{end}_{name}": (float | None, None) for name in scorers for end in ("least", "most")}
    for key in bounds.keys() & KINDS[recipe].model_fields.keys():
        raise UsageError(f"`{key}` is a setting already. Give the scorer another name.")
    rules = checked(create_model(recipe, __base__=KINDS[recipe], **bounds), values, f"the {recipe} recipe")
    if rules.rank_by not in (*SCORES, *scorers):
        raise UsageError(f"`rank_by` takes {', '.join([*SCORES, *scorers])}, and not {rules.rank_by!r}.")
    if isinstance(rules, WebVid) and rules.names_speech_model:
        raise UsageError("The webvid recipe reads no speech, so `speech_model` does not apply to it.")
    if rules.sampling != "div" and not rules.sample:
        raise UsageError("`sampling` says how to draw a sample. Give its size with --sample.")
    for name in (key.removeprefix("least_") for key in type(rules).model_fields if key.startswith("least_")):
        least, most = rules.bounds(name)
        if least is not None and most is not None and least > most:
            raise UsageError(f"`least_{name}` ({least:g}) is above `most_{name}` ({most:g}), so no clip could pass.")
    return rules
