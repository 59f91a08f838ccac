"""From a model's name to its identity and its files."""

import glob
import logging
from dataclasses import dataclass
from pathlib import Path

from kinoseek.core.errors import ModelError
from kinoseek.core.types import PathLike
from kinoseek.models.layouts import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS, has_weights, is_complete, weight_sets
from kinoseek.models.revisions import has_revision, revision_of

log = logging.getLogger(__name__)

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
_SMALL_FILES = ["*.json", "*.model", "*.txt"]


@dataclass(frozen=True, slots=True)
class ModelRef:
    """A model at one revision. Vectors can be compared only if `is_same_model` holds for their models."""

    name: str  # a Hub name or an absolute path
    revision: str  # the Hub commit, or a hash of the local files

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()


def resolve(model: PathLike) -> ModelRef:
    """Identify a model, downloading it if it is a Hub name that is not cached yet."""
    path = Path(model).expanduser()
    if path.exists():
        return ModelRef(str(path.resolve()), revision_of(path))
    if path.is_absolute() or str(model).startswith(".") or len(path.parts) > 2:
        raise ModelError(f"There is no model at {path}.")
    return ModelRef(str(model), hub_folder(str(model)).name)


def is_same_model(stored: ModelRef, given: ModelRef) -> bool:
    """Whether the two have the same weights and settings, wherever they lie and whatever lies beside them."""
    if stored.revision == given.revision:
        return True
    if not (stored.is_local and given.is_local):
        return False
    for name in dict.fromkeys([given.name, stored.name]):
        try:
            if has_revision(Path(name), stored.revision) and has_revision(Path(name), given.revision):
                return True
        except ModelError:  # it has moved
            continue
    return False


def folder_of(model: PathLike) -> Path:
    """Where a model's files are, for one that need not be identified."""
    path = Path(model).expanduser()
    return path if path.exists() else files_of(resolve(model))


def files_of(ref: ModelRef) -> Path:
    """The folder or file that holds exactly this revision."""
    if not ref.is_local:
        return hub_folder(ref.name, ref.revision)
    path = Path(ref.name)
    if not path.exists():
        raise ModelError(f"There is no model at {path}.")
    if not has_revision(path, ref.revision):
        raise ModelError(f"The model at {path} has changed since it was used. Restore it, or index anew.")
    return path


def hub_folder(name: str, revision: str | None = None, *, weights: bool = True) -> Path:
    """A Hub model's folder. The network is touched only if the cache lacks it."""
    try:
        folder = downloaded(name, revision, weights=weights) or _download(name, revision, weights=weights)
    except Exception as error:  # the Hub client passes on its HTTP library's errors
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"The model {name} is not a folder here and could not be downloaded. Check the name, or on a "
            f"machine that is online run `hf download {name}`. Cause: {cause}"
        ) from error
    if weights and not has_weights(folder):
        raise ModelError(f"{name} has no weights in a format of transformers, nor an {OPEN_CLIP_WEIGHTS}.")
    return folder


def _download(name: str, revision: str | None, *, weights: bool) -> Path:
    from huggingface_hub import snapshot_download

    log.info("Downloading %s from Hugging Face (once).", name)
    # Small files first: they name the shards, and weights on disk then mean that the rest is there too.
    folder = Path(snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES))
    for names in weight_sets(folder):
        if weights and not has_weights(folder):
            snapshot_download(name, revision=revision, allow_patterns=[glob.escape(file) for file in names])
    return folder


def downloaded(name: str, revision: str | None = None, *, weights: bool = True) -> Path | None:
    """A Hub model's folder, if all of it is in the cache."""
    from huggingface_hub import try_to_load_from_cache

    for file in ("config.json", OPEN_CLIP_CONFIG) if weights else ("tokenizer_config.json",):
        config = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(config, str) and (not weights or is_complete(Path(config).parent)):
            return Path(config).parent
    return None
