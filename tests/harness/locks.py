"""Transactions that a test holds up half way."""

from contextlib import asynccontextmanager


@asynccontextmanager
async def inserts_paused(server, table):
    """Whoever inserts into the table waits, with no time limit of the lock's, until the block ends."""
    await server.sql(
        """CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
           AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END'"""
    )
    await server.sql(f"CREATE TRIGGER wait AFTER INSERT ON {table} EXECUTE FUNCTION wait()")
    async with server.connect() as connection:
        await connection.execute("SELECT pg_advisory_lock(1)")
        yield


def waiting_for(server, event):
    """How many transactions wait for this kind of lock. A paused insert waits for an `advisory` one."""
    return server.count(f"pg_stat_activity WHERE datname = current_database() AND wait_event = '{event}'")
