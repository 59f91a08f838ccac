"""Stages that misbehave as a decoder or our own code might, and a store and a model that cost nothing.

They are in a module of their own because workers import them.
"""

import contextlib
import ctypes
import errno
import logging
import os
import shutil
import sys
import threading
import time

import numpy as np
import psutil
from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Clip, Framing
from kinoseek.pipeline.feeding import Feeder


def grey_photos(folder, names):
    """A clip for each name. Each photo is one grey, whose level is its place in the list."""
    folder.mkdir(parents=True, exist_ok=True)
    for level, name in enumerate(names):
        Image.new("RGB", (16, 16), (level,) * 3).save(folder / f"{name}.png")
    return [Clip(folder / f"{name}.png") for name in names]


class MemoryStore:
    """As a real store, it loses what was put in a transaction that fails."""

    def __init__(self):
        self.fingerprints = {}
        self.results = {}

    @contextlib.contextmanager
    def transaction(self):
        before = dict(self.results)
        try:
            yield
        except BaseException:
            self.results = before
            raise

    def known_fingerprint(self, path, stamp):
        return self.fingerprints.get((path, stamp))

    def put_fingerprint(self, path, stamp, fingerprint):
        self.fingerprints[path, stamp] = fingerprint

    def result(self, fingerprint, key):
        return self.results.get((fingerprint, key))

    def put_result(self, fingerprint, key, result):
        self.results[fingerprint, key] = result


class MeanModel:
    """Its vector is an item's mean, and the id of the process that worked it out."""

    precision, batch_size, streams = "float", 4, 1

    def __init__(self, error=None):
        self.error = error
        self.loads = 0

    def tower(self, side, *, bulk):
        self.loads += 1
        return self

    def __call__(self, batch):
        if self.error:
            raise self.error
        return np.array([[item.mean(), os.getpid()] for item in batch])


class Counter(Portable):
    def __init__(self, error=None):
        self.error = error
        self.count = 0
        self.lock = threading.Lock()

    @resident
    def next(self):
        if self.error:
            raise self.error
        with self.lock:
            self.count += 1
            return self.count


class CountStage(Portable):
    """Without a counter, it makes its own."""

    key, in_flight = "count", 0

    def __init__(self, counter=None):
        self.counter = counter or Counter()

    def __call__(self, media, clip, tick):
        return str(self.counter.next()).encode


class Awkward(Exception):
    """It cannot be unpickled."""

    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def fail(error):
    raise error


def spin(tick):
    while True:
        tick(1.0)


def run_on(tick):
    while True:
        tick(time.monotonic())


def work_slowly(tick):
    until = time.process_time() + 0.8
    while time.process_time() < until:
        tick(time.monotonic())


def hoard(tick):
    held = []
    for _ in range(40):
        held.append(bytes([1]) * 10_000_000)
    time.sleep(600)


def pass_the_cap(tick):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    np.ones(2**33, np.uint8)


def hold_the_lock(tick):
    logging.getLogger("kinoseek.stage").warning("holding %d", os.getpid())
    ctypes.PyDLL(None).sleep(600)


def chatter(tick):
    os.write(1, b"noise\n")
    os.write(2, b"noise\n" * 20_000)
    logging.getLogger("kinoseek.stage").warning("%s!", "heard")


MISCHIEF = {
    "segfault": lambda tick: ctypes.string_at(0),
    "abort": lambda tick: os.abort(),
    "exit": lambda tick: os._exit(0),
    "killed": lambda tick: psutil.Process().kill(),
    "capped": pass_the_cap,
    "hoard": hoard,
    "spin": spin,
    "endless": run_on,
    "slow": work_slowly,
    "blocked": lambda tick: time.sleep(600),
    "locked": hold_the_lock,
    "damaged": lambda tick: fail(MediaError("it is damaged")),
    "typo": lambda tick: len(3),
    "memory": lambda tick: fail(MemoryError()),
    "awkward": lambda tick: fail(Awkward("one", "two")),
    "full": lambda tick: fail(OSError(errno.ENOSPC, "No space left on device")),
    "elsewhere": lambda tick: os.stat("/no/such/model.bin"),
    "eio": lambda tick: fail(OSError(errno.EIO, "Input/output error")),
    "stale": lambda tick: fail(OSError(errno.ESTALE, "Stale file handle")),
    "chatty": chatter,
}


class GreyStage(Feeder):
    """Gives a photo's grey level, the model's process and its own, after doing what the file's name says.

    `late-NAME` does it once the file is closed. With `always`, every file does that.
    """

    key = "grey"

    def __init__(self, model, always=None):
        super().__init__()
        self.model = model
        self.always = always

    def __call__(self, media, clip, tick):
        name = self.always or clip.path.stem
        MISCHIEF.get(name, id)(tick)
        if name == "unplug":
            shutil.move(clip.path.parent, clip.path.parent.with_name("away"))
        if name == "once" and not clip.path.with_suffix(".seen").exists():
            clip.path.with_suffix(".seen").touch()
            os.abort()
        vector = self.submit(self.model, next(media.at([0.0])).framed(Framing(8)))

        def finish():
            if name.startswith("late-"):
                MISCHIEF[name.removeprefix("late-")](tick)
            return np.append(vector.result(), os.getpid()).tobytes()

        return finish


class ImportsStage:
    key, in_flight = "imports", 0

    def __init__(self, *held):
        self.held = held

    def __call__(self, media, clip, tick):
        return " ".join([*sys.modules, os.environ.get("STAGE_WORD", "")]).encode


class WidthStage:
    """Gives the width of the pictures that it is shown, but crashes on those of one width."""

    key, in_flight = "width", 0

    def __init__(self, fatal_width=None):
        self.fatal_width = fatal_width

    def __call__(self, media, clip, tick):
        width = next(media.at([0.0])).width
        if width == self.fatal_width:
            os.abort()
        return str(width).encode


class PartsStage:
    """Gives the start of each part of a video, and the process that read it. `mischief` is by the part's start."""

    key, in_flight = "parts", 0

    def __init__(self, mischief=None):
        self.mischief = mischief or {}

    def margin_for(self, media, clip):
        return 0.0

    def __call__(self, media, clip, tick):
        MISCHIEF.get(self.mischief.get(clip.start), id)(tick)
        time.sleep(0.2)  # so that the next part finds this worker busy
        return np.array([clip.start, os.getpid()], float).tobytes

    def join(self, parts, data):
        return b"".join(data)

    @staticmethod
    def parts_in(outcome):
        return np.frombuffer(outcome.result.data).reshape(-1, 2).tolist()


class DriverStage:
    """Crashes if it may decode on a device, as a bad driver would."""

    key, in_flight = "driver", 0

    def __call__(self, media, clip, tick):
        from kinoseek.media import decode

        if decode._means.get().devices:
            os.abort()
        return lambda: b"software"
