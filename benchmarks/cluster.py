"""Ray's overhead on a job of about ten minutes, and what the single writer can take.

python benchmarks/cluster.py [overhead] [writer]
"""

import contextlib
import dataclasses
import os
import pickle
import shutil
import sys
import time
from unittest import mock

import numpy as np
from common import HERE, KINOSEEK, hd_video, parts, scratch, timed
from workers import CLIPS, copies

import kinoseek
from kinoseek.core.types import MediaInfo
from kinoseek.media.identity import Identity, fingerprint, sample
from kinoseek.pipeline.extractor import Track
from kinoseek.pipeline.stage import Result
from kinoseek.signals.picture.records import KIND, record_type

sys.path.append(str(HERE.parent / "tests" / "support"))
from servers import RAY_ENV, library_rows, ray_cluster

VIDEO_SECONDS = 385  # InternVid's mean
RECORDS = 155  # of such a video


def overhead():
    """A head and two worker nodes share this machine's cores."""
    folder = copies([*CLIPS, hd_video(10), hd_video(10)] * 4)
    work = scratch()
    local = timed(*KINOSEEK, "index", folder, "--library", work / "local")
    os.environ.update(RAY_ENV)
    with ray_cluster() as (address, _):
        ray = timed(*KINOSEEK, "index", folder, "--library", work / "ray", "--engine", "ray", "--address", address)
    pairs = list(zip(library_rows(work / "ray"), library_rows(work / "local"), strict=True))
    print(f"local {local.seconds:.0f} s, Ray {ray.seconds:.0f} s: {ray.seconds / local.seconds - 1:+.0%}")
    print(f"{sum(by_ray == by_local for by_ray, by_local in pairs)} of {len(pairs)} rows are equal, bit for bit")
    shutil.rmtree(work)
    shutil.rmtree(folder)


class InstantEngine:
    """Gives the same result for every file, at once. With one slot, each result has a commit of its own."""

    def __init__(self, result):
        self.result = result

    def slots(self, stage):
        return 1

    def warm_up(self, stage):
        pass

    def fingerprint(self, path, check, size=0):
        return fingerprint(path)

    def process(self, stage, clip, report, size=0, *, hashes=False):
        return dataclasses.replace(self.result, identity=Identity(fingerprint(clip.path), sample(clip.path)))


def long_result():
    """Real vectors and thumbnails, joined to the length of a long video."""
    with kinoseek.Library(scratch()) as real:
        real.index(CLIPS[:40])
        database = real.catalogue.database
        rows = database.execute(
            "SELECT name, data FROM tracks JOIN methods ON methods.id = method WHERE kind = ?", [KIND]
        )
        images = [image for (image,) in database.execute("SELECT image FROM thumbnails LIMIT ?", [RECORDS])]
        records = np.frombuffer(b"".join(data for _, data in rows), record_type(real.encoder.spec.dim))
    shutil.rmtree(real.folder)
    track = Track(KIND, rows[0][0], records[:RECORDS].tobytes(), list(enumerate(images)))
    return Result(MediaInfo("video", VIDEO_SECONDS, 1280, 720), pickle.dumps([track]))


def writer():
    """The pass that stores new files, without the upkeep of the search index that follows it."""
    count = 1000
    folder = scratch()
    for number in range(count):
        (folder / f"{number}.mp4").write_bytes(bytes(number))
    engine = InstantEngine(long_result())
    times = []

    def note(progress):
        times.append(time.perf_counter())
        if progress.done == count:
            raise KeyboardInterrupt

    instant = mock.patch("kinoseek.pipeline.engines.LocalEngine", lambda cpu: engine)
    with instant, kinoseek.Library(scratch()) as library, contextlib.suppress(KeyboardInterrupt):
        library.index(folder, on_progress=note)
    speed = count / (times[-1] - times[0])
    print(f"the writer: {speed:.0f} videos a second, {speed * VIDEO_SECONDS:.0f} times real time")
    shutil.rmtree(library.folder)
    shutil.rmtree(folder)


if __name__ == "__main__":
    parts(overhead, writer)
