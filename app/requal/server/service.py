"""The HTTP service, on a thread of its own.

The main thread only waits, so it can always take a signal and keep the shutdown deadline, whatever blocks
the event loop.
"""

import asyncio
import gc
import socket
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress

import uvicorn
from uvicorn.loops.auto import auto_loop_factory

from requal.api.uploads import Uploads
from requal.server import startup
from requal.server.listener import BACKLOG
from requal.server.protocol import BoundedProtocol
from requal.server.replica import Replica
from requal.server.settings import Settings

# With the four seconds that the embedded database may take to stop, this keeps shutdown under ten.
DRAIN_SECONDS = 5.0
_REQUEST_GRACE_SECONDS = 4
# Longer than clients and load balancers keep an idle connection, so that none is closed as they reuse it.
_KEEP_ALIVE_SECONDS = 75
_POLL_SECONDS = 0.01
_OBJECTS_PER_COLLECTION = 20_000


class Service:
    """`prepare` runs before the first request is taken, and returns what to do once requests are."""

    def __init__(
        self,
        settings: Settings,
        dsn: str,
        listener: socket.socket,
        prepare: Callable[[Replica], Awaitable[Callable[[], None]]],
    ) -> None:
        self._settings, self._dsn, self._listener, self._prepare = settings, dsn, listener, prepare
        self._stop_asked: Future[None] = Future()
        self._ended: Future[None] = Future()

    def run(self, until: Future[None]) -> None:
        """Block until that is done, the service fails, or the calling thread is interrupted."""
        threading.Thread(target=self._run_loop, name="service", daemon=True).start()
        # On Windows, an endless wait hears no Ctrl-C.
        while not wait([self._ended, until], timeout=0.5, return_when=FIRST_COMPLETED).done:
            pass
        if self._ended.done():
            self._ended.result()

    def stop(self, seconds: float) -> bool:
        """Drain, and say whether everything ended in time."""
        self._stop_asked.set_result(None)
        return bool(wait([self._ended], timeout=seconds).done)

    def _run_loop(self) -> None:
        try:
            with asyncio.Runner(loop_factory=auto_loop_factory()) as runner, suppress(asyncio.CancelledError):
                runner.run(self._live())
        except BaseException as error:
            self._ended.set_exception(error)
        else:
            self._ended.set_result(None)

    async def _live(self) -> None:
        stop_asked = asyncio.wrap_future(self._stop_asked)
        migration = asyncio.create_task(startup.migrate(self._dsn))
        stop_asked.add_done_callback(lambda _: migration.cancel())
        await migration
        async with Replica(self._settings, self._dsn) as replica:
            on_ready = await self._prepare(replica)
            _tune_garbage_collection()
            server = uvicorn.Server(_configuration(replica))
            stop_asked.add_done_callback(lambda _: _drain(replica, server))
            serving = asyncio.create_task(server.serve([self._listener]))
            while not (server.started or serving.done()):
                await asyncio.sleep(_POLL_SECONDS)
            if not (server.should_exit or serving.done()):
                on_ready()
            await serving


def _tune_garbage_collection() -> None:
    """What exists by now lives for ever, and most of a batch's objects die before a first pass is due."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def _drain(replica: Replica, server: uvicorn.Server) -> None:
    replica.drain()
    server.should_exit = True


def _configuration(replica: Replica) -> uvicorn.Config:
    return uvicorn.Config(
        Uploads(replica.app),
        interface="asgi3",
        http=BoundedProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
    )
