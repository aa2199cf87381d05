"""Attempts' logs on their way to the server. Writing never waits, and what cannot keep up is cut."""

import asyncio
import re
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from requal.client.bodies import batches
from requal.contract import limits
from requal.contract.base import Answer
from requal.contract.errors import NotFound, RequalError
from requal.contract.logs import LogBatch, LogItem
from requal.rules.logs import start_of_latest
from requal.worker.connection import Connection, log, retry

_GAP_SECONDS = 0.5
# How long the end of an attempt waits for its last lines.
_FLUSH_SECONDS = 2
_LINE_BYTES = 4 * limits.LOG_LINE_CHARS
# The server masks only a whole token.
_CUT_TOKEN = re.compile(rb"rqa?_[\w.]{0,130}\Z")


class LogBuffer:
    """One attempt's latest unsent lines. Any thread may write."""

    def __init__(self, attempt_id: str, on_first: Callable[["LogBuffer"], None]) -> None:
        self.attempt_id = attempt_id
        self.is_used = False
        self._on_first = on_first
        self._lines = bytearray()
        self._cut = 0
        self._lock = threading.Lock()

    def add(self, lines: bytes) -> None:
        """Whole lines, each with its line feed."""
        with self._lock:
            was_empty, self.is_used = not self._lines, True
            self._lines += lines
            start = start_of_latest(self._lines, limits.LOG_WRITE_BYTES)
            self._cut += self._lines.count(b"\n", 0, start)
            del self._lines[:start]
        if was_empty:
            self._on_first(self)

    def take(self) -> tuple[LogItem, int]:
        """With its size."""
        with self._lock:
            content, cut, self._lines, self._cut = self._lines, self._cut, bytearray(), 0
        lines = content.decode(errors="replace").rsplit("\n", limits.LOG_LINES + 1)[:-1]
        if len(lines) > limits.LOG_LINES:
            cut += lines.pop(0).count("\n") + 1
        item = LogItem.model_construct(attempt_id=self.attempt_id, lines=lines, cut=min(cut, 2**31 - 1))
        return item, len(content)


class LineWriter:
    """Makes whole lines of one stream's chunks, so that two streams do not mix within a line."""

    def __init__(self, buffer: LogBuffer) -> None:
        self._buffer = buffer
        self._start = b""
        self._cut_bytes = 0

    def write(self, chunk: bytes) -> None:
        first, line_feed, rest = chunk.partition(b"\n")
        self._extend(first)
        if line_feed:
            end = rest.rfind(b"\n") + 1
            self._buffer.add(self._end_line() + rest[:end])
            self._extend(rest[end:])

    def close(self) -> None:
        if self._start:
            self._buffer.add(self._end_line())

    def _extend(self, part: bytes) -> None:
        room = _LINE_BYTES - len(self._start)
        self._start += part[:room]
        self._cut_bytes += max(len(part) - room, 0)

    def _end_line(self) -> bytes:
        line, cut, self._start, self._cut_bytes = self._start, self._cut_bytes, b"", 0
        return b"%s [%d bytes cut]\n" % (_CUT_TOKEN.sub(b"", line), cut) if cut else line + b"\n"


class Logs:
    """Sends one request at a time, apart from the heartbeats."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._waiting: dict[str, LogBuffer] = {}
        self._has_waiting, self._hurry, self._round_ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._is_offered, self._is_sending = True, False

    def notice(self, buffer: LogBuffer) -> None:
        if self._is_offered:
            self._waiting[buffer.attempt_id] = buffer
            self._has_waiting.set()

    async def flush(self, buffer: LogBuffer) -> None:
        """So that whoever follows the log has it all when the attempt ends."""
        if buffer.is_used and self._is_offered:
            self.notice(buffer)
            self._hurry.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._round_ended.wait(), _FLUSH_SECONDS)

    async def drain(self) -> None:
        """Until nothing is waiting, or on its way."""
        while self._is_sending or self._waiting:
            await asyncio.sleep(_GAP_SECONDS / 10)

    async def send_for_ever(self) -> None:
        while True:
            await self._has_waiting.wait()
            self._has_waiting.clear()
            self._hurry.clear()
            ready, self._waiting = self._waiting, {}
            round_ended, self._round_ended = self._round_ended, asyncio.Event()
            self._is_sending = True
            taken = (buffer.take() for buffer in ready.values())
            for batch in batches((item, size) for item, size in taken if item.lines):
                await self._send(LogBatch.model_construct(items=batch))
            self._is_sending = False
            round_ended.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), _GAP_SECONDS)

    async def _send(self, batch: LogBatch) -> None:
        once = {"Idempotency-Key": secrets.token_hex(16)}
        try:
            await retry(partial(self._connection.post, "/v1/batch/logs", batch, Answer, headers=once))
        except NotFound:  # an older server
            self._is_offered = False
        except RequalError as error:
            log.warning("Some log lines were not stored: %s", error)
