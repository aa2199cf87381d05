"""The Postgres that every system shares, and the Requal servers that are started on it."""

import asyncio
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import asyncpg
import psutil

from requal import Client
from requal.contract.tokens import new_token
from requal.server.embedded import EmbeddedPostgres

ROOT = Path(__file__).parents[2]


@dataclass
class Server:
    dsn: str
    url: str
    process: psutil.Process
    without: tuple[str, ...]
    admin: str
    coordinator: str
    worker: str
    reviewer: str

    def environment(self) -> dict[str, str]:
        tokens = f"{self.coordinator} {self.worker} {self.reviewer}"
        return {"REQUAL_URL": self.url, "BENCH_TOKENS": tokens, "BENCH_ADMIN": self.admin}

    def steps(self) -> dict[str, float]:
        """The round trips and row writes that requests have taken so far."""
        with Client(self.url, self.admin) as admin:
            found = re.findall(r'requal_database_(\w+)_total\{cause="requests"\} (\S+)', admin.metrics())
        return {name: float(count) for name, count in found}


class Stage:
    def __init__(self, postgres: EmbeddedPostgres, directory: Path) -> None:
        self._postgres, self._directory = postgres, directory
        self._numbers = itertools.count()
        self.admin, self.key = new_token(), new_token()

    @property
    def postgres_pid(self) -> int | None:
        return self._postgres.pid

    def sql(self, dsn: str, query: str) -> Any:
        """As the superuser, on the database that `dsn` names."""
        database = dsn.partition("?")[0].rpartition("/")[2]

        async def run() -> Any:
            connection = await asyncpg.connect(self._postgres.url_for(database, superuser=True))
            try:
                return await (connection.fetchval if query.startswith("SELECT") else connection.execute)(
                    query
                )
            finally:
                await connection.close()

        return asyncio.run(run())

    @contextmanager
    def database(self) -> Iterator[str]:
        name, home = f"bench_{next(self._numbers)}", self._postgres.url
        self.sql(home, f"CREATE DATABASE {name} OWNER {self.sql(home, _OWNER)}")
        yield self._postgres.url_for(name)
        self.sql(home, f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def server(self, dsn: str, processes: int = 1, without: tuple[str, ...] = ()) -> Iterator[Server]:
        """`requal serve` with no setting changed; and as it is shipped, unless some designs are taken out."""
        settings = {
            "REQUAL_DATABASE_URL": dsn,
            "REQUAL_ADMIN_TOKEN": self.admin,
            "REQUAL_SECRET_KEY": self.key,
        }
        options = ["--port=0", f"--processes={processes}", f"--data-dir={self._directory / 'data'}"]
        command = [sys.executable, *module("requal", without), "serve", *options]
        with subprocess.Popen(
            command, env=plain_environment() | settings, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                url = process.stdout.readline().split()[-1]
                with Client(url, self.admin) as admin:
                    tokens = [
                        admin.principals.create(f"{role}-{next(self._numbers)}", roles=[role]).token
                        for role in ("coordinator", "worker", "reviewer")
                    ]
                yield Server(dsn, url, psutil.Process(process.pid), without, self.admin, *tokens)
            finally:
                process.terminate()

    @contextmanager
    def fresh_server(self, processes: int = 1, without: tuple[str, ...] = ()) -> Iterator[Server]:
        with self.database() as dsn, self.server(dsn, processes, without) as server:
            yield server

    def facts(self) -> dict[str, Any]:
        home = self._postgres.url
        settings = {name: self.sql(home, f"SELECT current_setting('{name}')") for name in _SETTINGS}
        return {"cores": os.cpu_count(), "python": sys.version.split()[0], **settings}


_OWNER = "SELECT datdba::regrole::text FROM pg_database WHERE datname = current_database()"
_SETTINGS = ("server_version", "fsync", "synchronous_commit")


def module(name: str, without: tuple[str, ...] = ()) -> list[str]:
    """Python's arguments to run it."""
    return ["-m", "benchmarks.without", "+".join(without), name] if without else ["-m", name]


def plain_environment() -> dict[str, str]:
    left_out = ("REQUAL_", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.startswith(left_out)}


@contextmanager
def stage() -> Iterator[Stage]:
    with (
        tempfile.TemporaryDirectory() as directory,
        EmbeddedPostgres(Path(directory, "postgres")) as postgres,
    ):
        yield Stage(postgres, Path(directory))
