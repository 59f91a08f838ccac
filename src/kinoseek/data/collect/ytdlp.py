"""yt-dlp, with all of its requests sent through our `GuardedNetwork`."""

import contextlib
import errno
import io
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import urllib3
from yt_dlp import YoutubeDL
from yt_dlp.globals import plugin_dirs
from yt_dlp.networking.common import Request, RequestDirector, RequestHandler, Response
from yt_dlp.networking.exceptions import HTTPError, TransportError
from yt_dlp.plugins import load_all_plugins
from yt_dlp.postprocessor.ffmpeg import FFmpegMergerPP
from yt_dlp.utils import YoutubeDLError, remove_terminal_sequences
from yt_dlp.version import __version__

from kinoseek.core.errors import KinoseekError
from kinoseek.data.collect.items import Failed, Missed
from kinoseek.data.collect.network import GuardedNetwork, ResponseBody, status_failure
from kinoseek.data.collect.settings import CollectSettings

log = logging.getLogger(__name__)

Page = dict[str, Any]  # yt-dlp's record of a video or a list, whose keys depend on the site

# For HLS, RTMP and live streams yt-dlp may start a program that fetches by itself, past the address guard.
_OWN_PROTOCOLS = "[protocol~='^(https?|http_dash_segments)$']"
# ffmpeg joins picture and sound. A download that is really a playlist must not make it open anything else.
_PLAIN_INPUT = ["-format_whitelist", "mov,matroska,mpegts,ogg,flv,mp3,aac", "-protocol_whitelist", "file"]
_PROBE_URL = "kinoseek-probe:guard"  # no client can fetch this; ours refuses it in its own way


def load_plugins(folder: str | None) -> None:
    """Load only the plugins in `folder`. Left alone, yt-dlp would run any that it finds in the user's folders."""
    if folder and not Path(folder).expanduser().is_dir():
        raise KinoseekError(f"{folder} is not a folder of yt-dlp plugins.")
    usual = plugin_dirs.value
    plugin_dirs.value = [str(Path(folder).expanduser())] if folder else []
    try:
        load_all_plugins()
    finally:
        plugin_dirs.value = usual


class _Messages:
    """yt-dlp's logger. Errors are also raised, so only warnings are kept: they say why something is missing."""

    debug = error = staticmethod(log.debug)

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warning(self, message: str) -> None:
        self.warnings.append(remove_terminal_sequences(message).strip())


class Downloader(YoutubeDL):  # type: ignore[misc]
    """yt-dlp for one thread. As a library, it reads no configuration file, .netrc or browser cookies."""

    def __init__(self, settings: CollectSettings, network: GuardedNetwork, cache: Path) -> None:
        self._settings = settings
        self._network = network
        self._last_miss: Missed | None = None
        self._messages = _Messages()
        self.can_join = FFmpegMergerPP().available
        super().__init__(self._options(cache))
        self._check_guarded()
        if settings.cookies:  # not yt-dlp's own option, which would also rewrite the file
            try:
                self.cookiejar.load(str(Path(settings.cookies).expanduser()))
            except (OSError, ValueError) as error:
                raise KinoseekError(f"{settings.cookies} cannot be read as cookies.txt: {error}") from error

    def read_page(self, url: str) -> Page:
        with self._plain_errors():
            return self.extract_info(url, download=False)

    def read_bytes(self, url: str, headers: dict[str, str] | None) -> bytes:
        with self._plain_errors(), self.urlopen(Request(url, headers=headers)) as response:
            return response.read()

    def save_video(self, page: Page, folder: Path) -> Path:
        """Download the chosen form of a page's video, without its subtitles."""
        page["requested_subtitles"] = None
        self.params["paths"] = {"home": str(folder)}
        with self._plain_errors():
            self.process_info(page)
        return Path(page["filepath"])

    def take_warnings(self) -> list[str]:
        """What yt-dlp has warned of since the last call."""
        warnings = self._messages.warnings
        self._messages.warnings = []
        return warnings

    def build_request_director(self, handlers: Iterable[type], preferences: object = None) -> RequestDirector:
        """yt-dlp's hook for choosing its HTTP clients. It gets ours alone."""
        director = super().build_request_director([_GuardedRH])
        director.handlers[_GuardedRH.RH_KEY].exchange = self._exchange
        return director

    def _check_guarded(self) -> None:
        """Fail closed: a yt-dlp that no longer calls our hook would fetch any address with its own clients."""
        with contextlib.suppress(YoutubeDLError):
            self.urlopen(_PROBE_URL)
        if self._last_miss is None:
            raise KinoseekError(
                f"yt-dlp {__version__} does not send its requests through kinoseek's address guard, so it is not used. "
                'Install a version that does with `pip install ".[collect]"`.'
            )

    def _options(self, cache: Path) -> dict[str, object]:
        joined = [f"bv*{_OWN_PROTOCOLS}+ba{_OWN_PROTOCOLS}"] if self.can_join else []
        return {
            "logger": self._messages,
            "noprogress": True,
            "proxy": "",  # not the environment's
            "cachedir": str(cache),
            "format": "/".join([*joined, f"b{_OWN_PROTOCOLS}", f"bv*{_OWN_PROTOCOLS}"]),
            "format_sort": [f"res:{self._settings.height}", "vcodec:h264"],
            "check_formats": False,
            "postprocessor_args": {"merger+ffmpeg_i": _PLAIN_INPUT},
            "fixup": "never",
            "outtmpl": "video.%(ext)s",
            "updatetime": False,
            "noplaylist": True,
            "extract_flat": "in_playlist",
            "playlistend": self._settings.top,
            "writesubtitles": True,
            "writeautomaticsub": True,
            "subtitleslangs": [f"{self._settings.subtitles}(-.*)?"],
            "subtitlesformat": "vtt/srt/ass",
            "retries": 0,  # `GuardedNetwork` retries, and heeds Retry-After
            "extractor_retries": 0,
            "fragment_retries": 0,
            "skip_unavailable_fragments": False,
            "progress_hooks": [self._check_size],
        }

    def _check_size(self, state: dict[str, int]) -> None:
        with self._remembering_misses():
            self._settings.check_size(state.get("downloaded_bytes") or 0)

    def _exchange(self, request: Request) -> Response:
        headers = urllib3.HTTPHeaderDict({"Accept-Encoding": "gzip"})
        headers.update(self.params["http_headers"])
        headers.update(request.headers)
        cookies = request.extensions.get("cookiejar", self.cookiejar)
        with self._remembering_misses():
            reply = self._network.open(request.url, request.method, headers, request.data, cookies)
        self._last_miss = None if reply.status < 300 else status_failure(reply.status)
        response = _GuardedResponse(reply, self._remembering_misses)
        if self._last_miss:
            raise HTTPError(response)
        return response

    @contextlib.contextmanager
    def _remembering_misses(self) -> Iterator[None]:
        """yt-dlp rewraps errors in many ways, so the network's last one is remembered instead."""
        try:
            yield
        except Missed as missed:
            self._last_miss = missed
            raise TransportError(str(missed)) from missed

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        """Turn what a call of yt-dlp raises into a miss, unless the drive is at fault."""
        self._last_miss = None
        try:
            yield
        except OSError:
            raise
        except Exception as error:  # its extractors raise many types on a strange page
            message = remove_terminal_sequences(str(error)).removeprefix("ERROR: ").strip()
            disk_full = os.strerror(errno.ENOSPC)
            if disk_full in message:  # every other item would fail too
                raise OSError(errno.ENOSPC, disk_full) from error
            raise self._last_miss or Failed(f"yt-dlp: {message}") from error


class _GuardedResponse(Response):  # type: ignore[misc]
    def __init__(self, reply: ResponseBody, watch: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        self._body = io.BufferedReader(reply)
        self._watch = watch
        super().__init__(self._body, reply.url, reply.headers, reply.status)

    def read(self, amt: int | None = None) -> bytes:
        with self._watch():
            return self._body.read(amt)


class _GuardedRH(RequestHandler):  # type: ignore[misc]
    """An HTTP client in the form that yt-dlp documents for plugins. Its name must end in RH."""

    exchange: Callable[[Request], Response]

    def validate(self, request: Request) -> None:
        """Takes every request. `GuardedNetwork` refuses other schemes, with a clearer reason."""

    def _send(self, request: Request) -> Response:
        return self.exchange(request)
