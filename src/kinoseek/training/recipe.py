"""Recipes: TOML files of settings, with a table of changes for each stage and each size."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from kinoseek.core.errors import UsageError
from kinoseek.core.settings import STRICT, checked, suggestion
from kinoseek.core.textfile import read_text
from kinoseek.core.types import PathLike
from kinoseek.training.tasks import ARCHITECTURES, task_class

Size = Literal["tiny", "base", "large"]
Share = Annotated[float, Field(ge=0, le=1)]
ShareBelowOne = Annotated[float, Field(ge=0, lt=1)]
BatchSize = Annotated[int, Field(ge=2)]
_RECIPES = resources.files(__package__) / "recipes"


class RecipeSettings(BaseModel):
    """What every recipe has. The keys are described in docs/training.md."""

    model_config = STRICT
    building_keys: ClassVar[set[str]] = set()  # they put a new model together, so --from has no use for them
    whole_run_keys: ClassVar[set[str]] = set()  # like those, only the first stage may set them

    architecture: str
    validation_share: ShareBelowOne = 0.1


class AdaptSettings(RecipeSettings):
    """A linear map on the text side."""

    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    steps: PositiveInt
    batch_size: BatchSize
    lr: PositiveFloat


class LoopSettings(RecipeSettings):
    """One stage of the training loop."""

    epochs: PositiveFloat
    epoch_samples: PositiveInt | None = None
    batch_size: BatchSize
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


class PixelSettings(LoopSettings):
    """A stage that learns from frames."""

    whole_run_keys: ClassVar = {"image_size", "text_length", "cached_frames"}

    frames: PositiveInt
    photo_batch_size: BatchSize | None = None
    image_size: Annotated[int, Field(ge=16, le=1024)] | None = None
    text_length: Annotated[int, Field(ge=4)] | None = None
    expansion: Literal["zeros", "nearest", "bilinear"]
    cached_frames: Annotated[int, Field(ge=0, le=1024)] = 32
    least_crop: Annotated[float, Field(gt=0, le=1)] = 0.5
    flip: bool = True


class FrozenSettings(PixelSettings):
    """A stage of Frozen in Time."""

    building_keys: ClassVar = {"image_model", "text_model", "dim", "residual"}

    image_model: str
    text_model: str
    dim: PositiveInt = 256
    residual: Literal["frozen", "timesformer"] = "frozen"
    temperature: PositiveFloat = 0.05


class ViClipSettings(PixelSettings):
    """A stage of ViCLIP."""

    building_keys: ClassVar = {"image_text_model"}

    image_text_model: str
    objective: Literal["contrastive", "classify"] = "contrastive"
    mask_ratio: ShareBelowOne = 0.0
    drop_path: ShareBelowOne = 0.0
    train_text: bool = False
    start_share: Share = 0.0


class HowTo100MSettings(LoopSettings):
    """A stage of the HowTo100M embedding."""

    building_keys: ClassVar = {"dim", "backbone_2d", "backbone_3d", "word_vectors"}
    whole_run_keys: ClassVar = {"features_2d", "features_3d", "least_seconds"}

    dim: PositiveInt
    backbone_2d: str | None = None
    backbone_3d: str | None = None
    features_2d: str | None = None
    features_3d: str | None = None
    word_vectors: str
    least_seconds: NonNegativeFloat = 0.0
    videos_per_batch: BatchSize = 32
    pairs_per_video: PositiveInt = 1
    same_video_share: ShareBelowOne = 0.5
    positive_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    margin: PositiveFloat = 0.1


Stages = Sequence[RecipeSettings]
Tables = dict[str, Any]  # as TOML gives them

_MAX_BASES = 8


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


def load_recipe(name: PathLike, size: Size, changes: Mapping[str, Any]) -> Stages:
    """The settings of each stage. `changes` outrank a stage's table, which outranks the size's, then the top."""
    top = _tables(name, depth=0)
    sizes = top.pop("size", {})
    if size != "base" and size not in sizes:
        raise UsageError(f"The recipe {name} has no size {size}.")
    top |= sizes.get(size, {})
    changes = dict(changes)
    tables = changes.pop("stage", top.pop("stage", None)) or [{}]
    _check_tables(name, tables, sizes)
    stages = [_checked(name, top | table | changes) for table in tables]
    if len(stages) > 1 and isinstance(stages[0], AdaptSettings):
        raise UsageError(f"The recipe {name} has several stages, and `adapt` takes one.")
    first = stages[0].model_dump()
    fixed = {"architecture", "validation_share"} | stages[0].building_keys | stages[0].whole_run_keys
    for table in tables[1:]:
        for key in sorted(table.keys() & fixed - changes.keys()):
            if table[key] != first.get(key):
                raise UsageError(
                    f"In the recipe {name}: `{key}` holds for a whole run, so only the first stage sets it."
                )
    return stages


def check_continuable(settings: RecipeSettings, changes: Mapping[str, object]) -> None:
    """Refuse settings that would have no effect on a model that is continued."""
    unused = sorted(changes.keys() & settings.building_keys)
    if unused:
        raise UsageError(f"`{unused[0]}` says how to build a new model, so it cannot go with --from.")


def _tables(name: PathLike, depth: int) -> Tables:
    """A recipe's content, laid over that of the recipe it is based on."""
    try:
        tables = tomllib.loads(recipe(name))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"The recipe {name} is not valid TOML: {error}.") from error
    _check_tables(name, tables.get("stage", []), tables.get("size", {}))
    if depth > _MAX_BASES:
        raise UsageError(f"The recipe {name} is based on itself.")
    base = tables.pop("based_on", None)
    return _tables(base, depth + 1) | tables if base else tables


def _check_tables(name: PathLike, stages: object, sizes: object) -> None:
    tables = [*stages, *sizes.values()] if isinstance(stages, list) and isinstance(sizes, dict) else None
    if tables is None or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"In the recipe {name}, write stages as [[stage]] and sizes as [size.tiny].")


def _checked(name: PathLike, settings: Tables) -> RecipeSettings:
    architecture = settings.get("architecture")
    known = ("adapt", *ARCHITECTURES)
    if architecture not in known:
        raise UsageError(f"The recipe {name} must set `architecture` to one of {', '.join(known)}, or `based_on`.")
    kind = AdaptSettings if architecture == "adapt" else task_class(str(architecture)).settings
    return checked(kind, settings, f"the recipe {name}", ("stage", "size", "based_on"))
