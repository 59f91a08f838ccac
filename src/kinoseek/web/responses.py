"""Ways to answer that Starlette lacks."""

import asyncio
import contextlib
import dataclasses
import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from kinoseek.core.errors import KinoseekError
from kinoseek.web.drives import FileReader, FileVersion, UnreadableError

Answer = TypeVar("Answer")

_PAGE_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_BLOCK_BYTES = 1 << 20
_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


class AsciiJSON(JSONResponse):
    """JSON whose escapes let a file name that is not valid text through."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=_plain, allow_nan=False, separators=(",", ":")).encode()


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return vars(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)


class PageFiles(StaticFiles):
    """The page, with types of our own: the system's table may call a script plain text, which browsers will not run."""

    def file_response(
        self, full_path: str | os.PathLike[str], stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        response = super().file_response(full_path, stat_result, scope, status_code)
        suffix = Path(full_path).suffix
        response.headers["Content-Type"] = _PAGE_TYPES.get(suffix, "application/octet-stream")
        # An upgrade must not mix old modules with new. The icon is asked for at each change of the address.
        response.headers["Cache-Control"] = "max-age=86400" if suffix == ".svg" else "no-cache"
        return response


async def while_connected(request: Request, work: Awaitable[Answer]) -> Answer:
    """The work's result. It is cancelled if the client goes away first. The request's body must have been read."""
    working = asyncio.ensure_future(work)
    watching = asyncio.create_task(_disconnection(request))
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        watching.cancel()
        working.cancel()


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def users_file(request: Request, drives: FileReader, path: Path, version: FileVersion, mime: str) -> Response:
    """A file, or the one range of it that was asked for. Starlette's own would wait for ever on a hung share."""
    headers = {"Accept-Ranges": "bytes", "ETag": f'"{version.tag}"'}
    is_same_file = request.headers.get("if-range", headers["ETag"]) == headers["ETag"]
    asked = _byte_range(request.headers.get("range", ""), version.size) if is_same_file else None
    span = asked or range(version.size)
    headers["Content-Length"] = str(len(span))
    if asked:
        headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{version.size}"

    async def blocks() -> AsyncIterator[bytes]:
        for offset in span[::_BLOCK_BYTES]:
            size = min(_BLOCK_BYTES, span.stop - offset)
            block = await drives.read(path, offset, size)
            if len(block) < size:
                raise UnreadableError(f"{path} has become shorter.")
            yield block

    return BreakableStream(blocks(), 206 if asked else 200, headers, mime)


class BreakableStream(StreamingResponse):
    """A stream that is broken off if its source fails after the status was sent, as nothing else tells the client."""

    on_end: Callable[[], object] | None = None  # called however it ends

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self.on_end:
                self.on_end()

    async def stream_response(self, send: Send) -> None:
        with contextlib.suppress(KinoseekError, FileNotFoundError):
            await super().stream_response(send)


def _byte_range(header: str, size: int) -> range | None:
    """None for anything but one range, which a server is free to ignore (RFC 9110, section 14.2)."""
    found = _RANGE.fullmatch(header.strip())
    if not found or not any(found.groups()):
        return None
    first, last = found.groups()
    if first:
        span = range(int(first), min(size, int(last) + 1) if last else size)
    else:
        span = range(max(0, size - int(last)), size)
    if not span:
        raise HTTPException(416, "That range lies outside the file.", {"Content-Range": f"bytes */{size}"})
    return span
