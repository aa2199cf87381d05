"""A short, reachable temporary directory, for the two things that the data directory cannot always hold:
a path to the socket, and programs that an unprivileged account can run. It never holds data."""

import os
import secrets
import shutil
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from requal.server.files import read_line, write_private

_PREFIX = "requal-postgres-"


class Scratch:
    """Created on first use. `record` notes where, so that the next start can tidy up after a crash."""

    def __init__(self, record: Path | None = None) -> None:
        self.path = _temporary_root() / f"{_PREFIX}{secrets.token_hex(8)}"
        self._record = record
        self._cleanup: ExitStack | None = None

    def create(self) -> Path:
        if self._cleanup is None:
            if self._record:
                write_private(self._record, str(self.path))
            self.path.mkdir(mode=0o700)
            self._cleanup = ExitStack()
            self._cleanup.callback(shutil.rmtree, self.path, ignore_errors=True)
            self._keep_from_cleaners(self._cleanup)
        return self.path

    def remove(self) -> None:
        """Remove this directory, and the one that a killed predecessor left."""
        if self._cleanup is not None:
            self._cleanup.close()
            self._cleanup = None
        if self._record and (recorded := read_line(self._record)):
            left = Path(recorded)
            with suppress(FileNotFoundError):
                if left.name.startswith(_PREFIX) and left.lstat().st_uid == self._record.stat().st_uid:
                    shutil.rmtree(left, ignore_errors=True)
            self._record.unlink()

    def _keep_from_cleaners(self, cleanup: ExitStack) -> None:
        """systemd-tmpfiles ages files out of /tmp, but skips a directory that is locked."""
        if sys.platform == "win32":
            return
        import fcntl

        descriptor = os.open(self.path, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)


def _temporary_root() -> Path:
    """TMPDIR comes last, since it may be long, or as private as the home that it stands in for."""
    if sys.platform != "win32":
        usable = [path for path in map(Path, ("/tmp", "/var/tmp")) if os.access(path, os.W_OK)]
        if usable:
            return min(usable, key=lambda path: os.statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0))
    return Path(tempfile.gettempdir())
