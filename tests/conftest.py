import json
import os
import subprocess
import sys

import fake
import pytest
from commands import SHARED
from footage import save_photo, slideshow

import kinoseek

SLOWEST_FILES = ("test_training.py", "test_curation.py", "test_docs.py", "test_cluster.py", "test_videochat.py")


def pytest_collection_modifyitems(items):
    """Files are handed to the test processes whole, so one that started last would leave the other core idle."""
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    """Each test has its own default library. Converted models are shared, in the user's cache."""
    monkeypatch.setenv("KINOSEEK_LIBRARY", os.fspath(tmp_path / "library"))
    return tmp_path / "library"


@pytest.fixture(scope="session")
def fake_model():
    """The folder of a model that knows the test photos, for tests that are not about the real one's judgement."""
    return fake.fake_model()


@pytest.fixture
def opened(library, fake_model):
    """The test's default library, begun with the fake model, which every command and function then uses."""
    with kinoseek.Library(library, model=fake_model) as begun:
        begun.catalogue.settings.set(model=begun.encoder.ref.name, revision=begun.encoder.ref.revision)
        yield begun


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    slideshow(folder / "trip.mp4", [("rocket", 6), ("chelsea", 8), ("coffee", 6)])
    save_photo(folder / "photos" / "astronaut.jpg", "astronaut")
    save_photo(folder / "photos" / "bricks.png", "brick")
    save_photo(folder / "photos2" / "coins.jpg", "coins")
    return folder


@pytest.fixture(scope="session")
def indexed(footage, tmp_path_factory):
    with kinoseek.Library(tmp_path_factory.mktemp("indexed")) as opened:
        opened.index(footage)
        yield opened


@pytest.fixture(scope="session")
def encoder(indexed):
    return indexed.encoder


@pytest.fixture(scope="session")
def kit(tmp_path_factory):
    """Awkward files from an outside generator, and its answers."""
    folder = tmp_path_factory.mktemp("kit")
    subprocess.run([sys.executable, SHARED / "tools" / "make_awkward_media.py", folder, "--seed", "5"], check=True)
    return folder, json.loads((folder / "expected.json").read_text())
