"""From a model's name to its identity and its files."""

import logging
from dataclasses import dataclass
from pathlib import Path

import xxhash

from kinoseek.core.errors import ModelError
from kinoseek.core.types import PathLike
from kinoseek.media.identity import fingerprint

log = logging.getLogger(__name__)

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
_SMALL_FILES = ["*.json", "*.model", "*.txt"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # in order of preference
OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"


@dataclass(frozen=True, slots=True)
class ModelRef:
    """Vectors can be compared only if their models have the same revision."""

    name: str  # a Hub name or an absolute path
    revision: str  # the Hub commit, or a hash of the local files

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()


def resolve(model: PathLike) -> ModelRef:
    """Identify a model, downloading it if it is a Hub name that is not cached yet."""
    path = Path(model).expanduser()
    if path.exists():
        return ModelRef(str(path.resolve()), _hash_files(path))
    if path.is_absolute() or str(model).startswith(".") or len(path.parts) > 2:
        raise ModelError(f"There is no model at {path}.")
    return ModelRef(str(model), hub_folder(str(model)).name)


def folder_of(model: PathLike) -> Path:
    """Where a model's files are, for one that need not be identified."""
    return path if (path := Path(model).expanduser()).exists() else files_of(resolve(model))


def files_of(ref: ModelRef) -> Path:
    """The folder or file that holds exactly this revision."""
    if not ref.is_local:
        return hub_folder(ref.name, ref.revision)
    if resolve(ref.name) != ref:
        raise ModelError(f"The model at {ref.name} has changed since it was used. Restore it, or index anew.")
    return Path(ref.name)


def hub_folder(name: str, revision: str | None = None, *, weights: bool = True) -> Path:
    """A Hub model's folder. The network is touched only if the cache lacks it."""
    from huggingface_hub import snapshot_download

    try:
        if cached := downloaded(name, revision, weights=weights):
            return cached
        log.info("Downloading %s from Hugging Face (once).", name)
        # Small files first: weights on disk then mean that the rest is there too.
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES))
        for pattern in _weight_files(folder):
            if weights and not _has_weights(folder):
                snapshot_download(name, revision=revision, allow_patterns=[pattern])
    except Exception as error:  # the Hub client passes on its HTTP library's errors
        raise ModelError(
            f"The model {name} is not a folder here and could not be downloaded. Check the name, or on a "
            f"machine that is online run `hf download {name}`. Cause: {str(error).strip().splitlines()[0]}"
        ) from error
    if weights and not _has_weights(folder):
        raise ModelError(f"{name} has no weights in a format of transformers, nor an {OPEN_CLIP_WEIGHTS}.")
    return folder


def downloaded(name: str, revision: str | None = None, *, weights: bool = True) -> Path | None:
    """A Hub model's folder, if all of it is in the cache."""
    from huggingface_hub import try_to_load_from_cache

    for file in ("config.json", OPEN_CLIP_CONFIG) if weights else ("tokenizer_config.json",):
        config = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(config, str) and (not weights or _is_complete(Path(config).parent)):
            return Path(config).parent
    return None


def is_open_clip(folder: Path) -> bool:
    """Where a model comes in both layouts, that of transformers is used."""
    return (folder / OPEN_CLIP_CONFIG).is_file() and not _has_two_towers(folder)


def _has_two_towers(folder: Path) -> bool:
    config = folder / "config.json"
    return config.is_file() and b'"text_config"' in config.read_bytes()


def _weight_files(folder: Path) -> tuple[str, ...]:
    return (OPEN_CLIP_WEIGHTS,) if is_open_clip(folder) else _WEIGHTS


def _is_complete(folder: Path) -> bool:
    # Another program may have cached the weights without the tokenizer or the image settings.
    needs = ("tokenizer_config.json", "*processor_config.json") if _has_two_towers(folder) else ()
    return _has_weights(folder) and all(any(folder.glob(pattern)) for pattern in needs)


def _has_weights(folder: Path) -> bool:
    for pattern in _weight_files(folder):
        if files := list(folder.glob(pattern)):
            _, sharded, count = files[0].stem.rpartition("-of-")
            return not sharded or len(files) == int(count)
    return False


def _hash_files(path: Path) -> str:
    patterns = (*_SMALL_FILES, *_weight_files(path))
    files = [path] if path.is_file() else sorted(f for p in patterns for f in path.glob(p))
    if not files:
        raise ModelError(f"{path} holds no model.")
    return xxhash.xxh3_128_hexdigest("".join(map(fingerprint, files)).encode())
