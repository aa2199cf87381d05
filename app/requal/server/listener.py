"""The listening socket. It is bound before anything slow starts, so that a busy port is told at once."""

import errno
import ipaddress
import os
import socket

from requal.server.errors import SetupError

BACKLOG = 2048


def listen(host: str, port: int) -> socket.socket:
    family, address = _resolve(host, port)
    both_families = host.strip("[]") == "::" and socket.has_dualstack_ipv6()
    try:
        listener = socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=both_families)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} on {host} is already in use. Stop what holds it, or choose another with --port."
            ) from None
        raise SetupError(f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}.") from None
    # Connections inherit this. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """The URL that a client on this machine can use."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[str, int]]:
    """IPv4 first, so that `localhost` serves the clients that default to 127.0.0.1."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise SetupError(f"--host {host!r} is not an address or a known name, such as 127.0.0.1.") from None
    family, *_, address = min(found, key=lambda candidate: candidate[0] != socket.AF_INET)
    return family, (str(address[0]), port)
