"""From a keystroke to thumbnails on a 100-hour library; twenty clients during indexing; disk space an hour.

python benchmarks/web.py [typing] [load] [clients] [disk]
"""

import http.client
import json
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import urllib3
from archive import archive
from common import DATA, HERE, KINOSEEK, WORK, ffmpeg, hd_video, parts, read_csv, scratch, timed
from PIL import Image
from playwright.sync_api import sync_playwright

import kinoseek

sys.path.append(str(HERE.parent / "tests" / "support"))
from commands import serving

QUERIES = [row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions.csv")[::10]]
# From the key's event until every new thumbnail has loaded, and until the frame that shows them is painted.
STOPWATCH = """() => {
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  window.shown = () => new Promise((done) => new MutationObserver(async (_, observer) => {
    observer.disconnect();
    const loading = [...document.querySelectorAll("#grid img")].filter((image) => !image.complete);
    await Promise.all(loading.map((image) => new Promise((loaded) => (image.onload = loaded))));
    const loaded = performance.now() - pressed;
    requestAnimationFrame(() => setTimeout(() => done([loaded, performance.now() - pressed])));
  }).observe(document.querySelector("#grid"), { childList: true }));
}"""


def typing():
    folder, encoding, keystrokes = archive(100, stills=True), [], []
    with kinoseek.Library(folder) as library:
        library.warm_up()
        for query in QUERIES:
            started = time.perf_counter()
            library.encoder.embed_text([query])
            encoding.append(1000 * (time.perf_counter() - started))
    with serving("--library", folder) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        page.evaluate(STOPWATCH)
        for query in QUERIES:
            page.evaluate(
                "text => { document.querySelector('[name=q]').value = text; window.next = shown() }", query[:-1]
            )
            page.keyboard.press(query[-1])
            keystrokes.append(page.evaluate("next"))
            time.sleep(0.15)
    floor = statistics.median(encoding)
    print(f"the text encoder: {floor:.0f} ms")
    for name, times in zip(("loaded", "painted"), zip(*keystrokes, strict=True), strict=True):
        print(f"keystroke to 30 thumbnails {name}: {(ms := statistics.median(times)):.0f} ms ({ms / floor:.1f}x)")


def prores_library():
    """A library of one minute of 1080p ProRes 422 with sound: three seconds of real footage, repeated."""
    folder = WORK / "prores"
    if not (folder / "take.mov").exists():
        folder.mkdir(parents=True, exist_ok=True)
        inputs = ["-i", next((DATA / "hd").glob("big*")), "-f", "lavfi", "-i", "sine=r=48000", "-map", "0:v", "-map", 1]
        codecs = ["-c:v", "prores", "-profile:v", 2, "-c:a", "pcm_s16le"]
        ffmpeg(*inputs, "-t", 3, "-s", "1920x1080", "-r", 25, *codecs, WORK / "short.mov")
        ffmpeg("-stream_loop", 19, "-i", WORK / "short.mov", "-c", "copy", folder / "take.mov")
    kinoseek.index(folder / "take.mov", library=folder / "library")
    return folder / "library"


def load():
    """Searches on an idle server, then beside 50 abandoned previews, four huge uploads and an export."""
    library = prores_library()
    upload = scratch() / "huge.png"
    Image.new("RGBA", (8000, 8000), (200, 30, 30, 128)).save(upload, compress_level=1)
    with serving("--library", library) as address:
        file = urllib3.request("GET", f"{address}/api/search?q=a").json()[0]["id"]
        idle, _ = time_searches(address)
        export = {"selects": [{"id": file, "start": 0, "end": 60}] * 1000, "format": "clips"}
        waiting = [send(address, "POST", "/api/exports", json.dumps(export))]
        waiting += [send(address, "POST", "/api/examples", upload.read_bytes()) for _ in range(4)]
        for second in range(50):
            preview = send(address, "GET", f"/api/files/{file}/preview/{second}")
            time.sleep(0.01)
            preview.close()
        loaded, megabytes = time_searches(address)
        assert urllib3.request("GET", f"{address}/api/status").json()["exporting"]
        assert [client.getresponse().status for client in waiting[1:]] == [200] * 4
    for name, measure in (("median", statistics.median), ("slowest", max)):
        before, after = measure(idle), measure(loaded)
        print(f"{name} search: {before:.0f} ms idle, {after:.0f} ms under load ({after / before:.1f}x)")
    print(f"most memory of the server and its workers together: {megabytes:.0f} MB")


def send(address, method, path, body=None):
    """A request whose answer is not waited for."""
    client = http.client.HTTPConnection(address.removeprefix("http://"))
    client.request(method, path, body, {"Content-Type": "application/json"})
    return client


def time_searches(address):
    """The milliseconds of each of 100 searches, and the most megabytes resident meanwhile."""
    milliseconds, megabytes = [], 0
    for query in QUERIES:
        started = time.perf_counter()
        assert urllib3.request("GET", f"{address}/api/search", fields={"q": query}).status == 200
        milliseconds.append(1000 * (time.perf_counter() - started))
        for _ in range(5):
            processes = psutil.Process().children(recursive=True)
            megabytes = max(megabytes, sum(process.memory_info().rss for process in processes) / 1e6)
            time.sleep(0.03)
    return milliseconds, megabytes


def clients():
    shutil.copytree(archive(100, stills=True), folder := scratch() / "library")
    pool = urllib3.PoolManager(maxsize=20, retries=False)
    with serving(DATA / "flickr8k" / "images", "--library", folder) as address:

        def client(number):
            answers = []
            while pool.request("GET", f"{address}/api/status").json()["waiting"]:
                started, fields = time.perf_counter(), {"q": QUERIES[(number + len(answers)) % 50], "stills": "true"}
                status = pool.request("GET", f"{address}/api/search", fields=fields).status
                answers.append((status, time.perf_counter() - started))
            return answers

        with ThreadPoolExecutor(20) as threads:
            statuses, seconds = zip(*(answer for own in threads.map(client, range(20)) for answer in own), strict=True)
    errors = sum(status != 200 for status in statuses)
    print(f"20 clients during indexing: {errors} errors in {len(statuses)}, median {statistics.median(seconds):.2f} s")
    shutil.rmtree(folder)


def disk():
    for sources in (DATA / "msrvtt_1ka" / "videos", hd_video(10)):
        timed(*KINOSEEK, "index", sources, "--library", folder := scratch())
        report(sources.name, folder)
    report("the 100-hour library, with its search index", archive(100, stills=True))


def report(name, folder):
    hours = sum(file.duration for file in kinoseek.status(library=folder)) / 3600
    print(f"{name}: {sum(file.stat().st_size for file in folder.rglob('*')) / 1e6 / hours:.1f} MB an hour")


if __name__ == "__main__":
    parts(typing, load, clients, disk)
