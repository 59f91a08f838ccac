"""Every way in, on inputs that nothing was tuned on, each beside its floor.

python benchmarks/interfaces.py [indexing] [tiny] [answering]. ONEDNN_MAX_CPU_ISA=AVX2 imitates most laptops.
"""

import shutil
import sys

import inputs
import numpy as np
import urllib3
from common import HERE, KINOSEEK, WORK, ffmpeg, median_seconds, parts, seconds_of, timed
from PIL import Image

import kinoseek
from kinoseek.signals.picture.browsing import records_of

sys.path.append(str(HERE.parent / "tests" / "support"))
from commands import serving

SEARCHES = [
    ("tiny_clips", {"query": "a man is singing"}),
    ("long_transcripts", {"query": "a man is singing"}),
    ("long_transcripts", {"said": "is singing"}),
    ("long_transcripts", {"said": "singing", "query": "blue"}),
]
ROUTES = {
    "hevc_4k": ["preview/61", "picture?t=61"],
    "screen_recording": ["stretches?q=a+slide", "preview/9000"],
    "large_photos": ["picture"],
}


def library_of(name):
    return WORK / f"{name}.library"


def model_rate():
    """In frames a second."""
    encoder = kinoseek.Library(WORK / "none").encoder
    frames = np.zeros((96, 1, 224, 224, 3), np.uint8)
    encoder.run("video", frames[:8])
    return len(frames) / seconds_of(encoder.run, "video", frames)


def keyframes(folder):
    for video in folder.glob("*.mp4"):
        ffmpeg("-discard", "nokey", "-i", video, "-f", "null", "-")


def drafts(folder):
    for photo in map(Image.open, folder.iterdir()):
        photo.draft("RGB", (448, 448))
        photo.load()


def index(folder, decode, rate):
    """The floor is the model alone on as many frames, plus the least decoding."""
    library = library_of(folder.name)
    shutil.rmtree(library, ignore_errors=True)
    run = timed(*KINOSEEK, "index", folder, "--library", library, "--json")
    with kinoseek.Library(library) as opened:
        assets = opened.catalogue.assets.ids().tolist()
        vectors = sum(len(records_of(opened.catalogue, opened.encoder, asset)) for asset in assets)
    decoding = seconds_of(decode, folder) if decode else 0
    floor = f"decoding {decoding:.1f} s + {vectors} frames {vectors / rate:.1f} s"
    print(f"index {folder.name}: {run.seconds:.1f} s, {run.megabytes:.0f} MB; floor: {floor}", flush=True)


def indexing():
    rate = model_rate()
    print(f"the model alone: {rate:.1f} frames/s")
    index(inputs.hevc_4k(), keyframes, rate)
    index(inputs.screen_recording(), keyframes, rate)
    index(inputs.large_photos(), drafts, rate)
    index(inputs.long_transcripts(), keyframes, rate)


def tiny():
    index(inputs.tiny_clips(), None, model_rate())


def get(url, **fields):
    """An error is no answer to time."""
    response = urllib3.request("GET", url, fields=fields, timeout=60)
    assert response.status == 200, (url, response.data)
    return response


def search_every_way(name, asked):
    folder = library_of(name)
    words = [asked["query"]] if "query" in asked else []
    words += ["--said", asked["said"]] if "said" in asked else []
    cold = median_seconds(lambda: timed(*KINOSEEK, "search", *words, "--library", folder, "--json"), 3)
    with kinoseek.Library(folder) as library:
        warm = median_seconds(lambda: library.search(**asked), 9)
    with serving("--library", folder) as address:
        fields = {"q": asked.get("query", ""), "said": asked.get("said", "")}
        web = median_seconds(lambda: get(f"{address}/api/search", **fields), 9)
    print(f"search {name} {asked}: command {cold:.2f} s, Python {1e3 * warm:.0f} ms, web {1e3 * web:.0f} ms")


def ask_of_one_file(name, routes):
    with serving("--library", library_of(name)) as address:
        file = get(f"{address}/api/search", q="a picture").json()[0]["id"]
        for route in routes:
            print(f"web {name} {route}: {seconds_of(get, f'{address}/api/files/{file}/{route}'):.2f} s")


def answering():
    """Run `indexing` and `tiny` first."""
    bare = median_seconds(lambda: timed(sys.executable, "-c", "import typer.rich_utils"), 5)
    helping = median_seconds(lambda: timed(*KINOSEEK, "--help"), 5)
    print(f"--help: {helping:.2f} s; importing Typer and Rich: {bare:.2f} s")
    for name, asked in SEARCHES:
        search_every_way(name, asked)
    status = timed(*KINOSEEK, "status", "--library", library_of("tiny_clips"))
    print(f"status of 10,000 files: {status.seconds:.2f} s")
    for name, routes in ROUTES.items():
        ask_of_one_file(name, routes)
    decoding = seconds_of(ffmpeg, "-ss", 61, "-t", 4, "-i", inputs.hevc_4k() / "video.mp4", "-f", "null", "-")
    print(f"  ffmpeg only decoding the 4K preview: {decoding:.2f} s")


if __name__ == "__main__":
    parts(indexing, tiny, answering)
