"""Models converted for this processor, made on first use."""

import logging
import os
import shutil
import subprocess
from pathlib import Path
from typing import Literal

import xxhash

from kinoseek.core import atomic
from kinoseek.core.children import command_for
from kinoseek.core.errors import ModelError
from kinoseek.core.folders import cache_folder
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.cpu import hardware

log = logging.getLogger(__name__)

Mode = Literal["fast", "exact", "backbone"]  # the last has no text side
_CONVERSION_VERSION = 3
just_converted: set[Path] = set()  # by this process


def place_of(ref: ModelRef, mode: Mode) -> Path:
    """The folder that holds, or will hold, the converted model."""
    # A local model's path counts too, as its folder may hold backbones and features.
    key = f"{_CONVERSION_VERSION} {ref} {mode} {hardware()}"
    return cache_folder() / "models" / xxhash.xxh3_64_hexdigest(os.fsencode(key))


def converted(ref: ModelRef, mode: Mode) -> Path:
    """The folder of the converted model, which is made if need be."""
    folder = place_of(ref, mode)
    if folder.exists():
        return folder
    from filelock import FileLock

    source = files_of(ref)
    draft = folder.with_suffix(".draft")  # a fixed name, so that the next try replaces what a kill left
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return folder
        log.info("Converting %s for this processor and checking it against float (once).", ref.name)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            _run_converter(ref, source, draft, mode)
            atomic.commit(draft, folder)
            just_converted.add(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def _run_converter(ref: ModelRef, source: Path, out: Path, mode: Mode) -> None:
    command = command_for("kinoseek.models.runtimes.convert", source, out, mode)
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = lines[-1] if done.returncode > 0 and lines else "the converter was killed; is memory short?"
        raise ModelError(f"{ref.name} cannot be prepared: {cause}")
