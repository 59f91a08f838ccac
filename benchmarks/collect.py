"""`collect` beside a sequential urllib loop and the yt-dlp command, against servers on loopback that answer late.

    python benchmarks/collect.py [urls] [videos] [rows] [--small]

The baselines do one thing at a time and check nothing, so this measures how well waiting is overlapped, not
bandwidth. `collect` runs with its default politeness. Needs Linux, where all of 127.0.0.0/8 is loopback.
"""

import contextlib
import http.server
import io
import sys
import threading
import time

from common import KINOSEEK, ffmpeg, parts, scratch, timed
from PIL import Image

LATENCY = 0.1
HOSTS = 16
SHRINK = 20 if "--small" in sys.argv else 1
URLLIB_LOOP = """
import pathlib, sys, urllib.request
for number, line in enumerate(open(sys.argv[1])):
    with urllib.request.urlopen(line.split("\\t")[0]) as reply:
        pathlib.Path(sys.argv[2], f"{number}.jpg").write_bytes(reply.read())
"""


@contextlib.contextmanager
def serving(hosts, answer):
    """Gives each host's URL. `answer` maps a path to a content type and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self):
            with contextlib.suppress(ConnectionError):
                super().handle()

        def do_GET(self):
            time.sleep(LATENCY)
            kind, body = answer(self.path)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with contextlib.ExitStack() as stack:
        servers = [http.server.ThreadingHTTPServer((f"127.0.0.{n + 1}", 0), Handler) for n in range(hosts)]
        for server in map(stack.enter_context, servers):
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
        yield ["http://{}:{}".format(*server.server_address) for server in servers]


def collect(source, *options):
    return timed(*KINOSEEK, "collect", source, "--out", scratch(), "--allow", "127.0.0.0/8", "--json", *options)


def show(name, count, run):
    print(f"{name:48}{run.seconds:7.1f} s{count / run.seconds:10.1f} a second{run.megabytes:7.0f} MB")


def urls():
    photo = io.BytesIO()
    Image.effect_noise((500, 375), 20).convert("RGB").save(photo, "JPEG")
    count = 800 // SHRINK
    table = scratch() / "cc12m.tsv"
    print(f"{count} photos of {photo.tell() // 1000} kB, {LATENCY} s latency")
    with serving(HOSTS, lambda path: ("image/jpeg", photo.getvalue())) as sites:
        for hosts in (1, HOSTS):
            table.write_text("".join(f"{sites[n % hosts]}/{n}.jpg\ta photo\n" for n in range(count)))
            run = collect(table)
            assert run.rows[0]["downloaded"] == count, run.output
            show(f"collect, {hosts} host(s)", count, run)
        show("urllib loop", count, timed(sys.executable, "-c", URLLIB_LOOP, table, scratch()))


def videos():
    count = 60 // SHRINK
    folder = scratch()
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=640x360:d=12", "-preset", "ultrafast", folder / "clip.mp4")
    clip = (folder / "clip.mp4").read_bytes()
    print(f"{count} pages on one host, each with subtitles and a video of {len(clip) // 1000} kB, {LATENCY} s latency")

    def answer(path):
        page = f"<title>A video</title><video src='{path}.mp4'><track src='{path}.vtt' srclang='en'></video>"
        files = {"mp4": ("video/mp4", clip), "vtt": ("text/vtt", b"WEBVTT\n\n00:00.000 --> 00:01.000\nhello\n")}
        return files.get(path.rpartition(".")[2], ("text/html", page.encode()))

    with serving(1, answer) as [site]:
        (folder / "ids.txt").write_text("".join(f"v{n}\n" for n in range(count)))
        (folder / "urls.txt").write_text("".join(f"{site}/v{n}\n" for n in range(count)))
        for gap in (0.5, 0):
            settings = ["--set", f"video_url={site}/{{id}}", "--set", f"gap_seconds={gap}"]
            run = collect(folder / "ids.txt", "--layout", "internvid", *settings)
            assert run.rows[0]["downloaded"] == count, run.output
            show(f"collect, {gap} s between requests", count, run)
        options = "--ignore-config --no-plugin-dirs --no-cache-dir -q --no-warnings --write-subs --write-info-json"
        out = scratch()
        files = ["--proxy", "", "-a", folder / "urls.txt", "-P", out]
        run = timed(sys.executable, "-m", "yt_dlp", *options.split(), *files)
        assert len(list(out.glob("*.mp4"))) == count
        show("yt-dlp command, no time between requests", count, run)


def rows():
    """What a large table costs before the first request."""
    count = 1_000_000 // SHRINK**2
    table = scratch() / "cc12m.tsv"
    with open(table, "w") as file:
        file.writelines(f"http://127.0.0.1/photos/{n}.jpg\tthe caption of photo number {n}\n" for n in range(count))
    show(f"collect --dry-run, {count} rows", count, collect(table, "--dry-run"))


if __name__ == "__main__":
    parts(urls, videos, rows)
