"""Recipes: TOML files of settings, with a table of changes for each stage and each size."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from kinoseek.core.errors import UsageError
from kinoseek.core.settings import STRICT, checked, suggestion
from kinoseek.core.textfile import read_text
from kinoseek.core.types import PathLike

Size = Literal["tiny", "base", "large"]
Share = Annotated[float, Field(ge=0, le=1)]
ShareBelowOne = Annotated[float, Field(ge=0, lt=1)]
Batch = Annotated[int, Field(ge=2)]
_RECIPES = resources.files(__package__) / "recipes"


class Common(BaseModel):
    """The keys are described in docs/training.md."""

    model_config = STRICT

    architecture: str
    validation_share: ShareBelowOne = 0.1


class Adapt(Common):
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    steps: PositiveInt
    batch_size: Batch
    lr: PositiveFloat


class Looped(Common):
    epochs: PositiveFloat
    epoch_samples: PositiveInt | None = None
    batch_size: Batch
    chunk_size: PositiveInt | None = None
    lr: PositiveFloat
    betas: Annotated[list[ShareBelowOne], Field(min_length=2, max_length=2)] = [0.9, 0.999]
    eps: PositiveFloat = 1e-8
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "cosine"] = "constant"
    warmup_epochs: NonNegativeFloat = 0.0
    lr_decay: Share = 1.0
    precision: Literal["auto", "bf16", "float32"] = "auto"
    validations: Annotated[int, Field(ge=0)] = 10
    patience: PositiveInt | None = None
    keep: Literal["best", "last"] = "last"


class OnPixels(Looped):
    frames: PositiveInt
    photo_batch_size: Batch | None = None
    image_size: Annotated[int, Field(ge=16, le=1024)] | None = None
    text_length: Annotated[int, Field(ge=4)] | None = None
    expansion: Literal["zeros", "nearest", "bilinear"]
    cached_frames: Annotated[int, Field(ge=0, le=1024)] = 32
    least_crop: Annotated[float, Field(gt=0, le=1)] = 0.5
    flip: bool = True


class Frozen(OnPixels):
    image_model: str
    text_model: str
    dim: PositiveInt = 256
    residual: Literal["frozen", "timesformer"] = "frozen"
    temperature: PositiveFloat = 0.05


class ViClip(OnPixels):
    image_text_model: str
    objective: Literal["contrastive", "classify"] = "contrastive"
    mask_ratio: ShareBelowOne = 0.0
    drop_path: ShareBelowOne = 0.0
    train_text: bool = False
    start_share: Share = 0.0


class HowTo100M(Looped):
    dim: PositiveInt
    backbone_2d: str | None = None
    backbone_3d: str | None = None
    features_2d: str | None = None
    features_3d: str | None = None
    word_vectors: str
    least_seconds: NonNegativeFloat = 0.0
    videos_per_batch: Batch = 32
    pairs_per_video: PositiveInt = 1
    same_video_share: ShareBelowOne = 0.5
    positive_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    margin: PositiveFloat = 0.1


_KINDS: dict[str, type[Common]] = {"adapt": Adapt, "frozen": Frozen, "viclip": ViClip, "howto100m": HowTo100M}


def recipe_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _RECIPES.iterdir())


def recipe(name: PathLike) -> str:
    """The text of a built-in recipe, to copy and change; or of a file."""
    if str(name) in recipe_names():
        return (_RECIPES / f"{name}.toml").read_text("utf-8")
    if not Path(name).is_file():
        raise UsageError(
            f"There is no recipe {name}.{suggestion(str(name), recipe_names())} Built in: {', '.join(recipe_names())}."
        )
    return read_text(Path(name))


def load_recipe(name: PathLike, size: Size, changes: Mapping[str, Any]) -> list[Any]:
    """The settings of each stage. `changes` outrank a stage's table, which outranks the size's, then the top."""
    top = _tables(name, depth=0)
    sizes = top.pop("size", {})
    if size != "base" and size not in sizes:
        raise UsageError(f"The recipe {name} has no size {size}.")
    top |= sizes.get(size, {})
    stages = (top | dict(changes)).get("stage") or [{}]
    merged = [{key: value for key, value in {**top, **stage, **changes}.items() if key != "stage"} for stage in stages]
    return [_checked(name, settings) for settings in merged]


def _tables(name: PathLike, depth: int) -> dict[str, Any]:
    try:
        tables = tomllib.loads(recipe(name))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"The recipe {name} is not valid TOML: {error}.") from error
    stages, sizes = tables.get("stage", []), tables.get("size", {})
    if not (
        isinstance(stages, list)
        and isinstance(sizes, dict)
        and all(isinstance(t, dict) for t in [*stages, *sizes.values()])
    ):
        raise UsageError(f"In the recipe {name}, write stages as [[stage]] and sizes as [size.tiny].")
    if depth > 8:
        raise UsageError(f"The recipe {name} is based on itself.")
    return _tables(tables.pop("based_on"), depth + 1) | tables if "based_on" in tables else tables


def _checked(name: PathLike, settings: dict[str, Any]) -> Common:
    if (kind := _KINDS.get(str(settings.get("architecture")))) is None:
        raise UsageError(f"The recipe {name} must set `architecture` to one of {', '.join(_KINDS)}, or `based_on`.")
    return checked(kind, settings, f"the recipe {name}", ("stage", "size", "based_on"))
