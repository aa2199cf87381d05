"""Writes this version's stored dump: `.venv/bin/python -m tests.upgrade.make`.

It is a file of `requal backup`, with one more member: what the API answered about each record.
The dump of a released version is never written again.
"""

import asyncio
import json
import tempfile
import zipfile
from pathlib import Path

import httpx

from requal import __version__
from requal.server.embedded import EmbeddedPostgres
from requal.store.database.migrations import declared_schema
from tests.harness.actors import Actor
from tests.harness.server import SECRET_KEY, serving
from tests.server.support import Server, requal, sql
from tests.services.delivery.support import receiving
from tests.upgrade import records

DUMPS = Path(__file__).with_name("dumps")
MEMBER = "expected.json"

# The list that gives the values of a route's parameter. For `name`, it is the route's own.
_LISTS = {"task_id": "tasks", "grant_id": "grants", "incident_id": "incidents", "delivery_id": "deliveries"}
_LISTS |= {"operation_id": "operations", "question_id": "questions"}
# The export is verified instead, and a summary is of a window that ends now.
_NO_RECORDS = ("/v1/export", "/v1/summary")


def stop_the_clock(url):
    """At the service's last beat, since leases and approvals would run out."""
    signature = "requal_now() RETURNS timestamptz LANGUAGE sql STABLE"
    sql(url, f"CREATE OR REPLACE FUNCTION {signature} RETURN (SELECT beat_at FROM service)")


async def _values(admin, route, parameter):
    if parameter == "name":
        return [item.name for item in await admin.list(route.partition("/{")[0])]
    if parameter in _LISTS:
        return [item.id for item in await admin.list(f"/v1/{_LISTS[parameter]}", limit=500)]
    tasks = await _values(admin, route, "task_id")
    attempts = [attempt for task in tasks for attempt in await admin.list(f"/v1/tasks/{task}/attempts")]
    return {
        "attempt_id": [attempt.id for attempt in attempts],
        "report_id": [attempt.report.id for attempt in attempts if attempt.report],
    }[parameter]


async def _read_all(admin):
    """By path, the answer of every route that reads, for every record."""
    answers = {}
    for route, methods in (await admin.get("/openapi.json"))["paths"].items():
        if "get" in methods and route.startswith("/v1/") and route not in _NO_RECORDS:
            parameter = route.partition("{")[2].partition("}")[0]
            is_list = any(each.get("name") == "cursor" for each in methods["get"].get("parameters", ()))
            for value in await _values(admin, route, parameter) if parameter else [""]:
                path = route.format_map({parameter: value}) + "?limit=500" * is_list
                answers[path] = await admin.call("GET", path)
    return answers


async def _fill(url):
    async with receiving() as receiver, httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
        return await records.make_all(Actor(http, records.ADMIN_TOKEN, "admin"), receiver)


async def _place_events(dsn):
    """Or the reading after the backup would, and give them other cursors than a later one."""
    async with serving(dsn, records.ADMIN_TOKEN) as server:
        await server.sweep("feed")


async def _answers(dsn):
    async with serving(dsn, records.ADMIN_TOKEN, public_url=records.PUBLIC_URL) as server:
        return {name: await _read_all(server.admin.within(name)) for name in records.WORKSPACES}


def make(file):
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary) / "data"
        with Server(
            directory, REQUAL_ADMIN_TOKEN=records.ADMIN_TOKEN, REQUAL_SECRET_KEY=SECRET_KEY
        ) as server:
            secrets = asyncio.run(_fill(server.ready().url))
            assert server.stop() == 0
        with EmbeddedPostgres(directory / "postgres") as postgres:
            asyncio.run(_place_events(postgres.url))
            tables = declared_schema().tables
            if empty := [name for name in tables if not sql(postgres.url, f"SELECT count(*) FROM {name}")]:
                raise SystemExit(f"No record is made in {', '.join(empty)}. Add one to records.py.")
        backup = requal("backup", file, "--data-dir", directory, "--overwrite", "--without-tokens")
        assert backup.exit_code == 0, backup.stderr
        with EmbeddedPostgres(directory / "postgres") as postgres:
            stop_the_clock(postgres.url)
            expected = {"secrets": secrets, "answers": asyncio.run(_answers(postgres.url))}
    with zipfile.ZipFile(file, "a", zipfile.ZIP_LZMA) as archive:
        archive.writestr(MEMBER, json.dumps(expected))
    file.chmod(0o644)


if __name__ == "__main__":
    make(file := DUMPS / f"{__version__}.zip")
    print(f"Wrote {file} ({file.stat().st_size:,} bytes).")
