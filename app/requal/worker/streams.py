"""A command's output: passed on, read as lines, and remembered by its tail."""

import math
import os
import select
import selectors
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from requal.contract import limits
from requal.worker.logs import LineWriter
from requal.worker.state import Interrupted

TAIL_BYTES = 8 * limits.KIB
# A longer line is passed to its watcher cut to this length.
LINE_BYTES = 16 * limits.MIB
_CHUNK_BYTES = 64 * limits.KIB
# The most that a pipe holds, and so that can be unread when its writer exits.
_PIPE_BYTES = limits.MIB
# A filter that the command left running, such as `tee`, has this long to pass on its last lines.
_LINGER_SECONDS = 0.2
_CAN_SELECT = os.name == "posix"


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

    def add_from_file(self, fd: int, start: int) -> None:
        """What has been written to it since `start`, where the system lets it be opened again to read."""
        with suppress(OSError), Path(f"/proc/self/fd/{fd}").open("rb") as file:
            end = os.lseek(fd, 0, os.SEEK_CUR)
            first = file.seek(max(start, end - TAIL_BYTES))
            self._cut_bytes += first - start
            self.add(file.read(max(0, end - first)))

    def __str__(self) -> str:
        text = self._kept.decode(errors="replace")
        return f"[{self._cut_bytes} bytes cut] {text}" if self._cut_bytes else text


class Stream:
    """Reads one pipe to its end, on a thread."""

    def __init__(
        self, on_line: Callable[[str], object] | None, copy_to: int | None, shared: Tail, *, breaks_pipe: bool
    ) -> None:
        """With `breaks_pipe`, the command learns when our reader has left. Else that is no fault of its."""
        self.tail = Tail()
        self.error: BaseException | None = None
        """What `on_line` raised. It is not called again."""
        self.write_error: OSError | None = None
        """Why some of it could not be passed on."""
        self._on_line = on_line
        self._copy_to = copy_to
        self._shared = shared
        self._breaks_pipe = breaks_pipe
        self._line = bytearray()
        self._exited_at = math.inf
        self._at_end = False
        self._caught_up = threading.Event()

    def follow(self, pipe: IO[bytes] | None, log: LineWriter | None) -> None:
        if pipe is None:
            self._caught_up.set()
        else:
            threading.Thread(target=self._read, args=[pipe, log], name="requal-output", daemon=True).start()

    def finish(self, check: Callable[[], None]) -> None:
        """Once the command has exited, wait for all that it wrote. `check` may raise to end the wait."""
        self._exited_at = min(self._exited_at, time.monotonic())
        while not self._caught_up.wait(2 * _LINGER_SECONDS):
            check()

    def _read(self, pipe: IO[bytes], log: LineWriter | None) -> None:
        relay = None
        try:
            with pipe:
                for chunk in self._written(pipe.fileno()):
                    self.tail.add(chunk)
                    self._shared.add(chunk)
                    if log:
                        log.write(chunk)
                    self._copy(chunk)
                    self._split(chunk)
                    if isinstance(self.write_error, BrokenPipeError) and self._breaks_pipe:
                        return
                if self._line:
                    self._end_line()
                relay = None if self._at_end else self._start_relay(pipe)
        finally:
            if log:
                log.close()
            self._caught_up.set()
        if relay:
            relay.wait()

    def _start_relay(self, pipe: IO[bytes]) -> "subprocess.Popen[bytes]":
        """A daemon holds the pipe, and would die of SIGPIPE once we have exited, but for this reader."""
        return subprocess.Popen(
            ["/bin/sh", "-c", "cat || exec cat >/dev/null"],
            stdin=pipe,
            stdout=self._copy_to or subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            start_new_session=True,
        )

    def _written(self, pipe: int) -> Iterator[bytes]:
        """To the pipe's end; or, if a daemon keeps it open, until what the command wrote has been read."""
        bytes_left = _PIPE_BYTES
        with selectors.DefaultSelector() as selector:
            if _CAN_SELECT:
                selector.register(pipe, selectors.EVENT_READ)
            while bytes_left > 0:
                since_exit = time.monotonic() - self._exited_at
                is_last_look = since_exit >= _LINGER_SECONDS
                if _CAN_SELECT and not selector.select(0 if is_last_look else _LINGER_SECONDS):
                    if is_last_look:
                        return
                elif chunk := os.read(pipe, _CHUNK_BYTES):
                    bytes_left -= len(chunk) if since_exit >= 0 else 0
                    yield chunk
                else:
                    self._at_end = True
                    return

    def _copy(self, chunk: bytes) -> None:
        while chunk and self._copy_to is not None:
            try:
                chunk = chunk[os.write(self._copy_to, chunk) :]
            except BlockingIOError:  # another holder of the file has made it non-blocking
                select.select([], [self._copy_to], [])
            except OSError as error:
                if self._breaks_pipe or not isinstance(error, BrokenPipeError):
                    self.write_error = error
                return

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
