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

from requal.server import first_principals, secret_keys, startup
from requal.server.data_directory import DataDirectory
from requal.server.embedded import EmbeddedPostgres
from requal.server.errors import SetupError
from requal.server.files import write_private
from requal.server.listener import listen, url_of
from requal.server.replica import Replica
from requal.server.service import Service
from requal.server.settings import Settings

log = logging.getLogger(__name__)

# With the four seconds that the embedded database may take to stop, this keeps shutdown under ten.
_DRAIN_SECONDS = 5.0
_LAST_THREADS_SECONDS = 0.3


def serve(host: str, port: int, data_dir: Path | None) -> None:
    """Owns the process: it takes over the signals, and ends it outright if a shutdown hangs."""
    drained = True
    with suppress(KeyboardInterrupt), startup.process() as settings, ExitStack() as resources:
        service = _assemble(settings, DataDirectory.at(data_dir), host, port, resources)
        try:
            service.run()
        finally:
            drained = service.stop(_DRAIN_SECONDS)
    if not (drained and _other_threads_end()):
        _abandon()


def _assemble(
    settings: Settings, directory: DataDirectory, host: str, port: int, resources: ExitStack
) -> Service:
    first_principals.given_admin_token(settings)  # A bad one is refused before anything is created.
    secret_keys.keyring_of(settings)  # Likewise.
    external = startup.external_dsn(settings)
    has_directory = _claim(directory, resources, required=external is None)
    if external is None:
        secret_keys.make_first(settings, directory)
    settings = secret_keys.with_own_keys(settings, directory)
    listener = resources.enter_context(listen(host, port))
    dsn = external or resources.enter_context(EmbeddedPostgres(directory.cluster.directory)).url
    url = url_of(listener)

    async def prepare(replica: Replica) -> Callable[[], None]:
        hints = await first_principals.ensure(replica, settings, directory)
        if has_directory:
            write_private(directory.url, url)
        return partial(_announce, url, hints)

    return Service(settings, dsn, listener, prepare)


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
