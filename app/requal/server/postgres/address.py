"""Where the embedded database listens, and the URL that reaches it."""

import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

from requal.server.errors import SetupError
from requal.server.postgres.cluster import ROLE, Cluster
from requal.server.postgres.scratch import Scratch

HAS_UNIX_SOCKETS = sys.platform != "win32"

_LOOPBACK = "127.0.0.1"
_LONGEST_SOCKET_PATH_BYTES = 103  # macOS; Linux allows 107.


@dataclass(frozen=True)
class Address:
    port: int
    socket_directory: Path | None = None
    password: str = ""

    @classmethod
    def of(cls, cluster: Cluster, scratch: Scratch, port: int | None = None) -> Self:
        if not HAS_UNIX_SOCKETS:
            return cls(port or _free_port(), password=cluster.password)
        return cls(port or 5432, _way_to(cluster.data, scratch))

    @classmethod
    def of_running(cls, cluster: Cluster, scratch: Scratch) -> Self:
        """Where another process has it listening."""
        port = cluster.postmaster_file()[3:4]
        if not port:
            raise SetupError("The embedded database is starting or stopping. Try again in a moment.")
        return cls.of(cluster, scratch, int(port[0]))

    def server_options(self) -> dict[str, str]:
        # "." is the data directory, by a path that is never too long and never closed to Postgres.
        listen, directory = ("", ".") if self.socket_directory else (_LOOPBACK, "")
        return {"port": str(self.port), "listen_addresses": listen, "unix_socket_directories": directory}

    def url(self, database: str, *, role: str = ROLE, with_password: bool = True) -> str:
        """Spells out the port and the SSL mode, which a user's PG* variables would otherwise decide."""
        name = quote(database, safe="")
        if self.socket_directory:
            host = quote(str(self.socket_directory))
            return f"postgresql://{role}@/{name}?host={host}&port={self.port}&sslmode=disable"
        login = f"{role}:{self.password}" if with_password else role
        return f"postgresql://{login}@{_LOOPBACK}:{self.port}/{name}?sslmode=disable"


def _way_to(directory: Path, scratch: Scratch) -> Path:
    """The directory itself, or a link to it if clients could not use its path. A comma separates hosts."""
    longest = os.fsencode(directory / ".s.PGSQL.65535")
    if len(longest) <= _LONGEST_SOCKET_PATH_BYTES and b"," not in longest and longest.isascii():
        return directory
    link = scratch.create() / "socket"
    link.symlink_to(directory)
    return link


def _free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])
