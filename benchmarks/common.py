"""Whole-process timing, and the inputs that several benchmarks use."""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("KINOSEEK_DATA", HERE.parent.parent / "shared" / "data")).resolve()
WORK = Path(tempfile.gettempdir()) / "kinoseek-benchmarks"
DEVICE = os.environ.get("KINOSEEK_DEVICE", "cpu")  # of the baselines too
KINOSEEK = [sys.executable, "-m", "kinoseek"]


@dataclass
class Run:
    """A finished process."""

    seconds: float
    megabytes: float  # at its peak
    output: str
    cpu_seconds: float

    @property
    def rows(self):
        return [json.loads(line) for line in self.output.splitlines()]


def timed(*command, env=None):
    """Run a command as a new process. `env` adds to this one's environment."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=output, env=os.environ | (env or {}))
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"Failed: {command}")
        output.seek(0)
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Run(seconds, megabytes, output.read(), usage.ru_utime + usage.ru_stime)


def seconds_of(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def median_seconds(call, repeats):
    return statistics.median(seconds_of(call) for _ in range(repeats))


def parts(*functions):
    """Run those named on the command line, or all."""
    for function in [function for function in functions if function.__name__ in sys.argv] or functions:
        function()


def scratch():
    WORK.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(dir=WORK))


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def varied_queries():
    """Real captions, and a few short or foreign queries."""
    queries = [row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions.csv")[::10]]
    queries += [row["caption"] for row in read_csv(DATA / "flickr8k" / "captions.csv")[::100]]
    return [*queries, "sunset", "a red door", "the word STOP", "ein Hund im Schnee", "海边的日落"]


def ffmpeg(*args):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, args)], check=True)


def hd_video(minutes):
    """1080p30 H.264 at 8 Mbit/s with a keyframe every 2 s: two minutes of moving footage, repeated."""
    WORK.mkdir(exist_ok=True)
    reel = WORK / "reel.mp4"
    path = WORK / f"hd{minutes}" / "video.mp4"
    if not reel.exists():
        names = ["hd/sam2_*", "hd/big*", "cuts/*.mp4", "msvd/videos/*", "narrated/nasa*"]
        sources = [file for name in names for file in sorted(DATA.glob(name))] * 2
        fit = "scale=1920:1080:flags=fast_bilinear,setsar=1,fps=30"
        graph = "".join(f"[{n}:v:0]{fit}[v{n}];" for n in range(len(sources)))
        graph += "".join(f"[v{n}]" for n in range(len(sources))) + f"concat=n={len(sources)}"
        codec = ["-c:v", "libx264", "-preset", "superfast", "-b:v", "8M", "-g", "60", "-sc_threshold", "0"]
        inputs = [word for source in sources for word in ("-i", source)]
        ffmpeg(*inputs, "-filter_complex", graph, "-an", "-t", 120, *codec, WORK / "draft.mp4")
        (WORK / "draft.mp4").rename(reel)
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        ffmpeg("-stream_loop", -1, "-i", reel, "-t", 60 * minutes, "-c", "copy", path)
    return path
