"""Which files in a folder make up a model, in the layouts of transformers, open_clip and `train`."""

import json
from pathlib import Path

from kinoseek.core.errors import ModelError

OPEN_CLIP_CONFIG = "open_clip_config.json"
OPEN_CLIP_WEIGHTS = "open_clip_model.safetensors"
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in order of preference; either may come in shards
_SETTINGS_FILES = (
    "added_tokens.json",
    "chat_template.json",
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors.index.json",
    "normalizer.json",
    OPEN_CLIP_CONFIG,
    "preprocessor_config.json",
    "processor_config.json",
    "pytorch_model.bin.index.json",
    "sentencepiece.bpe.model",
    "special_tokens_map.json",
    "spiece.model",
    "text_rules.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "video_preprocessor_config.json",
    "vocab.json",
    "vocab.txt",
    "vocabulary.model",
)


def own_files(folder: Path) -> list[Path]:
    """The files that a loader may read, sorted. Notes and results that people keep beside them are not among them."""
    names = {*_SETTINGS_FILES, *(name for weights in weight_sets(folder) for name in weights)}
    return sorted(folder / name for name in names if (folder / name).is_file())


def weight_sets(folder: Path) -> list[list[str]]:
    """Each list of file names that would be one whole copy of the weights, the preferred one first.

    Variants such as `model.fp32-00001-of-00002.safetensors` are further copies, which transformers does not load.
    """
    if is_open_clip(folder):
        return [[OPEN_CLIP_WEIGHTS]]
    sets = []
    for name in _WEIGHTS:
        sets.append([name])
        index = folder / f"{name}.index.json"
        if index.is_file():
            sets.append(_shards(index))
    return sets


def weight_files(folder: Path) -> list[Path]:
    """The preferred whole copy of the weights; nothing if there is none."""
    for names in weight_sets(folder):
        files = [folder / name for name in names]
        if all(file.is_file() for file in files):
            return files
    return []


def has_weights(folder: Path) -> bool:
    return bool(weight_files(folder))


def is_complete(folder: Path) -> bool:
    """Whether a cached model can be loaded. Another program may have fetched the weights alone."""
    patterns = ("tokenizer_config.json", "*processor_config.json") if _has_two_towers(folder) else ()
    return has_weights(folder) and all(any(folder.glob(pattern)) for pattern in patterns)


def is_open_clip(folder: Path) -> bool:
    """Whether to load it as open_clip's. Where a model comes in both layouts, that of transformers is used."""
    return (folder / OPEN_CLIP_CONFIG).is_file() and not _has_two_towers(folder)


def _has_two_towers(folder: Path) -> bool:
    config = folder / "config.json"
    return config.is_file() and b'"text_config"' in config.read_bytes()


def _shards(index: Path) -> list[str]:
    try:
        return sorted({str(name) for name in json.loads(index.read_bytes())["weight_map"].values()})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{index} does not list the model's shards: {error}") from error
