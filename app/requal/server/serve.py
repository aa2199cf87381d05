"""`requal serve`: takes the directory and the port, opens the database, and serves until told to stop."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from requal.contract import limits
from requal.server import first_principals, secret_keys, startup
from requal.server.data_directory import DataDirectory
from requal.server.embedded import MAX_CONNECTIONS, EmbeddedPostgres
from requal.server.errors import SetupError
from requal.server.files import write_private
from requal.server.listener import listen, url_of
from requal.server.processes import OtherProcesses
from requal.server.replica import Replica
from requal.server.service import DRAIN_SECONDS, Service
from requal.server.settings import Settings

log = logging.getLogger(__name__)

# Beside its pool, a replica has connections for exports, for signals, and to notice silence.
_OTHER_CONNECTIONS = limits.EXPORTS + 2
_LAST_THREADS_SECONDS = 0.3


def serve(host: str, port: int, data_dir: Path | None, processes: int = 1) -> None:
    """Owns the process: it takes over the signals, and ends it outright if a shutdown hangs."""
    drained = True
    with suppress(KeyboardInterrupt), startup.process() as settings, ExitStack() as resources:
        service, others = _assemble(settings, DataDirectory.at(data_dir), host, port, processes, resources)
        try:
            service.run(until=others.one_ended)
            others.require_running()
        finally:
            deadline = time.monotonic() + DRAIN_SECONDS
            others.ask_to_stop()
            drained = service.stop(DRAIN_SECONDS) & others.join(deadline)
    if not (drained and _other_threads_end()):
        _abandon()


def _assemble(
    settings: Settings, directory: DataDirectory, host: str, port: int, processes: int, resources: ExitStack
) -> tuple[Service, OtherProcesses]:
    first_principals.given_admin_token(settings)  # A bad one is refused before anything is created.
    secret_keys.keyring_of(settings)  # Likewise.
    external = startup.external_dsn(settings)
    if external is None:
        _check_connections(settings, processes)
    has_directory = _claim(directory, resources, required=external is None)
    if external is None:
        secret_keys.make_first(settings, directory)
    settings = secret_keys.with_own_keys(settings, directory)
    listener = resources.enter_context(listen(host, port))
    dsn = external or resources.enter_context(EmbeddedPostgres(directory.cluster.directory)).url
    url = url_of(listener)
    others = OtherProcesses(processes - 1, settings, dsn, listener)

    async def prepare(replica: Replica) -> Callable[[], None]:
        hints = await first_principals.ensure(replica, settings, directory)
        await others.start()
        if has_directory:
            write_private(directory.url, url)
        return partial(_announce, url, hints)

    return Service(settings, dsn, listener, prepare), others


def _check_connections(settings: Settings, processes: int) -> None:
    if (needed := processes * (settings.pool_size + _OTHER_CONNECTIONS)) >= MAX_CONNECTIONS:
        raise SetupError(
            f"{processes} processes may need {needed} connections, and the embedded database takes fewer "
            f"than {MAX_CONNECTIONS}. Lower --processes or REQUAL_POOL_SIZE, or set REQUAL_DATABASE_URL."
        )


def _claim(directory: DataDirectory, resources: ExitStack, *, required: bool) -> bool:
    """On an external database, a replica may share the directory, or have a read-only disk."""
    try:
        resources.enter_context(directory.claimed())
    except (SetupError, OSError):
        if required:
            raise
        return False
    # Clients send the tokens to this URL, so it must not outlast the server, and name a stranger's port.
    directory.url.unlink(missing_ok=True)
    resources.callback(directory.url.unlink, missing_ok=True)
    return True


def _announce(url: str, hints: list[str]) -> None:
    # One write, for a parent that reads the first line and closes the pipe.
    print("\n  ".join([f"Requal is ready at {url}", *hints]) + "\n", end="", flush=True)


def _other_threads_end() -> bool:
    """The interpreter would wait for these without limit."""
    deadline = time.monotonic() + _LAST_THREADS_SECONDS
    others = [t for t in threading.enumerate() if not t.daemon and t is not threading.current_thread()]
    for thread in others:
        thread.join(max(0, deadline - time.monotonic()))
    return not any(thread.is_alive() for thread in others)


def _abandon() -> NoReturn:
    log.error("Some work did not end in time, and was abandoned. Everything acknowledged is committed.")
    os._exit(1)
