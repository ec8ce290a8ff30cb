"""The only way out of a sandbox's empty network: an HTTP proxy that knows the granted hosts."""

import ipaddress
import select
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from core.errors import Refused

MAX_HEAD = 65_536
MAX_CONNECTIONS = 32
CONNECT_SECONDS = 10
NAT64 = ipaddress.ip_network("64:ff9b::/96")


def resolve(host: str, port: int) -> list[str]:
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        carried = (
            ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in NAT64 else ip.ipv4_mapped or ip.sixtofour
        )
        if not carried and (ip.is_site_local or ip.is_reserved):
            return False
        ip = carried or ip
    return ip.is_global and not ip.is_multicast


class Proxy:
    def __init__(self, listener: socket.socket, hosts: set[tuple[str, int]]) -> None:
        self.hosts = hosts
        self.denials: list[str] = []
        self._listener = listener
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while self._slots.acquire():
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            try:
                upstream, first_bytes = self._open(client)
            except Refused as denial:
                if str(denial) not in self.denials and len(self.denials) < 5:
                    self.denials.append(str(denial))
                client.sendall(_response("403 Denied by Nova"))
            except (OSError, ValueError):
                client.sendall(_response("502 The host could not be reached"))
            else:
                with upstream:
                    upstream.sendall(first_bytes)
                    _relay(client, upstream)
        self._slots.release()

    def _open(self, client: socket.socket) -> tuple[socket.socket, bytes]:
        received = b""
        while b"\r\n\r\n" not in received:
            if len(received) > MAX_HEAD or not (more := client.recv(8192)):
                raise ValueError("no request")
            received += more
        head, _, body = received.partition(b"\r\n\r\n")
        request, *headers = head.decode("latin-1").split("\r\n")
        method, target, version = request.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        upstream = self._connect((url.hostname or "").rstrip("."), url.port or 80)
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            return upstream, body
        # One request a connection, so that the next one is checked too; and for the host that was checked.
        kept = [line for line in headers if not line.lower().startswith(("proxy-", "connection:", "host:"))]
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        lines = [
            f"{method} {path} {version}",
            f"Host: {url.netloc.rpartition('@')[2]}",
            *kept,
            "Connection: close",
        ]
        return upstream, "\r\n".join([*lines, "", ""]).encode("latin-1") + body

    def _connect(self, host: str, port: int) -> socket.socket:
        """Resolve once and connect to that very address, so that the name cannot change in between."""
        if (host, port) not in self.hosts:
            raise Refused(f"network access to {host[:100]}:{port}")
        addresses = resolve(host, port)
        allowed = [address for address in addresses if (address, port) in self.hosts or is_public(address)]
        if not allowed:
            raise Refused(
                f"network access to {host}: its address {addresses[0]} is private and was not granted"
            )
        for address in allowed[:-1]:
            with suppress(OSError):
                return socket.create_connection((address, port), CONNECT_SECONDS / 4)
        return socket.create_connection((allowed[-1], port), CONNECT_SECONDS)


def _relay(client: socket.socket, upstream: socket.socket) -> None:
    upstream.settimeout(60)
    other = {client: upstream, upstream: client}
    while ready := select.select(list(other), [], [], None if client in other else 60)[0]:
        for source in ready:
            if data := source.recv(65_536):
                other[source].sendall(data)
            elif source is upstream:
                return
            else:  # the client has finished sending, and may still want the answer
                other.pop(client).shutdown(socket.SHUT_WR)


def _response(status: str) -> bytes:
    return f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()
