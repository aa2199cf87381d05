"""The system under test: Postgres, two replicas and some workers, each started again when it ends."""

import asyncio
import secrets
import signal
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import asyncpg
import psutil

from chaos import programs
from chaos.children import Child
from chaos.handlers import Post
from chaos.plants import PLANTS
from requal.server.files import read_line

_REPLICAS, _WORKERS = 2, 6
_POLL_SECONDS = 0.1
_START_SECONDS = 300
_DATABASE_STOP_SECONDS = 10


class Member:
    """A place in the fleet, and the process that fills it now."""

    def __init__(self, name: str, start: Callable[[], Child], url_file: Path | None = None) -> None:
        self.name = name
        self.child = start()
        self.is_frozen = self.is_doomed = False
        self._start, self._url_file = start, url_file

    @property
    def port(self) -> int | None:
        """A replica's, while it is certain to hold it."""
        if self._url_file and not self.is_doomed and self.child.exit_code is None:
            with suppress(FileNotFoundError):
                return int(self._url_file.read_text().rpartition(":")[2])
        return None

    @property
    def is_well(self) -> bool:
        is_up = self.port is not None if self._url_file else self.child.exit_code is None
        return is_up and not (self.is_frozen or self.is_doomed)

    def restart(self) -> None:
        if self._url_file:
            self._url_file.unlink(missing_ok=True)
        self.child, self.is_doomed = self._start(), False


class Fleet:
    def __init__(self, directory: Path, plants: tuple[str, ...]) -> None:
        self.admin_token = secrets.token_hex(16)
        self.replicas: list[Member] = []
        self.workers: list[Member] = []
        self.mishaps: list[str] = []
        """What went wrong with no fault to blame: a process that ended, a refusal that no race explains."""
        self._directory, self._plants = directory, plants
        self._url_file = directory / "database" / "url"

    def __enter__(self) -> Self:
        options = dict(ChainMap(*(dict(PLANTS[name].postgres_options) for name in self._plants)))
        self._keeper = Child(self._log("database"), programs.keep_database, self._url_file.parent, options)
        return self

    def __exit__(self, *_: object) -> None:
        for member in (*self.workers, *self.replicas):
            member.child.end()
        self._keeper.end(_DATABASE_STOP_SECONDS)

    def ports(self) -> list[int]:
        return [port for replica in self.replicas if (port := replica.port)]

    async def start_service(self) -> None:
        await self._until_started(self._url_file.exists, [self._keeper])
        self.replicas = [self._replica(f"replica-{number}") for number in range(_REPLICAS)]
        await self._until_started(lambda: len(self.ports()) == _REPLICAS, [r.child for r in self.replicas])
        for sql in filter(None, (PLANTS[name].sql for name in self._plants)):
            await self._execute(sql)

    async def make_durable(self) -> None:
        """All that has been committed so far, even by a Postgres that is planted to put off its writes."""
        await self._execute("SET synchronous_commit = on; UPDATE service SET beat_at = beat_at")

    def start_workers(self, url: str, tokens: list[str], post: Post) -> None:
        def worker(number: int) -> Member:
            name, is_async = f"worker-{number}", number % 2 == 1
            arguments = (name, url, tokens[number * len(tokens) // _WORKERS], post, is_async)
            return Member(name, lambda: Child(self._log(name), programs.run_worker, *arguments))

        self.workers = [worker(number) for number in range(_WORKERS)]

    async def supervise(self) -> None:
        """A replica that starts while Postgres is down gives up, as it should, and is started again too."""
        has_been_up: set[Child] = set()
        while True:
            for member in (*self.replicas, *self.workers):
                if member.is_well:
                    has_been_up.add(member.child)
                elif (code := member.child.exit_code) is not None:
                    if member.child in has_been_up and not member.is_doomed:
                        self.mishaps.append(f"{member.name} exited by itself, with code {code}")
                    has_been_up.discard(member.child)
                    member.restart()
            await asyncio.sleep(_POLL_SECONDS)

    async def database_is_up(self) -> bool:
        try:
            await self._execute("SELECT 1")
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
            return False
        return True

    def restart_postgres(self) -> bool:
        """A fast shutdown, which ends every session and rolls back its transaction."""
        return _signal(self._keeper.descendants()[:1], signal.SIGINT)

    def crash_postgres(self) -> bool:
        """All its processes at once, so that whatever was only in its memory is lost."""
        return _signal(self._keeper.descendants(), signal.SIGKILL)

    def _replica(self, name: str) -> Member:
        home = self._directory / name
        environment = {
            "REQUAL_DATABASE_URL": read_line(self._url_file),
            "REQUAL_ADMIN_TOKEN": self.admin_token,
            "REQUAL_POOL_SIZE": "6",  # each restart opens them all anew
        }
        arguments = (home, environment, self._plants)
        return Member(name, lambda: Child(self._log(name), programs.run_replica, *arguments), home / "url")

    def _log(self, name: str) -> Path:
        return self._directory / f"{name}.log"

    async def _execute(self, sql: str) -> None:
        connection = await asyncpg.connect(read_line(self._url_file), timeout=10)
        try:
            await connection.execute(sql)
        finally:
            connection.terminate()

    async def _until_started(self, is_ready: Callable[[], bool], children: list[Child]) -> None:
        async with asyncio.timeout(_START_SECONDS):
            while not is_ready():
                if any(child.exit_code is not None for child in children):
                    raise RuntimeError(f"A process failed to start. Its log is in {self._directory}.")
                await asyncio.sleep(_POLL_SECONDS)


def _signal(processes: list[psutil.Process], number: int) -> bool:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    return bool(processes)
