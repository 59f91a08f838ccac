"""A stand-in for an OpenAI-compatible server, on loopback. It names the test photos that it is shown."""

import base64
import contextlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from fake import NAMES
from footage import photo
from PIL import Image


class ChatServer(ThreadingHTTPServer):
    """`requests` are the bodies that it got. `reply`, if set, is said instead. It answers only while `is_open`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.reply = None
        self.is_open = threading.Event()
        self.is_open.set()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.is_open.wait()
        reply = " then ".join(dict.fromkeys(shown_in(request))) if self.server.reply is None else self.server.reply
        body = json.dumps({"choices": [{"message": {"content": reply}, "finish_reason": "stop"}]}).encode()
        with contextlib.suppress(OSError):  # the client may have gone
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def shown_in(request):
    """The subject of each picture of the last message."""
    urls = [part["image_url"]["url"] for part in _parts(request["messages"][-1]) if part["type"] == "image_url"]
    return [_subject(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))) for url in urls]


def text_of(message):
    return "".join(part["text"] for part in _parts(message) if part["type"] == "text")


def _parts(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _subject(image):
    def small(picture):
        return np.asarray(picture.convert("RGB").resize((12, 12), Image.Resampling.BOX), float)

    return NAMES[min(NAMES, key=lambda name: np.abs(small(image) - small(Image.fromarray(photo(name)))).mean())]


@contextlib.contextmanager
def chat_server():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.is_open.set()
            server.shutdown()
