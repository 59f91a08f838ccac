"""Every way in, on inputs that nothing was tuned on, each beside its floor.

python benchmarks/interfaces.py [indexing] [tiny] [answering]. ONEDNN_MAX_CPU_ISA=AVX2 imitates most laptops.
"""

import shutil
import statistics
import sys
import time

import inputs
import numpy as np
import urllib3
from common import HERE, KINOSEEK, WORK, ffmpeg, parts, timed
from PIL import Image

import kinoseek

sys.path.append(str(HERE.parent / "tests"))
from commands import serving


def seconds(call, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def model_rate():
    encoder, frames = kinoseek.Library(WORK / "none").encoder, np.zeros((96, 1, 224, 224, 3), np.uint8)
    encoder.run("video", frames[:8])
    return len(frames) / seconds(lambda: encoder.run("video", frames))


def keyframes(folder):
    for video in folder.glob("*.mp4"):
        ffmpeg("-discard", "nokey", "-i", video, "-f", "null", "-")


def drafts(folder):
    for photo in map(Image.open, folder.iterdir()):
        photo.draft("RGB", (448, 448))
        photo.load()


def index(folder, decode, rate):
    """The floor is the model alone on as many frames, plus the least decoding."""
    shutil.rmtree(library := WORK / f"{folder.name}.library", ignore_errors=True)
    run = timed(*KINOSEEK, "index", folder, "--library", library, "--json")
    with kinoseek.Library(library) as opened:
        [(vectors,)] = opened.store.execute("SELECT count(*) FROM stills")
    decoding = seconds(lambda: decode(folder)) if decode else 0
    floor = f"decoding {decoding:.1f} s + {vectors} frames {vectors / rate:.1f} s"
    print(f"index {folder.name}: {run.seconds:.1f} s, {run.megabytes:.0f} MB; floor: {floor}", flush=True)


def indexing():
    print(f"the model alone: {(rate := model_rate()):.1f} frames/s")
    index(inputs.hevc_4k(), keyframes, rate)
    index(inputs.screen_recording(), keyframes, rate)
    index(inputs.large_photos(), drafts, rate)
    index(inputs.long_transcripts(), keyframes, rate)


def tiny():
    index(inputs.tiny_clips(), None, model_rate())


def answering():
    """Run `indexing` and `tiny` first."""
    bare = seconds(lambda: timed(sys.executable, "-c", "import typer.rich_utils"), 5)
    print(f"--help: {seconds(lambda: timed(*KINOSEEK, '--help'), 5):.2f} s; importing Typer and Rich: {bare:.2f} s")
    cases = [(name, {"query": "a man is singing"}) for name in ("tiny_clips", "long_transcripts")]
    cases += [("long_transcripts", {"said": "is singing"}), ("long_transcripts", {"said": "singing", "query": "blue"})]
    for name, asked in cases:
        folder = WORK / f"{name}.library"
        words = [asked["query"]] if "query" in asked else []
        words += ["--said", asked["said"]] if "said" in asked else []
        cold = seconds(lambda: timed(*KINOSEEK, "search", *words, "--library", folder, "--json"), 3)
        with kinoseek.Library(folder) as library:
            warm = seconds(lambda: library.search(**asked), 9)
        with serving("--library", folder) as address:
            fields = {"q": asked.get("query", ""), "said": asked.get("said", "")}
            web = seconds(lambda: urllib3.request("GET", f"{address}/api/search", fields=fields), 9)
        print(f"search {name} {asked}: command {cold:.2f} s, Python {1e3 * warm:.0f} ms, web {1e3 * web:.0f} ms")
    print(
        f"status of 10,000 files: {timed(*KINOSEEK, 'status', '--library', WORK / 'tiny_clips.library').seconds:.2f} s"
    )
    for name, routes in {
        "hevc_4k": ["preview/61", "picture?t=61"],
        "screen_recording": ["stretches?q=a+slide", "preview/9000"],
        "large_photos": ["picture"],
    }.items():
        with serving("--library", WORK / f"{name}.library") as address:
            file = urllib3.request("GET", f"{address}/api/search?q=a").json()[0]["id"]
            for route in routes:
                took = seconds(lambda: urllib3.request("GET", f"{address}/api/files/{file}/{route}", timeout=60))
                print(f"web {name} {route}: {took:.2f} s")
    took = seconds(lambda: ffmpeg("-ss", 61, "-t", 4, "-i", inputs.hevc_4k() / "video.mp4", "-f", "null", "-"))
    print(f"  ffmpeg only decoding that preview: {took:.2f} s")


if __name__ == "__main__":
    parts(indexing, tiny, answering)
