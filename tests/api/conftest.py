import shutil

import pytest


@pytest.fixture
def drive(opened, footage, tmp_path):
    """A copy of the footage, indexed. In trip.mp4 a rocket runs to 6 s, a cat to 14 s, and coffee to 20 s."""
    copy = shutil.copytree(footage, tmp_path / "drive")
    opened.index(copy)
    return copy
