"""The source of release 0.2.0, whose own code writes what later versions must open."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

COMMIT = "058f75c"


def unpack_release(folder):
    """Makes `folder/src`."""
    archive = subprocess.run(["git", "archive", COMMIT, "src"], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"This copy of the repository lacks commit {COMMIT}; a full clone has it.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(folder, filter="data")
