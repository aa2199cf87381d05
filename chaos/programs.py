"""What runs in the harness's children: Postgres's keeper, `requal serve`, and a worker."""

import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from chaos import handlers
from chaos.plants import PLANTS
from chaos.workloads import QUEUES
from requal.cli.commands.serve import serve
from requal.server.embedded import EmbeddedPostgres
from requal.server.files import write_private
from requal.worker import Worker

# Each replica would import these anew, as it starts or on first use.
for name in ("server.serve", "api.mcp.gateway", "outbound.mcp.session"):
    importlib.import_module(f"requal.{name}")
gc.freeze()  # or each child would copy all of that memory, only to find no garbage in it

_CONCURRENCY = 3


def keep_database(directory: Path, options: Mapping[str, str]) -> None:
    """Until SIGTERM. Whenever Postgres ends, this starts it again."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with EmbeddedPostgres(directory / "postgres", options=options) as postgres:
        write_private(directory / "url", postgres.url)  # whole or not at all: an empty URL means "embedded"
        while True:
            signal.pause()


def run_replica(directory: Path, environment: Mapping[str, str], plants: Iterable[str]) -> None:
    os.environ.update(environment)
    for plant in plants:
        PLANTS[plant].patch()
    serve(["--host", "127.0.0.1", "--port", "0", "--data-dir", str(directory)])


def run_worker(name: str, url: str, token: str, post: handlers.Post, is_async: bool) -> None:
    logging.basicConfig(level=logging.INFO, format="%(created).3f %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    handler = handlers.on_a_loop(post) if is_async else handlers.on_threads(post)
    Worker(handler, QUEUES, concurrency=_CONCURRENCY, drain_seconds=0, node=name, url=url, token=token).run()
