"""Requests that go only to public addresses, and to those that the user allows."""

import ipaddress
import socket
from collections.abc import Iterable

import urllib3
from urllib3.exceptions import ConnectTimeoutError
from urllib3.util import parse_url

from kinoseek.core.errors import UsageError
from kinoseek.data.collect.items import Failed, FailedForNow

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class AddressGuard:
    """Decides which addresses may be reached, and sends requests to those alone."""

    def __init__(self, allowed: Iterable[str]) -> None:
        try:
            self._allowed = [ipaddress.ip_network(network, strict=False) for network in allowed]
        except ValueError as error:
            raise UsageError(f"--allow takes an address or a network such as 10.0.0.0/8: {error}.") from error

    def permits(self, text: str) -> bool:
        address = ipaddress.ip_address(text)
        if isinstance(address, ipaddress.IPv6Address):  # several forms of it lead to an IPv4 address
            translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
            address = address.ipv4_mapped or address.sixtofour or translated or address
        is_special = address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
        is_public = address.is_global and not is_special
        return is_public or any(address in network for network in self._allowed)

    def send(
        self, pools: urllib3.PoolManager, method: str, url: str, headers: dict[str, str], body: bytes | None
    ) -> urllib3.BaseHTTPResponse:
        """Make one request, without following a redirect.

        urllib3 is given the checked address and never the name to dial, so DNS cannot change its answer. The name goes
        in the Host header and to TLS, as urllib3's guide describes under "Custom SNI Hostname".
        """
        parts = parse_url(url)
        assert parts.scheme and parts.host
        host = parts.host.strip("[]")
        default_port = _DEFAULT_PORTS[parts.scheme]
        port = parts.port or default_port
        headers = {"Host": parts.host if port == default_port else f"{parts.host}:{port}", **headers}

        def send_to(address: str) -> urllib3.BaseHTTPResponse:
            pool = pools.connection_from_host(address, port, parts.scheme, {"server_hostname": host})
            return pool.urlopen(method, parts.request_uri, body, headers, redirect=False, preload_content=False)

        *others, last = self._permitted_addresses(host, port)
        for address in others:
            try:
                return send_to(address)
            except ConnectTimeoutError:  # a refused connection is one too
                continue
        return send_to(last)

    def _permitted_addresses(self, host: str, port: int) -> list[str]:
        try:
            answers = socket.getaddrinfo(host, port, socket.AF_UNSPEC, socket.SOCK_STREAM)
        except (socket.gaierror, UnicodeError) as error:
            kind = FailedForNow if getattr(error, "errno", None) == socket.EAI_AGAIN else Failed
            raise kind(f"unknown host: {host}") from error
        addresses = [str(socket_address[0]) for *_, socket_address in answers]
        permitted = [address for address in addresses if self.permits(address)]
        if not permitted:
            raise Failed(f"private address: {host} is at {addresses[0]}; see --allow")
        return permitted
