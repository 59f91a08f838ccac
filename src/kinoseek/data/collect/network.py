"""The one way to the network, for yt-dlp too: schemes, addresses, redirects, limits and retries."""

import contextlib
import io
import logging
import random
import time
import urllib.request
from collections.abc import Callable, Collection, Iterator, Mapping
from http.cookiejar import CookieJar
from importlib import metadata
from typing import Any, TypeVar
from urllib.parse import unquote, urljoin

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, SSLError
from urllib3.util import parse_url

from kinoseek.core.errors import UsageError
from kinoseek.data.collect.addresses import Guard
from kinoseek.data.collect.hosts import Hosts
from kinoseek.data.collect.items import Failed, FailedForNow
from kinoseek.data.collect.settings import Settings

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_MOST_REDIRECTS = 10
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)


def host_of(url: str) -> str:
    """Raises `Failed` for anything but a web address."""
    with contextlib.suppress(ValueError):
        if (parts := parse_url(url)).scheme in ("http", "https") and parts.host:
            return parts.host.rstrip(".")
    raise Failed(f"bad URL: {url[:200]!r} is not an http or https address")


def status_failure(status: int) -> Failed:
    return (FailedForNow if status in _PASSING_STATUSES else Failed)(f"HTTP {status}")


@contextlib.contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Failed(f"bad URL: {error}") from error
    except SSLError as error:
        raise (Failed if "CERTIFICATE" in str(error) else FailedForNow)(f"TLS: {error}") from error
    except (HTTPError, OSError) as error:
        raise FailedForNow(f"connection: {error}") from error


class Reply(io.RawIOBase):
    """Reading raises `Missed` if the body is cut short, too large once unpacked, or too slow."""

    def __init__(self, url: str, response: urllib3.BaseHTTPResponse, settings: Settings, hosts: Hosts) -> None:
        self.url, self.status, self.headers = url, response.status, response.headers
        self.stated_size = response.length_remaining or 0
        self._response, self._settings, self._hosts = response, settings, hosts
        self._size, self._deadline = 0, time.monotonic() + settings.most_transfer_seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._hosts.check_running()
        if time.monotonic() > self._deadline:
            raise Failed(f"too slow: not done in {self._settings.most_transfer_seconds:g} s")
        with _as_failure():
            data = self._response.read1(len(buffer), decode_content=True)
        self._size += len(data)
        self._settings.check_size(max(self._size, self.stated_size))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._response.close()
        self._response.release_conn()
        super().close()


class Network:
    def __init__(self, settings: Settings, allow: Collection[str], allow_private: bool) -> None:
        self._settings, self._hosts = settings, Hosts(settings.per_host, settings.gap_seconds)
        self._agent = f"kinoseek/{metadata.version('kinoseek')}"
        options: dict[str, Any] = {"num_pools": 2 * settings.workers, "maxsize": settings.per_host}
        options |= {"timeout": settings.timeout_seconds, "retries": False}
        if settings.proxy is None:
            self._pools = Guard(["0.0.0.0/0", "::/0"] if allow_private else allow).pools(**options)
            if urllib.request.getproxies_environment().keys() & {"http", "https", "all"}:
                log.warning("The environment's proxy is not used. To use one, give --set proxy=URL --allow-private.")
        elif not allow_private:
            raise UsageError("A proxy hides which address is reached, so it needs --allow-private.")
        else:
            try:
                login = parse_url(settings.proxy).auth
                headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
                self._pools = urllib3.ProxyManager(settings.proxy, proxy_headers=headers, **options)
            except ValueError as error:
                raise UsageError("The proxy must be a URL such as http://proxy:3128.") from error

    def stop(self) -> None:
        self._hosts.stop()
        self._pools.clear()

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        """All requests of one item are made within this."""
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
        body: Any = None,
        cookies: CookieJar | None = None,
    ) -> Reply:
        """Follows redirects, each under the same checks as the first request."""
        sent = urllib3.HTTPHeaderDict(headers or {"User-Agent": self._agent})
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._request(method, url, sent, body, cookies)
            reply = Reply(url, response, self._settings, self._hosts)
            if not (location := response.get_redirect_location()):
                return reply
            reply.close()
            with _as_failure():
                before, url = parse_url(url), urljoin(url, location)
                if (before.scheme, before.netloc) != ((after := parse_url(url)).scheme, after.netloc):
                    for secret in ("Authorization", "Cookie"):
                        sent.discard(secret)
            if response.status <= 303 and method != "HEAD":
                method, body = "GET", None
                for about_body in ("Content-Type", "Content-Length"):
                    sent.discard(about_body)
        raise Failed(f"redirects: more than {_MOST_REDIRECTS}")

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: Any, cookies: CookieJar | None
    ) -> urllib3.BaseHTTPResponse:
        self._hosts.wait_turn(host := host_of(url))
        with _as_failure():
            request = urllib.request.Request(url, headers=dict(headers))  # the form that a cookie jar reads
            if cookies is not None:
                cookies.add_cookie_header(request)
            response: Any = self._pools.urlopen(
                method, url, body=body, headers=dict(request.header_items()), redirect=False, preload_content=False
            )
        if cookies is not None:
            cookies.extract_cookies(response, request)
        if response.status in _PASSING_STATUSES:
            self._hosts.pause(host, min(self._asked_pause(response), self._settings.most_wait_seconds))
        return response

    def _asked_pause(self, response: urllib3.BaseHTTPResponse) -> float:
        with contextlib.suppress(InvalidHeader, ValueError):
            if (seconds := urllib3.Retry().get_retry_after(response)) is not None:
                return seconds
        return self._settings.backoff_seconds if response.status == 429 else 0.0
