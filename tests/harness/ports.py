import secrets
import socket
from contextlib import suppress


def free_port():
    """Below the range that the system hands out, so that no connection takes it before it is used."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
