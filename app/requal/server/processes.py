"""The further replicas of `--processes`. They share the first one's port and database, and end with it."""

import asyncio
import multiprocessing
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

from requal.server import startup
from requal.server.errors import SetupError
from requal.server.replica import Replica
from requal.server.service import DRAIN_SECONDS, Service
from requal.server.settings import Settings

_POLL_SECONDS = 0.02
_LOST = "One of the processes ended, so all have stopped. Unless it was killed, the log says why."


class OtherProcesses:
    """Each hears by a pipe when to start. The pipe's end tells it to stop, even if this process is killed."""

    def __init__(self, count: int, settings: Settings, dsn: str, listener: socket.socket) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipes, self._processes = [], []
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(settings, dsn, listener, theirs), daemon=True)
            process.start()
            theirs.close()
            self._pipes.append(ours)
            self._processes.append(process)
        sentinels = [process.sentinel for process in self._processes]
        self.one_ended = _when_ready(sentinels) if count else Future[None]()

    async def start(self) -> None:
        """Once the database is migrated. Returns when all take requests."""
        try:
            for pipe in self._pipes:
                pipe.send(None)
            for pipe in self._pipes:
                while not pipe.poll():
                    await asyncio.sleep(_POLL_SECONDS)
                pipe.recv()
        except (EOFError, OSError):
            if not any(pipe.closed for pipe in self._pipes):  # else all were told to stop meanwhile
                raise SetupError(_LOST) from None

    def require_running(self) -> None:
        if self.one_ended.done():
            raise SetupError(_LOST)

    def ask_to_stop(self) -> None:
        for pipe in self._pipes:
            pipe.close()

    def join(self, deadline: float) -> bool:
        """Whether all ended in time. The rest are killed."""
        for process in self._processes:
            process.join(max(0, deadline - time.monotonic()))
        late = [process for process in self._processes if process.is_alive()]
        for process in late:
            process.kill()
        return not late


def _serve(settings: Settings, dsn: str, listener: socket.socket, pipe: Connection) -> None:
    async def prepare(_: Replica) -> Callable[[], None]:
        return partial(pipe.send, None)

    try:
        with suppress(KeyboardInterrupt, EOFError, BrokenPipeError), startup.process():
            pipe.recv()
            service = Service(settings, dsn, listener, prepare)
            try:
                service.run(until=_when_ready([pipe]))
            finally:
                service.stop(DRAIN_SECONDS)
    except SetupError as error:
        sys.exit(str(error))


def _when_ready(handles: Sequence[Any]) -> Future[None]:
    """Done once one of these pipes or processes has ended."""
    ready: Future[None] = Future()

    def watch() -> None:
        wait(handles)
        ready.set_result(None)

    threading.Thread(target=watch, name="processes", daemon=True).start()
    return ready
