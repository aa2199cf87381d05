"""All that a deployment keeps or shows, as text to search for secrets."""

from requal.services.runtime.idempotency import unpack

_LISTS = ("secrets", "targets", "channels", "push-workers", "deliveries", "operations", "events", "export")


async def all_traces(server):
    """Every row of every table, the stored answers unpacked, and what an admin can list."""
    tables = await server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [row for (table,) in tables for (row,) in await server.sql(f"SELECT t::text FROM {table} t")]
    stored = [unpack(body).decode() for (body,) in await server.sql("SELECT body FROM answers")]
    shown = [(await server.admin.send("GET", f"/v1/{path}")).raise_for_status().text for path in _LISTS]
    return "\n".join([*rows, *stored, *shown])
