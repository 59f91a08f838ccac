"""The one way to the network, for yt-dlp too: schemes, addresses, redirects, limits and retries."""

import contextlib
import io
import logging
import random
import time
import urllib.request
from collections.abc import Callable, Collection, Iterator, Mapping
from http.client import HTTPResponse
from http.cookiejar import CookieJar
from importlib import metadata
from typing import TYPE_CHECKING, TypeVar, cast
from urllib.parse import unquote, urljoin

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, SSLError
from urllib3.util import parse_url

from kinoseek.core.errors import UsageError
from kinoseek.data.collect.addresses import AddressGuard
from kinoseek.data.collect.hosts import Hosts
from kinoseek.data.collect.items import Failed, FailedForNow
from kinoseek.data.collect.settings import CollectSettings

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_MAX_REDIRECTS = 10
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_REDIRECTS_TO_GET = (301, 302, 303)
_ALL_NETWORKS = ("0.0.0.0/0", "::/0")


def host_of(url: str) -> str:
    """The host of a web address. Raises `Failed` for anything else."""
    with contextlib.suppress(ValueError):
        parts = parse_url(url)
        if parts.scheme in ("http", "https") and parts.host:
            return parts.host.rstrip(".")
    raise Failed(f"bad URL: {url[:200]!r} is not an http or https address")


def status_failure(status: int) -> Failed:
    kind = FailedForNow if status in _PASSING_STATUSES else Failed
    return kind(f"HTTP {status}")


@contextlib.contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Failed(f"bad URL: {error}") from error
    except SSLError as error:
        kind = Failed if "CERTIFICATE" in str(error) else FailedForNow
        raise kind(f"TLS: {error}") from error
    except (HTTPError, OSError) as error:
        raise FailedForNow(f"connection: {error}") from error


class ResponseBody(io.RawIOBase):
    """A response's body. Reading raises `Missed` if it is cut short, too large once unpacked, or too slow."""

    def __init__(self, url: str, response: urllib3.BaseHTTPResponse, settings: CollectSettings, hosts: Hosts) -> None:
        self.url = url
        self.status = response.status
        self.headers = response.headers
        self._response = response
        self._settings = settings
        self._hosts = hosts
        self._stated_bytes = response.length_remaining or 0
        self._bytes_read = 0
        self._deadline = time.monotonic() + settings.most_transfer_seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._hosts.check_running()
        if time.monotonic() > self._deadline:
            raise Failed(f"too slow: not done in {self._settings.most_transfer_seconds:g} s")
        space = memoryview(buffer)
        with _as_failure():
            data = self._response.read1(len(space), decode_content=True)
        self._bytes_read += len(data)
        self._settings.check_size(max(self._bytes_read, self._stated_bytes))
        space[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._response.close()
        self._response.release_conn()
        super().close()


class GuardedNetwork:
    """Makes polite, guarded requests. Shared by all threads."""

    def __init__(self, settings: CollectSettings, allow: Collection[str], allow_private: bool) -> None:
        if settings.proxy is not None and not allow_private:
            raise UsageError("A proxy hides which address is reached, so it needs --allow-private.")
        if settings.proxy is None and urllib.request.getproxies_environment().keys() & {"http", "https", "all"}:
            log.warning("The environment's proxy is not used. To use one, give --set proxy=URL --allow-private.")
        self._settings = settings
        self._hosts = Hosts(settings.per_host, settings.gap_seconds)
        self._agent = f"kinoseek/{metadata.version('kinoseek')}"
        self._guard = AddressGuard(_ALL_NETWORKS if allow_private else allow)
        self._pools = _pools(settings)

    def stop(self) -> None:
        self._hosts.stop()
        self._pools.clear()

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        """Call `attempt` again after each passing failure. Every request is made within this."""
        try:
            for number in range(self._settings.retries):
                with contextlib.suppress(FailedForNow):
                    return attempt()
                self._hosts.leave()
                backoff = self._settings.backoff_seconds * 2**number * random.uniform(1, 1.5)
                self._hosts.sleep(min(backoff, self._settings.most_wait_seconds))
            return attempt()
        finally:
            self._hosts.leave()

    def open(
        self,
        url: str,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        cookies: CookieJar | None = None,
    ) -> ResponseBody:
        """Make a request and follow its redirects, each under the same checks as the first."""
        sent = urllib3.HTTPHeaderDict(headers or {"User-Agent": self._agent})
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._request(method, url, sent, body, cookies)
            reply = ResponseBody(url, response, self._settings, self._hosts)
            location = response.get_redirect_location()
            if not location:
                return reply
            reply.close()
            with _as_failure():
                next_url = urljoin(url, location)
                if _origin(next_url) != _origin(url):
                    sent.discard("Authorization")
                    sent.discard("Cookie")
            url = next_url
            if response.status in _REDIRECTS_TO_GET and method != "HEAD":
                method = "GET"
                body = None
                sent.discard("Content-Type")
                sent.discard("Content-Length")
        raise Failed(f"redirects: more than {_MAX_REDIRECTS}")

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, cookies: CookieJar | None
    ) -> urllib3.BaseHTTPResponse:
        host = host_of(url)
        self._hosts.wait_turn(host)
        with _as_failure():
            request = urllib.request.Request(url, headers=dict(headers))  # the form that a cookie jar reads
            if cookies is not None:
                cookies.add_cookie_header(request)
            response = self._send(method, url, dict(request.header_items()), body)
        if cookies is not None:
            cookies.extract_cookies(cast(HTTPResponse, response), request)  # it needs only `info()`
        if response.status in _PASSING_STATUSES:
            self._hosts.pause(host, min(self._asked_pause(response), self._settings.most_wait_seconds))
        return response

    def _send(self, method: str, url: str, headers: dict[str, str], body: bytes | None) -> urllib3.BaseHTTPResponse:
        if self._settings.proxy is None:
            return self._guard.send(self._pools, method, url, headers, body)
        return self._pools.urlopen(method, url, body=body, headers=headers, redirect=False, preload_content=False)

    def _asked_pause(self, response: urllib3.BaseHTTPResponse) -> float:
        with contextlib.suppress(InvalidHeader, ValueError):
            seconds = urllib3.Retry().get_retry_after(response)
            if seconds is not None:
                return seconds
        return self._settings.backoff_seconds if response.status == 429 else 0.0


def _pools(settings: CollectSettings) -> urllib3.PoolManager:
    count = 2 * settings.workers
    timeout = settings.timeout_seconds
    if settings.proxy is None:
        return urllib3.PoolManager(count, maxsize=settings.per_host, timeout=timeout, retries=False)
    try:
        login = parse_url(settings.proxy).auth
        headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
        return urllib3.ProxyManager(
            settings.proxy, count, proxy_headers=headers, maxsize=settings.per_host, timeout=timeout, retries=False
        )
    except ValueError as error:
        raise UsageError("The proxy must be a URL such as http://proxy:3128.") from error


def _origin(url: str) -> tuple[str | None, str | None]:
    parts = parse_url(url)
    return parts.scheme, parts.netloc
