"""From a keystroke to thumbnails on a 100-hour library; twenty clients during indexing; disk space an hour.

python benchmarks/web.py [typing] [clients] [disk]
"""

import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import urllib3
from archive import archive
from common import DATA, HERE, KINOSEEK, hd_video, parts, read_csv, scratch, timed
from playwright.sync_api import sync_playwright

import kinoseek

sys.path.append(str(HERE.parent / "tests"))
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
    parts(typing, clients, disk)
