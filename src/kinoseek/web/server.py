"""The `serve` command."""

import asyncio
import contextlib
import logging
import os
import re
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from importlib import metadata
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.requests import ClientDisconnect

from kinoseek.api.library import Library
from kinoseek.core.errors import KinoseekError, LibraryError, MediaError, ModelError, UsageError
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.dialogue.respondent import Respondent
from kinoseek.library.work.errors import NotFoundError
from kinoseek.pipeline.engine import LocalEngine
from kinoseek.web.drives import UnreadableError
from kinoseek.web.folder_queue import FolderScan
from kinoseek.web.guard import Guard, is_loopback
from kinoseek.web.pool import ServerStoppingError
from kinoseek.web.responses import AsciiJSON, PageFiles
from kinoseek.web.routes import browsing, exports, files, logs, projects, questions, search, upkeep
from kinoseek.web.state import State

log = logging.getLogger(__name__)

DEFAULT_PORT = 8765
_TOKEN = re.compile(r"[\w.~-]{16,}", re.ASCII)
_STATUSES = {
    UsageError: 400,
    FileNotFoundError: 404,
    NotFoundError: 404,
    MediaError: 415,
    LibraryError: 503,
    ModelError: 503,
    ServerStoppingError: 503,
    UnreadableError: 503,
}


def serve(
    paths: Paths = (),
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    token: str | None = None,
    open: bool = True,
    cpu: float | None = None,
    library: PathLike | None = None,
    model: PathLike | None = None,
    ask_model: PathLike | None = None,
    endpoint: str | None = None,
) -> None:
    """Serve the page and its API until interrupted, indexing `paths` meanwhile.

    Any `host` but loopback needs a `token`, or KINOSEEK_TOKEN. `port` defaults to 8765 or, if that is taken, any.
    `ask_model` and `endpoint` say what answers questions, as `model` and `endpoint` do for `ask`.
    """
    token = token or os.environ.get("KINOSEEK_TOKEN") or None
    if (token and not _TOKEN.fullmatch(token)) or not (token or is_loopback(host)):
        raise UsageError(
            f"Listening on {host} needs a token of 16 or more letters and digits. Set KINOSEEK_TOKEN to, for instance, "
            "the output of `python -c 'import secrets; print(secrets.token_hex())'`."
        )
    LocalEngine(cpu)  # refuses a senseless limit now, not when a folder is added
    respondent = Respondent.named(ask_model, endpoint)
    for path in as_paths(paths):
        if not path.exists():
            raise KinoseekError(f"{path} is not a file or folder. If it is on a drive, plug that in.")
    with _listening(host, port) as listener, Library(library, model=model) as opened:
        opened.warm_up()
        with contextlib.closing(State(opened, cpu, respondent)) as state:
            for path in as_paths(paths):
                state.folders.add(FolderScan(str(path.absolute())))
            address = _address(host, listener.getsockname()[1])
            log.info(
                "Serving %s at %s (Ctrl-C stops it)", opened.folder, f"{address}?token=TOKEN" if token else address
            )
            if open:
                page = f"{address}?token={token}" if token else address
                threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()  # some browsers block
            config = uvicorn.Config(
                make_app(state, token),
                log_level="warning",  # an access log would keep every query
                ws="none",
                timeout_graceful_shutdown=2,
                h11_max_incomplete_event_size=1 << 19,  # the longest query, percent-encoded
            )
            _Uvicorn(config, state).run([listener])


class _Uvicorn(uvicorn.Server):
    """Stops the heavy work first, so that the requests that wait for it are answered instead of waited for."""

    def __init__(self, config: uvicorn.Config, state: State) -> None:
        super().__init__(config)
        self._state = state

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._state.stop_work()
        await super().shutdown(sockets)


def make_app(state: State, token: str | None) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(state.folders.work()), asyncio.create_task(state.warm_up())]
        yield
        for task in tasks:
            task.cancel()
        state.close()  # here, as after SIGTERM the server ends the process itself

    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(
        title="kinoseek", version=metadata.version("kinoseek"), docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.state.kinoseek = state
    for routes in (search, questions, browsing, files, projects, logs, exports, upkeep):
        app.include_router(routes.router)
    app.mount("/", PageFiles(directory=Path(__file__).with_name("page"), html=True))
    for kind in (KinoseekError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _explained)
    app.add_exception_handler(ClientDisconnect, _unheard)
    app.add_middleware(Guard, token=token)
    return app


def _explained(request: Request, error: Exception) -> AsciiJSON:
    if isinstance(error, RequestValidationError):
        causes = [f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()]
        return AsciiJSON({"detail": "; ".join(causes)}, 422)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)
    return AsciiJSON({"detail": str(error)}, status)


def _unheard(request: Request, error: Exception) -> Response:
    return Response(status_code=499)


def _address(host: str, port: int) -> str:
    """Where a browser on this machine finds the server."""
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"


def _listening(host: str, port: int | None) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listening(host, 0)
        raise KinoseekError(f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}.") from error
    # Connections inherit this; without it, each answer's last packet waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
