"""The `doctor` command."""

import importlib.util
import platform
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from kinoseek.api.library import Library
from kinoseek.core.cores import usable_cores
from kinoseek.core.folders import cache_folder
from kinoseek.core.types import PathLike
from kinoseek.indexing.upkeep.checking import Damage, check_library
from kinoseek.models.captioner import DEFAULT_CAPTIONER, DEFAULT_CHAT_MODEL
from kinoseek.models.encoder import Encoder, frame_model
from kinoseek.models.naming import DEFAULT_MODEL, ModelRef, downloaded, resolve
from kinoseek.models.runtimes.converted import place_of
from kinoseek.models.runtimes.cpu import core
from kinoseek.models.runtimes.devices import best_gpu
from kinoseek.signals.speech.tracks import DEFAULT_SPEECH_MODEL

_EXTRAS = {"collect": "yt_dlp", "generate": "diffusers", "heic": "pillow_heif", "ray": "ray"}


@dataclass(frozen=True)
class ModelUse:
    job: str
    name: str
    downloaded: bool


@dataclass(frozen=True)
class FolderUse:
    job: str
    path: Path
    bytes: int
    free_bytes: int


@dataclass(frozen=True)
class Diagnosis:
    version: str
    python: str
    processor: str
    cores: int
    gpu: str | None
    precision: str | None  # of indexing; None until the model is converted, as it is chosen by trial
    files: int
    models: list[ModelUse]
    folders: list[FolderUse]
    extras: dict[str, bool]
    problems: list[Damage]  # of the library; `repair` mends them


def doctor(*, library: PathLike | None = None, model: PathLike | None = None) -> Diagnosis:
    """What is damaged, and what hardware, precision, models and disk will be used. Nothing is downloaded."""
    from huggingface_hub.constants import HF_HUB_CACHE

    with Library(library) as opened:
        problems = check_library(opened.folder)
        is_readable = opened.exists and not any(problem.part == "catalogue" for problem in problems)
        own = opened.catalogue.settings.model if is_readable else None
        files = opened.catalogue.locations.count_searchable() if is_readable else 0
    name = str(model or (own.name if own else DEFAULT_MODEL))
    at_hand = _is_at_hand(name, own.revision if own and not model else None)
    ref: ModelRef | None = (own if own and not model else resolve(name)) if at_hand else None
    others = {"speech": DEFAULT_SPEECH_MODEL, "captions": DEFAULT_CAPTIONER, "answers": DEFAULT_CHAT_MODEL}
    folders = {"library": opened.folder, "cache": cache_folder(), "downloads": Path(HF_HUB_CACHE)}
    return Diagnosis(
        version=metadata.version("kinoseek"),
        python=f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        processor=core().get_property("CPU", "FULL_DEVICE_NAME").strip(),
        cores=usable_cores(),
        gpu=best_gpu(),
        precision=Encoder(ref).precision if ref and place_of(frame_model(ref), "fast").exists() else None,
        files=files,
        models=[ModelUse("search", name, at_hand), *(ModelUse(job, m, _is_at_hand(m)) for job, m in others.items())],
        folders=[_folder_use(job, path) for job, path in folders.items()],
        extras={extra: importlib.util.find_spec(module) is not None for extra, module in _EXTRAS.items()},
        problems=problems,
    )


def _is_at_hand(model: str, revision: str | None = None) -> bool:
    try:
        return Path(model).expanduser().exists() or downloaded(model, revision) is not None
    except ValueError:  # a path that is not there is no Hub name either
        return False


def _folder_use(job: str, path: Path) -> FolderUse:
    drive = next(folder for folder in (path, *path.parents) if folder.exists())
    return FolderUse(job, path, sum(file.lstat().st_size for file in path.rglob("*")), shutil.disk_usage(drive).free)
