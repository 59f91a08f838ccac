"""A web server on loopback that answers as told, and notes what it was asked."""

import contextlib
import http.server
import io
import json
import socket
import threading
import time
from dataclasses import dataclass, field

import pytest
from PIL import Image

import kinoseek

QUICK = {"gap_seconds": 0, "backoff_seconds": 0, "retries": 1, "workers": 4}


@dataclass
class Page:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)  # a Content-Length of None is left out
    seconds: float = 0.0
    hold: threading.Event | None = None  # half of the body waits for it


def redirect(url, **headers):
    return Page(status=302, headers={"Location": url, **headers})


def jpeg(shade=0):
    Image.effect_mandelbrot((96, 64), (-2, -1, 1, 1), 20 + shade).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        with site.lock:
            site.asked.append(self.path)
            site.times.append(time.monotonic())
            site.headers_of[self.path] = self.headers
            page = site.pages.get(self.path, Page(status=404))
            if isinstance(page, list):  # answered in turn; the last one stays
                page = page.pop(0) if len(page) > 1 else page[0]
            site.busy += 1
            site.most_busy = max(site.most_busy, site.busy)
        page = page if isinstance(page, Page) else Page(page if isinstance(page, bytes) else json.dumps(page).encode())
        time.sleep(page.seconds)
        with site.lock:
            site.busy -= 1
        with contextlib.suppress(ConnectionError):
            self.send_response(page.status)
            for name, value in ({"Content-Length": len(page.body)} | page.headers).items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(page.body[: len(page.body) // 2])
            if page.hold:
                page.hold.wait(30)
            self.wfile.write(page.body[len(page.body) // 2 :])

    def log_message(self, *arguments):
        pass


class Site(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, address):
        super().__init__((address, 0), _Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.pages, self.asked, self.times, self.headers_of = {}, [], [], {}
        self.lock, self.busy, self.most_busy, self.connections = threading.Lock(), 0, 0, 0

    def verify_request(self, request, client_address):
        self.connections += 1
        return True


@contextlib.contextmanager
def serving(address):
    try:
        started = Site(address)
    except OSError:
        pytest.skip(f"{address} is not a loopback address here")
    with started:
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        try:
            yield started
        finally:
            started.shutdown()


@pytest.fixture
def site(monkeypatch):
    """While it runs, no other name can be looked up."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        if host not in ("127.0.0.1", "127.0.0.2", "localhost"):
            raise socket.gaierror(socket.EAI_NONAME, "not a test server")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    with serving("127.0.0.1") as started:
        yield started


@pytest.fixture
def other_site():
    """At an address that `collect` below does not allow."""
    with serving("127.0.0.2") as started:
        yield started


def collect(source, settings=None, **options):
    options = {"out": source.parent / "raw", "allow": ["127.0.0.1"]} | options
    return kinoseek.collect(source, settings=QUICK | (settings or {}), **options)


def written(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def media_in(out):
    return sorted(path for path in out.glob("media/*/*") if path.suffix not in (".json", ".vtt"))


def facts_of(path):
    return json.loads(path.with_suffix(".info.json").read_text())


def listed(out, name="failures"):
    return [json.loads(line) for line in (out / f"{name}.jsonl").read_text().splitlines()]
