"""A real, private Postgres that lives in a directory and runs for as long as its owner does."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from requal.server.errors import SetupError
from requal.server.files import exclusive
from requal.server.postgres import accounts
from requal.server.postgres.address import Address
from requal.server.postgres.cluster import DATABASE, ROLE, SUPERUSER, Cluster
from requal.server.postgres.postmaster import Postmaster, end_orphans, trim_log
from requal.server.postgres.programs import Programs
from requal.server.postgres.scratch import Scratch

log = logging.getLogger(__name__)

_START_SECONDS = 600.0  # Recovery after a crash can replay a gigabyte of log on a slow disk.
_STOP_SECONDS = 3.0
_WATCH_SECONDS = 0.2
_LONGEST_RESTART_PAUSE_SECONDS = 10.0

MAX_CONNECTIONS = 250  # Room for the largest REQUAL_POOL_SIZE, and a backup beside it.

_OPTIONS = {
    "fsync": "on",
    "jit": "off",
    "max_connections": str(MAX_CONNECTIONS),
    "timezone": "UTC",
    "unix_socket_permissions": "0700",
    "log_checkpoints": "off",
    # Statements and the details of errors quote stored values, which must stay out of the log.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


class EmbeddedPostgres:
    """Creates the database on first use, and restarts it if it dies. `options` are Postgres settings.

    An instance can be started again after `stop()`, and keeps its URL.
    """

    def __init__(self, directory: Path, *, options: Mapping[str, str] = {}) -> None:
        self._cluster = Cluster(directory.absolute())
        self._options = {**_OPTIONS, **options}
        self._scratch = Scratch(record=self._cluster.directory / "scratch")
        self._address: Address | None = None
        self._postmaster: Postmaster | None = None
        self._cleanup = ExitStack()
        self._stopping = threading.Event()
        self._stop_lock = threading.Lock()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> Address:
        if self._address is None:
            raise RuntimeError("The embedded database has no address until it is started.")
        return self._address

    @property
    def url(self) -> str:
        return self.url_for(DATABASE)

    def url_for(self, database_name: str, *, superuser: bool = False) -> str:
        """As a role that may create databases and no more, like one that a hosted Postgres hands out."""
        return self.address.url(database_name, role=SUPERUSER if superuser else ROLE)

    @property
    def pid(self) -> int | None:
        """The process id of Postgres's main process, while there is one."""
        postmaster = self._postmaster
        return postmaster.pid if postmaster and postmaster.is_running() else None

    def start(self) -> None:
        """Return once the database takes connections."""
        directory = self._cluster.directory
        self._cluster.make_private()
        with ExitStack() as cleanup:
            cleanup.enter_context(
                exclusive(directory / "lock", f"The embedded database in {directory} is already in use.")
            )
            self._stopping.clear()
            cleanup.callback(self._scratch.remove)
            launch = self._prepare()
            cleanup.callback(self._end_postmaster)
            self._launch(launch)
            watcher = threading.Thread(
                target=self._watch, args=[launch], name="postgres-watcher", daemon=True
            )
            watcher.start()
            cleanup.callback(watcher.join)
            self._cleanup = cleanup.pop_all()

    def stop(self) -> None:
        """Return once no process is left: within about four seconds, even if Postgres is frozen.

        Any thread may call it, any number of times.
        """
        self._stopping.set()
        with self._stop_lock:
            self._cleanup.close()

    def _prepare(self) -> Callable[[], Postmaster]:
        cluster, bundled = self._cluster, Programs.bundled()
        if cluster.data.exists():
            cluster.check_version()
            end_orphans(cluster, _STOP_SECONDS)
        self._scratch.remove()
        if not cluster.data.exists():
            cluster.create(bundled.run_by(accounts.for_initdb(), self._scratch), self._options)
        if account := accounts.for_server():
            account.take(cluster.data)
        cluster.data.chmod(0o700)  # Volume drivers and copies loosen it, and Postgres then refuses to start.
        port = self._address.port if self._address else int(self._options.get("port", 0))
        self._address = Address.of(cluster, self._scratch, port)
        options = {**self._address.server_options(), **self._options}
        return partial(Postmaster, cluster, bundled.run_by(account, self._scratch), options)

    def _launch(self, launch: Callable[[], Postmaster]) -> None:
        self._postmaster = launch()
        self._postmaster.wait_until_ready(_START_SECONDS, abandoned=self._stopping.is_set)

    def _end_postmaster(self) -> None:
        if self._postmaster is not None:
            self._postmaster.end(_STOP_SECONDS)
            self._postmaster = None
        end_orphans(self._cluster, patience_seconds=0)

    def _watch(self, launch: Callable[[], Postmaster]) -> None:
        pause = _WATCH_SECONDS
        while not self._stopping.wait(pause):
            trim_log(self._cluster)
            if self.pid is not None:
                pause = _WATCH_SECONDS
                continue
            log.warning("The embedded Postgres has stopped; starting it again")
            try:
                self._end_postmaster()
                self._launch(launch)
            except (SetupError, OSError) as error:
                log.error("%s", error)
                pause = min(pause * 2, _LONGEST_RESTART_PAUSE_SECONDS)
