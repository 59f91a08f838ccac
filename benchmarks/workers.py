"""What decoding in worker processes costs and gains. Linux only.

python benchmarks/workers.py [clips] [flooded] [long] [seams] [many] [once] [once_large] [beside]

`once`, `once_large` and `beside` need KINOSEEK_EARLIER, the `src` folder of the version to compare with.
KINOSEEK_FOOTAGE may list folders to index in place of the usual ones, as PATH does.
"""

import contextlib
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import psutil
from common import DATA, HERE, KINOSEEK, ffmpeg, hd_video, parts, scratch

import kinoseek
from kinoseek.core.types import Clip
from kinoseek.pipeline.extractor import ExtractStage, tracks_in
from kinoseek.pipeline.orders import Order
from kinoseek.pipeline.reading import read
from kinoseek.signals import all_signals
from kinoseek.signals.base import IndexRun
from kinoseek.signals.cuts.track import read_cuts
from kinoseek.signals.picture.records import record_type

CLIPS = sorted((DATA / "msrvtt_1ka" / "videos").iterdir())
SOURCES = {"earlier": os.environ.get("KINOSEEK_EARLIER"), "now": HERE.parent / "src"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    tree_pss_megabytes: float
    largest_rss_megabytes: float


def copies(paths):
    """A folder of the files, with bytes appended so that no two are alike even in size."""
    folder = scratch()
    for number, path in enumerate(paths):
        with open(shutil.copyfile(path, folder / f"{number}-{path.name}"), "ab") as file:
            file.write((8 + number).to_bytes(4) + b"free" + bytes(number))
    return folder


def tree_pss(process):
    """The memory of a process and its workers. Pages that they share count once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_full_info().pss
    return total


def index_cost(source, folder, *options):
    library = scratch()
    command = [*KINOSEEK, "index", folder, "--library", library, *options]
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


def given_footage():
    return {name: Path(name) for name in os.environ.get("KINOSEEK_FOOTAGE", "").split(os.pathsep) if name}


def beside():
    """Indexing, beside an earlier version. Both must have converted the model before."""
    given = given_footage()
    for name, folder in (given or {"short clips": copies(CLIPS[:100]), "1080p": copies([hd_video(4)] * 3)}).items():
        earlier, now = (index_cost(source, folder) for source in SOURCES.values())
        for field, before, after in zip(Cost._fields, earlier, now, strict=True):
            print(f"{name}, {field.replace('_', ' ')}: {before:.1f} then, {after:.1f} now ({after / before - 1:+.1%})")
        if not given:
            shutil.rmtree(folder)


def through_a_slow_drive(name, folder):
    """Index beside an earlier version, with every read of the folder's files counted and held to 100 MB/s."""
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"{name}: {size / 1e6:.0f} MB, which the drive gives in {size / 1e8:.1f} s")
    for version, source in SOURCES.items():
        ledger = scratch() / "ledger"
        ledger.write_bytes(bytes(16))
        os.environ.update(SLOW_FOLDER=str(folder), SLOW_LEDGER=str(ledger))
        cost = index_cost(f"{source}{os.pathsep}{HERE / 'slow_drive'}", folder, "--no-coarse-first")
        times_read = np.fromfile(ledger)[1] / size
        print(
            f"  {version}: read {times_read:.2f} times in {cost.seconds:.1f} s; {cost.tree_pss_megabytes:.0f} MB held"
        )
        shutil.rmtree(ledger.parent)


def once():
    for name, folder in (given_footage() or {"1080p": hd_video(4).parent}).items():
        through_a_slow_drive(name, folder)


def once_large():
    """Four minutes at a cinema camera's 100 Mbit/s. The bits are padding, so it is as quick to decode as the 1080p."""
    folder = scratch()
    with av.open(hd_video(4)) as source, av.open(folder / "video.mp4", "w") as padded:
        stream = padded.add_stream_from_template(source.streams.video[0])
        filler = b"\x0c" + b"\xff" * 385_000 + b"\x80"  # a unit of H.264 that decoders pass over
        for packet in source.demux(video=0):
            if packet.size:
                larger = av.Packet(bytes(packet) + len(filler).to_bytes(4) + filler)
                for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
                    setattr(larger, name, getattr(packet, name))
                larger.stream = stream
                padded.mux(larger)
    through_a_slow_drive("1080p at 100 Mbit/s", folder)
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


def use_free_tower(library):
    tower = FreeTower(library.encoder.spec.dim)
    real_tower = type(library.encoder).tower
    type(library.encoder).tower = lambda self, side, bulk: (
        tower if side == "video" else real_tower(self, side, bulk=bulk)
    )
    return tower


class FreeRun(NamedTuple):
    frames: int
    seconds: float
    main_cpu_seconds: float
    workers: int
    tree_pss_megabytes: float


def free_run(cores, first, folder, workers, replays):
    """Index `folder` on some cores with a free model, after `first` has paid for the start."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    os.environ["KINOSEEK_CORES"] = str(workers or cores)
    if replays:
        import replay

        kinoseek.indexing.stage.IndexStage = replay.ReplayStage
    peak = 0

    def watch_memory():
        nonlocal peak
        while True:
            peak = max(peak, tree_pss(psutil.Process()))
            time.sleep(3)

    with kinoseek.Library(scratch()) as library:
        tower = use_free_tower(library)
        library.index(first)
        if workers:
            threading.Thread(target=watch_memory, daemon=True).start()
        tower.frames = 0
        started, main_started = time.perf_counter(), time.process_time()
        library.index(folder)
        seconds, main_seconds = time.perf_counter() - started, time.process_time() - main_started
    shutil.rmtree(library.folder)
    return FreeRun(tower.frames, seconds, main_seconds, len(psutil.Process().children()), peak / 1e6)


def fresh_free_run(cores, folder, workers=None, replayed=()):
    first = copies([CLIPS[-1], *replayed * 4] if replayed else CLIPS[-8:])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        run = fresh.submit(free_run, cores, first, folder, workers, bool(replayed)).result()
    shutil.rmtree(first)
    return run


def scaling(name, folder):
    """With a free model. All that the main process does is counted as work that cannot run in parallel."""
    one, two = (fresh_free_run(cores, folder) for cores in (1, 2))
    for cores, run in enumerate((one, two), 1):
        speed, ceiling = run.frames / run.seconds, run.frames / run.main_cpu_seconds
        print(
            f"{name}, {cores} cores: {speed:.0f} frames/s in {run.seconds:.1f} s; the main process allows {ceiling:.0f}"
        )
    print(f"{name}: two cores give {one.seconds / two.seconds:.2f} times one")


def clips():
    folder = copies(CLIPS[: int(os.environ.get("KINOSEEK_CLIPS", 300))])
    scaling("short clips", folder)
    shutil.rmtree(folder)


def flooded():
    """The main process at the pace of a large machine: its workers repeat what they found in 20 clips."""
    folder = copies(CLIPS[:20] * 60)  # too few vectors for a search index, which is built afterwards on all cores
    run = fresh_free_run(2, folder, replayed=CLIPS[:20])
    speed, ceiling = run.frames / run.seconds, run.frames / run.main_cpu_seconds
    print(f"1,200 replayed clips: {speed:.0f} frames/s; the main process allows {ceiling:.0f}")
    shutil.rmtree(folder)


def long():
    for name, folder in (given_footage() or {"ten minutes of 1080p": hd_video(10).parent}).items():
        scaling(name, folder)


def seams():
    """What reading in sections changes: each video beside itself read whole, in this process and with a free model."""
    with kinoseek.Library(scratch()) as library:
        use_free_tower(library)
        run = IndexRun(library.catalogue, library.encoder, "balanced", None, print)
        needs = [need for signal in all_signals() for need in signal.requirements(run) if need.task is None]
        stage = ExtractStage([need.extractor() for need in needs])
        read(stage, Order(Clip(CLIPS[0])), lambda seconds, share: None)()
        for path in given_footage().values() or [hd_video(4)]:
            cuts = {}
            for name, undivided in (("whole", True), ("in sections", False)):
                started = time.process_time()
                result = read(stage, Order(Clip(path), undivided=undivided, cores=1), lambda seconds, share: None)()
                seconds = time.process_time() - started
                tracks = {track.kind: track.data for track in tracks_in(result.data)}
                cuts[name] = read_cuts(tracks["cuts"]).mean(1)
                frames = len(tracks["picture"]) // record_type(library.encoder.spec.dim).itemsize
                print(
                    f"{path.name}, {name}: {frames} records, {len(cuts[name])} cuts, {seconds:.2f} s of processor time"
                )
            same = sum(np.any(np.abs(cuts["in sections"] - cut) < 0.1) for cut in cuts["whole"])
            print(f"{path.name}: {same} of the cuts are the same")
    shutil.rmtree(library.folder)


def many():
    """Sixteen workers, however few the cores: whether they all start, and the memory that they take."""
    folder = scratch()
    ffmpeg("-stream_loop", 1, "-i", hd_video(10), "-c", "copy", folder / "video.mp4")
    run = fresh_free_run(16, folder, workers=16)
    print(f"twenty minutes of 1080p: {run.workers} workers, {run.tree_pss_megabytes:.0f} MB of memory in all")
    shutil.rmtree(folder)


if __name__ == "__main__":
    parts(clips, flooded, long, seams, many, once, once_large, beside)
