"""What decoding in worker processes costs and gains. Linux only.

python benchmarks/workers.py [scaling] [beside]

`beside` needs KINOSEEK_EARLIER, the `src` folder of the version to compare with. KINOSEEK_FOOTAGE may list folders to
index in place of the usual two, as PATH does.
"""

import contextlib
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from common import DATA, HERE, KINOSEEK, hd_video, parts, scratch

import kinoseek

CLIPS = sorted((DATA / "msrvtt_1ka" / "videos").iterdir())


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    tree_pss_megabytes: float
    largest_rss_megabytes: float


def copies(paths):
    """A folder of the files, with bytes appended so that no two are alike."""
    folder = scratch()
    for number, path in enumerate(paths):
        with open(shutil.copyfile(path, folder / f"{number}{path.suffix}"), "ab") as file:
            file.write((12).to_bytes(4) + b"free" + number.to_bytes(4))
    return folder


def tree_pss(process):
    """The memory of a process and its workers. Pages that they share count once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_full_info().pss
    return total


def index_cost(source, folder):
    library = scratch()
    command = [*KINOSEEK, "index", folder, "--library", library]
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = psutil.Popen(command, env=os.environ | {"PYTHONPATH": str(source)}, **quiet)
    peak = 0
    while child.status() != psutil.STATUS_ZOMBIE:
        peak = max(peak, tree_pss(child))
        for _ in range(25):  # reading the memory is dear, and looking for the end is not
            if child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"Failed: {command}")
    shutil.rmtree(library)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6, usage.ru_maxrss / 1e3)


def beside():
    """Indexing, beside an earlier version. Both must have converted the model before."""
    given = os.environ.get("KINOSEEK_FOOTAGE")
    if given:
        folders = {name: Path(name) for name in given.split(os.pathsep)}
    else:
        folders = {"short clips": copies(CLIPS[:100]), "1080p": copies([hd_video(4)] * 3)}
    for name, folder in folders.items():
        earlier = index_cost(os.environ["KINOSEEK_EARLIER"], folder)
        now = index_cost(HERE.parent / "src", folder)
        for field, before, after in zip(Cost._fields, earlier, now, strict=True):
            print(f"{name}, {field.replace('_', ' ')}: {before:.1f} then, {after:.1f} now ({after / before - 1:+.1%})")
        if not given:
            shutil.rmtree(folder)


class FreeTower:
    """A model that costs nothing, with a GPU's batches."""

    precision, batch_size, streams = "none", 64, 1

    def __init__(self, dim):
        self.vectors = np.random.default_rng(0).normal(size=(self.batch_size, dim)).astype(np.float32)
        self.frames = 0

    def __call__(self, batch):
        self.frames += len(batch)
        return self.vectors[: len(batch)]


def free_run(cores, first, folder):
    """Index `folder` on some cores with a free model, after `first` has paid for the start."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    with kinoseek.Library(scratch()) as library:
        tower = FreeTower(library.encoder.spec.dim)
        real_tower = type(library.encoder).tower
        type(library.encoder).tower = lambda self, side, bulk: (
            tower if side == "video" else real_tower(self, side, bulk=bulk)
        )
        library.index(first)
        tower.frames = 0
        started, main_started = time.perf_counter(), time.process_time()
        library.index(folder)
        seconds, main_seconds = time.perf_counter() - started, time.process_time() - main_started
    shutil.rmtree(library.folder)
    return tower.frames / seconds, tower.frames / main_seconds


def scaling():
    """Short clips with a free model. All that the main process does is counted as work that cannot run in parallel."""
    first, folder = copies(CLIPS[-8:]), copies(CLIPS[: int(os.environ.get("KINOSEEK_CLIPS", 200))])
    speeds = {}
    for cores in (1, 2):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            speeds[cores], ceiling = fresh.submit(free_run, cores, first, folder).result()
        print(f"{cores} cores: {speeds[cores]:.0f} frames/s; the main process would allow {ceiling:.0f}")
    print(f"two cores give {speeds[2] / speeds[1]:.2f} times one")
    shutil.rmtree(first)
    shutil.rmtree(folder)


if __name__ == "__main__":
    parts(scaling, beside)
