"""yt-dlp, with all of its requests sent through our `Network`."""

import contextlib
import errno
import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.globals import plugin_dirs
from yt_dlp.networking.common import Request, RequestHandler, Response
from yt_dlp.networking.exceptions import HTTPError, TransportError
from yt_dlp.plugins import load_all_plugins
from yt_dlp.postprocessor.ffmpeg import FFmpegMergerPP
from yt_dlp.utils import YoutubeDLError, remove_terminal_sequences

from kinoseek.core.errors import KinoseekError
from kinoseek.data.collect.items import Failed, Missed
from kinoseek.data.collect.network import Network, status_failure
from kinoseek.data.collect.settings import Settings

log = logging.getLogger(__name__)

# For HLS, RTMP and live streams yt-dlp may start a program that fetches by itself, past the address guard.
_OWN_PROTOCOLS = "[protocol~='^(https?|http_dash_segments)$']"
# ffmpeg joins picture and sound. A download that is really a playlist must not make it open anything else.
_PLAIN_INPUT = ["-format_whitelist", "mov,matroska,mpegts,ogg,flv,mp3,aac", "-protocol_whitelist", "file"]


def load_plugins(folder: str | None) -> None:
    """Only those named: left alone, yt-dlp would run any that it finds in the user's folders."""
    if folder and not Path(folder).expanduser().is_dir():
        raise KinoseekError(f"{folder} is not a folder of yt-dlp plugins.")
    usual, plugin_dirs.value = plugin_dirs.value, [str(Path(folder).expanduser())] if folder else []
    try:
        load_all_plugins()
    finally:
        plugin_dirs.value = usual


class _Quiet:
    """Errors are raised as well as logged, and end up in the list of failures."""

    debug = warning = error = staticmethod(log.debug)


class Downloader(YoutubeDL):  # type: ignore[misc]
    """For one thread. As a library, yt-dlp reads no configuration file, .netrc or browser cookies."""

    def __init__(self, settings: Settings, network: Network, cache: Path) -> None:
        self._network = network
        self._last_miss: Missed | None = None
        self.can_join = FFmpegMergerPP().available
        super().__init__(
            {
                "logger": _Quiet(),
                "noprogress": True,
                "proxy": "",  # not the environment's
                "cachedir": str(cache),
                "format": "/".join(["bv*{0}+ba{0}"] * self.can_join + ["b{0}", "bv*{0}"]).format(_OWN_PROTOCOLS),
                "format_sort": [f"res:{settings.height}", "vcodec:h264"],
                "check_formats": False,
                "postprocessor_args": {"merger+ffmpeg_i": _PLAIN_INPUT},
                "fixup": "never",
                "outtmpl": "video.%(ext)s",
                "updatetime": False,
                "noplaylist": True,
                "extract_flat": "in_playlist",
                "playlistend": settings.top,
                "writesubtitles": True,
                "writeautomaticsub": True,
                "subtitleslangs": [f"{settings.subtitles}(-.*)?"],
                "subtitlesformat": "vtt/srt/ass",
                "retries": 0,  # `Network` retries, and heeds Retry-After
                "extractor_retries": 0,
                "fragment_retries": 0,
                "skip_unavailable_fragments": False,
                "progress_hooks": [lambda state: self._noting(settings.check_size, state.get("downloaded_bytes") or 0)],
            }
        )
        if settings.cookies:  # not yt-dlp's own option, which would also rewrite the file
            try:
                self.cookiejar.load(str(Path(settings.cookies).expanduser()))
            except (OSError, ValueError) as error:
                raise KinoseekError(f"{settings.cookies} cannot be read as cookies.txt: {error}") from error

    def build_request_director(self, handlers: Any, preferences: Any = None) -> Any:
        director = super().build_request_director([_GuardedRH])
        director.handlers[_GuardedRH.RH_KEY].downloader = self
        return director

    @contextlib.contextmanager
    def plain_errors(self) -> Iterator[None]:
        """yt-dlp rewraps errors in many ways, so the network's last one is remembered instead."""
        self._last_miss = None
        try:
            yield
        except YoutubeDLError as error:
            message = remove_terminal_sequences(str(error)).removeprefix("ERROR: ").strip()
            if (full := os.strerror(errno.ENOSPC)) in message:  # every other item would fail too
                raise OSError(errno.ENOSPC, full) from error
            raise self._last_miss or Failed(f"yt-dlp: {message}") from error

    def exchange(self, request: Request, headers: dict[str, str], cookies: Any) -> Response:
        reply = self._noting(self._network.open, request.url, request.method, headers, request.data, cookies)
        self._last_miss = None if reply.status < 300 else status_failure(reply.status)
        body = io.BufferedReader(reply)
        response = Response(body, reply.url, reply.headers, reply.status)
        response.read = lambda size=None: self._noting(body.read, size)
        if self._last_miss:
            raise HTTPError(response)
        return response

    def _noting(self, call: Any, *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except Missed as missed:
            self._last_miss = missed
            raise TransportError(str(missed)) from missed


class _GuardedRH(RequestHandler):  # type: ignore[misc]
    _SUPPORTED_URL_SCHEMES = None  # `Network` refuses the others, with a clearer reason
    _SUPPORTED_PROXY_SCHEMES = None
    _SUPPORTED_FEATURES = None
    downloader: Downloader

    def _check_extensions(self, extensions: dict[str, Any]) -> None:
        extensions.clear()  # all are hints that a request can go without

    def _send(self, request: Request) -> Response:
        headers = {"Accept-Encoding": "gzip", **self._merge_headers(request.headers)}
        return self.downloader.exchange(request, headers, self._get_cookiejar(request))
