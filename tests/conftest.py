import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from footage import save_photo, slideshow

import kinoseek

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Finished:
    def __init__(self, done):
        self.status, self.output, self.errors = done.returncode, done.stdout, done.stderr

    @property
    def rows(self):
        assert self.status == 0, self.errors
        return [json.loads(line) for line in self.output.splitlines()]


def command(*args):
    return [sys.executable, "-m", "kinoseek", *map(str, args)]


def run(*args, stdin="", **options):
    """The real command, in a process of its own."""
    options |= {"input": stdin, "capture_output": True, "text": True, "errors": "replace"}
    return Finished(subprocess.run(command(*args), check=False, **options))


@contextlib.contextmanager
def serving(*args, **options):
    """The real server, on a free loopback port. Gives its address."""
    arguments = command("serve", "--no-open", "--port", 0, *args)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, errors="replace", **options) as child:
        try:
            yield next(found[0] for line in child.stderr if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            child.send_signal(signal.SIGINT)
            errors = child.communicate(timeout=30)[1]
    assert "Traceback" not in errors, errors


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    """Each test has its own default library. Converted models are shared, in the user's cache."""
    monkeypatch.setenv("KINOSEEK_LIBRARY", os.fspath(tmp_path / "library"))
    return tmp_path / "library"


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
