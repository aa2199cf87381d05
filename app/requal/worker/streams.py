"""A command's output: passed on, read as lines, and remembered by its tail."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from requal.contract import limits
from requal.worker.tether import Interrupted

TAIL_BYTES = 8 * limits.KIB
# A longer line is passed to its watcher cut to this length.
LINE_BYTES = 16 * limits.MIB
_CHUNK_BYTES = 64 * limits.KIB


class Tail:
    def __init__(self) -> None:
        self._kept = b""
        self._cut_bytes = 0
        self._lock = threading.Lock()

    def add(self, chunk: bytes) -> None:
        with self._lock:
            whole = self._kept + chunk
            self._kept = whole[-TAIL_BYTES:]
            self._cut_bytes += len(whole) - len(self._kept)

    def __str__(self) -> str:
        text = self._kept.decode(errors="replace")
        return f"[{self._cut_bytes} bytes cut] {text}" if self._cut_bytes else text


class Stream:
    """Reads one pipe to its end, on a thread."""

    def __init__(self, on_line: Callable[[str], object] | None, copy_to: int | None, shared: Tail) -> None:
        self.tail = Tail()
        self.error: BaseException | None = None
        """What `on_line` raised. It is not called again."""
        self._on_line = on_line
        self._copy_to = copy_to
        self._shared = shared
        self._line = bytearray()
        self._thread: threading.Thread | None = None
        self._is_busy = False
        self._read_bytes = 0

    def follow(self, pipe: IO[bytes] | None) -> None:
        self._thread = threading.Thread(target=self._read, args=[pipe], name="requal-output", daemon=True)
        self._thread.start()

    def finish(self, check: Callable[[], None]) -> None:
        """Wait for what the command wrote, but not for a daemon of its own that keeps the pipe open."""
        # A pipe holds at most a mebibyte, so whatever comes after that is not the command's.
        enough, seen, quiet_rounds = self._read_bytes + limits.MIB, -1, 0
        while self._thread and self._thread.is_alive() and self._read_bytes <= enough and quiet_rounds < 5:
            self._thread.join(0.05)
            if self._is_busy:
                check()
            quiet_rounds += not self._is_busy and self._read_bytes - seen < _CHUNK_BYTES // 16
            seen = self._read_bytes

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), _CHUNK_BYTES):
                self._is_busy = True
                self.tail.add(chunk)
                self._shared.add(chunk)
                self._copy(chunk)
                self._split(chunk)
                self._read_bytes += len(chunk)
                self._is_busy = False
        if self._line:
            self._is_busy = True
            self._end_line()

    def _copy(self, chunk: bytes) -> None:
        with suppress(OSError):  # a reader that has left is no reason to fail the work
            while chunk and self._copy_to is not None:
                chunk = chunk[os.write(self._copy_to, chunk) :]

    def _split(self, chunk: bytes) -> None:
        if self._on_line is None:
            return
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._line += end[: LINE_BYTES - len(self._line)]
            self._end_line()
        self._line += rest[: LINE_BYTES - len(self._line)]

    def _end_line(self) -> None:
        line, self._line = self._line.decode(errors="replace").removesuffix("\r"), bytearray()
        try:
            if self._on_line and self.error is None:
                self._on_line(line)
        except Interrupted:
            pass  # the command is being ended, and its last lines still count
        except BaseException as error:
            self.error = error
