"""Connections that go only to public addresses, and to those that the user allows."""

import ipaddress
import socket
from collections.abc import Iterable
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import NewConnectionError
from urllib3.util.connection import allowed_gai_family, create_connection

from kinoseek.core.errors import UsageError
from kinoseek.data.collect.items import Failed, FailedForNow

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Guard:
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
        special = address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
        return (address.is_global and not special) or any(address in network for network in self._allowed)

    def connect(self, connection: HTTPConnection) -> socket.socket:
        """The name is looked up once and the checked address is dialled, so DNS cannot change its answer."""
        host, port = connection.host.strip("[]"), connection.port
        try:
            found = [str(row[4][0]) for row in socket.getaddrinfo(host, port, allowed_gai_family(), socket.SOCK_STREAM)]
        except (socket.gaierror, UnicodeError) as error:
            kind = FailedForNow if getattr(error, "errno", None) == socket.EAI_AGAIN else Failed
            raise kind(f"unknown host: {host}") from error
        if not (permitted := list(filter(self.permits, found))):
            raise Failed(f"private address: {host} is at {found[0]}; see --allow")
        for address in permitted:
            try:
                return create_connection((address, port), connection.timeout, socket_options=connection.socket_options)
            except OSError as error:
                cause = error
        raise NewConnectionError(connection, str(cause))

    def pools(self, **options: Any) -> urllib3.PoolManager:
        connect = self.connect

        class Plain(HTTPConnection):
            def _new_conn(self) -> socket.socket:
                return connect(self)

        class Secure(HTTPSConnection):
            def _new_conn(self) -> socket.socket:
                return connect(self)

        manager = urllib3.PoolManager(**options)
        manager.pool_classes_by_scheme = {
            "http": type("Pool", (urllib3.HTTPConnectionPool,), {"ConnectionCls": Plain}),
            "https": type("SecurePool", (urllib3.HTTPSConnectionPool,), {"ConnectionCls": Secure}),
        }
        return manager
