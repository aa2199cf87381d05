"""One cluster for each test process, and a fresh copy of a migrated database for each test."""

import asyncio
import os
import secrets
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlsplit

import asyncpg

from requal.server.database_url import to_dsn
from requal.server.embedded import EmbeddedPostgres
from requal.store.database.migrations import migrate

MOVABLE_CLOCK = """
    CREATE TABLE test_clock AS SELECT interval '0' AS ahead;
    CREATE OR REPLACE FUNCTION requal_now() RETURNS timestamptz LANGUAGE sql STABLE
        RETURN clock_timestamp() + (SELECT ahead FROM test_clock);
"""

# No test cuts the power, and making and dropping a database is most of what a test costs Postgres.
THROWAWAY = {
    "fsync": "off",
    "full_page_writes": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "wal_init_zero": "off",
    "shared_buffers": "32MB",
}


class Cluster:
    def __init__(self, url):
        self.url = url
        self.template = f"requal_template_{secrets.token_hex(4)}"

    def url_for(self, database):
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}/{database}?{parts.query}".rstrip("?")

    async def execute(self, sql, database=None):
        connection = await asyncpg.connect(self.url_for(database) if database else self.url)
        try:
            await connection.execute(sql)
        finally:
            await connection.close()

    async def make_template(self):
        await self.execute(f"CREATE DATABASE {self.template}")
        await migrate(self.url_for(self.template))
        await self.execute(MOVABLE_CLOCK, self.template)

    @asynccontextmanager
    async def database(self, *, migrated=True):
        name = f"requal_test_{secrets.token_hex(4)}"
        template = self.template if migrated else "template0"
        await self.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        try:
            yield self.url_for(name)
        finally:
            await self.drop(name)

    async def drop(self, name):
        try:
            await self.execute(f"DROP DATABASE {name} WITH (FORCE)")
        except asyncpg.InsufficientPrivilegeError:  # Autovacuum is in it, and only a plain drop may end that.
            ours = f"FROM pg_stat_activity WHERE datname = '{name}' AND usename = current_user"
            await self.execute(f"SELECT pg_terminate_backend(pid) {ours}")
            await self.execute(f"DROP DATABASE {name}")


@contextmanager
def running_cluster(directory):
    """Embedded, unless REQUAL_TEST_DATABASE_URL names a server on which the tests may create databases."""
    if url := os.environ.get("REQUAL_TEST_DATABASE_URL"):
        cluster = Cluster(to_dsn(url))
        asyncio.run(cluster.make_template())
        yield cluster
        asyncio.run(cluster.execute(f"DROP DATABASE {cluster.template}"))
        return
    with EmbeddedPostgres(directory, options=THROWAWAY) as postgres:
        cluster = Cluster(postgres.url)
        asyncio.run(cluster.make_template())
        yield cluster
