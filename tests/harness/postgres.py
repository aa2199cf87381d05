"""One cluster for each test process, and a fresh copy of a migrated database for each test."""

import asyncio
import os
import secrets
from contextlib import ExitStack, asynccontextmanager, contextmanager
from urllib.parse import urlsplit

import psycopg

from requal.server.database_url import to_dsn
from requal.server.embedded import EmbeddedPostgres
from requal.store.database.migrations import migrate

MOVABLE_CLOCK = """
    CREATE TABLE test_clock AS SELECT interval '0' AS ahead;
    CREATE OR REPLACE FUNCTION requal_now() RETURNS timestamptz LANGUAGE sql STABLE
        RETURN clock_timestamp() + (SELECT ahead FROM test_clock);
"""

# No test cuts the power, and making and dropping a database is much of what a test costs Postgres.
THROWAWAY = {
    "fsync": "off",
    "full_page_writes": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "wal_init_zero": "off",
    "shared_buffers": "32MB",
}

_CATALOGS = """
    SELECT string_agg(relname, ', ') FROM pg_class
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND NOT relisshared
"""


def url_for(url, database):
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}/{database}?{parts.query}".rstrip("?")


class Cluster:
    """Its one connection serves every test, so it is of a kind that belongs to no event loop."""

    def __init__(self, url, connection):
        self.url, self._connection = url, connection
        self._template = f"requal_template_{secrets.token_hex(4)}"

    def make_template(self):
        self._connection.execute(f"CREATE DATABASE {self._template}")
        asyncio.run(migrate(url := url_for(self.url, self._template)))
        with psycopg.connect(url, autocommit=True) as template:
            template.execute(MOVABLE_CLOCK)
            # Compact catalogs are quicker to copy and to read. Our tables stay as a migration leaves them.
            template.execute(f"VACUUM FULL {template.execute(_CATALOGS).fetchone()[0]}")
        psycopg.connect(url).close()  # which writes the cache of the catalogs anew, for every copy

    def drop_template(self):
        self._drop(self._template)

    @asynccontextmanager
    async def database(self, *, migrated=True):
        name = f"requal_test_{secrets.token_hex(4)}"
        template = self._template if migrated else "template0"
        create = f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY"
        await asyncio.to_thread(self._connection.execute, create)
        try:
            yield url_for(self.url, name)
        finally:
            await asyncio.to_thread(self._drop, name)

    def _drop(self, name):
        execute = self._connection.execute
        try:
            execute(f"DROP DATABASE {name} WITH (FORCE)")
        except (
            psycopg.errors.InsufficientPrivilege
        ):  # Autovacuum is in it, and only a plain drop may end that.
            ours = f"FROM pg_stat_activity WHERE datname = '{name}' AND usename = current_user"
            execute(f"SELECT pg_terminate_backend(pid) {ours}")
            execute(f"DROP DATABASE {name}")


@contextmanager
def running_cluster(directory):
    """Embedded, unless REQUAL_TEST_DATABASE_URL names a server on which the tests may create databases."""
    with ExitStack() as resources:
        if given := os.environ.get("REQUAL_TEST_DATABASE_URL"):
            url = to_dsn(given)
        else:
            url = resources.enter_context(EmbeddedPostgres(directory, options=THROWAWAY)).url
        cluster = Cluster(url, resources.enter_context(psycopg.connect(url, autocommit=True)))
        cluster.make_template()
        resources.callback(cluster.drop_template)
        yield cluster
