"""The page's figures, on a 2,000-hour library; searches under load; twenty clients; disk space an hour.

python benchmarks/web.py [typing] [browsing] [project] [prores] [load] [clients] [disk]

KINOSEEK_HOURS sets another size for the library.
"""

import contextlib
import http.client
import json
import os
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

import kinoseek

sys.path.append(str(HERE.parent / "tests" / "support"))
from browsers import chromium
from commands import serving

QUERIES = [row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions.csv")[::10]]
HTTP = urllib3.PoolManager(maxsize=20, retries=False)
HOURS = int(os.environ.get("KINOSEEK_HOURS", 2000))
# `timed(isDone)` gives the milliseconds from the next key or click until the frame is painted in which `isDone` holds.
STOPWATCH = """() => {
  const nextFrame = () => new Promise(requestAnimationFrame);
  let pressed;
  for (const type of ["keydown", "click"]) addEventListener(type, (event) => (pressed = event.timeStamp), true);
  window.timed = async (isDone) => {
    pressed = null;
    while (pressed === null || !isDone()) await nextFrame();
    await new Promise((done) => setTimeout(done));
    return performance.now() - pressed;
  };
  window.resultsAreShown = () =>
    document.querySelector("main").ariaBusy === "false" &&
    [...document.querySelectorAll(".card img")].every((image) => image.complete);
}"""
# Scrolls as a quick wheel does, and gives the milliseconds between frames and the share that showed a blank card.
SCROLLING = """async () => {
  const main = document.querySelector("main");
  const gaps = [];
  let blank = 0;
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < 600; frame++) {
    main.scrollTop += 50;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
    const boxes = [...document.querySelectorAll(".blank")].map((card) => card.getBoundingClientRect());
    blank += boxes.some((box) => box.top < innerHeight && box.bottom > 0);
  }
  return [gaps, blank / 600];
}"""


@contextlib.contextmanager
def page_of(library):
    with serving("--library", library) as address, chromium(scratch()) as browser, browser.tab() as tab:
        tab.address = address
        visit(tab, "/")
        yield tab


def visit(tab, route):
    tab.open(tab.address + route)
    tab.run(STOPWATCH)
    tab.box(".card")
    time.sleep(1)


def milliseconds(tab, action, is_done):
    tab.run(f"() => {{ window.measured = timed(() => {is_done}) }}")
    action()
    taken = tab.run("measured")
    time.sleep(0.15)
    return taken


def typing():
    """From a keystroke to 30 painted thumbnails, beside the text encoder alone."""
    folder = archive(HOURS, stills=True)
    encoding = []
    with kinoseek.Library(folder) as library:
        library.warm_up()
        for query in QUERIES:
            started = time.perf_counter()
            library.encoder.embed_text([query])
            encoding.append(1000 * (time.perf_counter() - started))
    keystrokes = []
    with page_of(folder) as tab:
        for query in QUERIES:
            tab.page.evaluate("text => { document.querySelector('#query').value = text }", query[:-1])
            keystrokes.append(milliseconds(tab, lambda: tab.press(query[-1]), "resultsAreShown()"))
    floor = statistics.median(encoding)
    median = statistics.median(keystrokes)
    print(f"keystroke to painted hits: {median:.0f} ms, {median / floor:.1f}x the text encoder's {floor:.0f} ms")


def browsing():
    """Open the library's largest folder from the tree, and scroll through it."""
    with page_of(archive(HOURS, stills=True)) as tab:
        opening = []
        for _ in range(5):
            visit(tab, "/?q=a+dog")
            opened = "resultsAreShown() && !document.querySelector('#hits .card')"
            tab.click("#folders .row")
            tab.click("#query")
            tab.press("Control+a")
            opening.append(milliseconds(tab, lambda: tab.press("Backspace"), opened))
        [summary] = tab.texts("#summary")
        gaps, blank_share = tab.run(SCROLLING)
        tab.click("#query")
        tab.press("ArrowDown")
        time.sleep(0.5)
        to_end = milliseconds(tab, lambda: tab.press("End"), "resultsAreShown() && !document.querySelector('.blank')")
    print(f"a folder ({summary}) opens in {opening[0]:.0f} ms at first, then {statistics.median(opening[1:]):.0f} ms")
    print(f"scrolling: median {statistics.median(gaps):.0f} ms a frame, longest {max(gaps):.0f} ms")
    print(f"frames with a blank card in view: {blank_share:.0%}; jumping to the last file: {to_end:.0f} ms")


def project():
    """Add, move and remove a select, and open the project, with ten selects and with 1,000."""
    count = "document.querySelector('#project-count').textContent"
    medians = {}
    with page_of(archive(HOURS, stills=True)) as tab:
        api = f"{tab.address}/api"
        files = HTTP.request("GET", f"{api}/files?limit=1000").json()["files"]
        for size in (10, 1000):
            made = HTTP.request("POST", f"{api}/projects", json={"name": f"{size} {time.time()}"}).json()["id"]
            HTTP.request("POST", f"{api}/projects/{made}/selects", json={"selects": files[:size]})
            tab.run(f"[localStorage.setItem('project', {made}), localStorage.setItem('project-shown', true)]")
            visit(tab, "/?q=a+dog")
            taken = {"add": [], "move": [], "remove": []}
            for _ in range(10):
                before = json.dumps(tab.run(count))
                tab.each(".card:first-child", "element.focus()")
                taken["add"].append(milliseconds(tab, lambda: tab.press("s"), f"{count} !== {before}"))
                tab.each(".select:last-child .open", "element.focus()")
                has_moved = "document.activeElement.closest('.select')?.nextSibling"
                taken["move"].append(milliseconds(tab, lambda: tab.press("Alt+ArrowUp"), has_moved))
                taken["remove"].append(milliseconds(tab, lambda: tab.press("Delete"), f"{count} === {before}"))
            started = time.perf_counter()
            HTTP.request("GET", f"{api}/projects/{made}/selects")
            taken["fetch the project"] = [1000 * (time.perf_counter() - started)]
            medians[size] = {action: statistics.median(times) for action, times in taken.items()}
            HTTP.request("DELETE", f"{api}/projects/{made}")
    for action, few in medians[10].items():
        many = medians[1000][action]
        print(f"{action}: {few:.0f} ms with 10 selects, {many:.0f} ms with 1,000 ({many / few:.1f}x)")


def prores():
    """From Enter on a 1080p ProRes file until it plays; then pauses in half a minute, which crosses a join."""
    is_playing = "document.querySelector('#video').played.length && document.querySelector('#screen-image').hidden"
    starting = []
    with page_of(prores_library()) as tab:
        for _ in range(3):
            tab.press("Escape")
            time.sleep(1)
            tab.each(".card", "element.focus()")
            starting.append(milliseconds(tab, lambda: tab.press("Enter"), is_playing))
        print(f"1080p ProRes plays after {starting[0]:.0f} ms at first, then {statistics.median(starting[1:]):.0f} ms")
        tab.run("() => { window.pauses = 0; document.querySelector('#video').onwaiting = () => pauses++ }")
        time.sleep(30)
        pauses, reached = tab.run("[pauses, document.querySelector('#video').currentTime]")
    print(f"{pauses} pauses in 30 s, in which it reached {reached:.1f} s")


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
        file = HTTP.request("GET", f"{address}/api/search?q=a").json()[0]["id"]
        idle, _ = time_searches(address)
        export = {"selects": [{"id": file, "start": 0, "end": 60}] * 1000, "format": "clips"}
        waiting = [send(address, "POST", "/api/exports", json.dumps(export))]
        waiting += [send(address, "POST", "/api/examples", upload.read_bytes()) for _ in range(4)]
        for second in range(50):
            preview = send(address, "GET", f"/api/files/{file}/preview/{second}")
            time.sleep(0.01)
            preview.close()
        loaded, megabytes = time_searches(address)
        assert HTTP.request("GET", f"{address}/api/status").json()["exporting"]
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
    """The milliseconds of each search, and the most megabytes resident meanwhile."""
    taken = []
    megabytes = 0
    for query in QUERIES:
        started = time.perf_counter()
        assert HTTP.request("GET", f"{address}/api/search", fields={"q": query}).status == 200
        taken.append(1000 * (time.perf_counter() - started))
        for _ in range(5):
            megabytes = max(megabytes, resident_megabytes())
            time.sleep(0.03)
    return taken, megabytes


def resident_megabytes():
    """Of the server and its workers. What they share is counted once for each."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


def clients():
    shutil.copytree(archive(100, stills=True), folder := scratch() / "library")
    with serving(DATA / "flickr8k" / "images", "--library", folder) as address:

        def client(number):
            answers = []
            while HTTP.request("GET", f"{address}/api/status").json()["waiting"]:
                started, fields = time.perf_counter(), {"q": QUERIES[(number + len(answers)) % 50], "stills": "true"}
                status = HTTP.request("GET", f"{address}/api/search", fields=fields).status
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
    parts(typing, browsing, project, prores, load, clients, disk)
