"""Private, crash-safe files, and locks that die with their process."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from requal.server.errors import SetupError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty file of mode 600, which durably takes the place of `path` if the block succeeds."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        try:
            yield draft
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_directory(path.parent)


def write_private(path: Path, line: str) -> None:
    with replacing(path) as draft:
        draft.write_text(f"{line}\n", encoding="utf-8")


def read_line(path: Path) -> str | None:
    """The file's text without surrounding white space, or None if it is missing or empty."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip() or None
    except FileNotFoundError:
        return None


def sync_directory(path: Path) -> None:
    """Make a rename within the directory survive a power cut."""
    if sys.platform == "win32":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class InUseError(SetupError):
    """Another process holds the lock."""


@contextmanager
def exclusive(path: Path, refusal: str, *, wait_seconds: float = 0) -> Iterator[None]:
    """Hold the lock file, or fail. The kernel frees it however the holder ends."""
    lock = FileLock(path, mode=0o600, thread_local=False)
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout:
        raise InUseError(refusal) from None
    try:
        yield
    finally:
        lock.release()
