"""The declared schema, the migrated one and the published spec agree, and a bug would fail closed."""

import json
import re
from pathlib import Path

import asyncpg
import pytest
from sqlalchemy import create_mock_engine
from sqlmodel import SQLModel

from requal.api.app import App
from requal.contract.base import Request
from requal.contract.problems import PROBLEM_TYPES
from requal.store.database.migrations import migrate, schema_differences

ROOT = Path(__file__).parents[2]

_DEFINITIONS = """
    SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename <> 'alembic_version'
    UNION SELECT conrelid::regclass || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace AND contype IN ('c', 'f')
"""


async def test_the_migrations_give_the_declared_schema(cluster):
    statements = []
    engine = create_mock_engine(
        "postgresql+asyncpg://", lambda sql, *_: statements.append(str(sql.compile(engine)))
    )
    SQLModel.metadata.create_all(engine, checkfirst=False)
    async with cluster.database(migrated=False) as migrated, cluster.database(migrated=False) as declared:
        await migrate(migrated)
        assert await schema_differences(migrated) == []
        # Alembic compares neither checks nor the conditions of partial indexes.
        assert await definitions(migrated) == await definitions(declared, ";".join(statements))


async def definitions(dsn, first="SELECT"):
    connection = await asyncpg.connect(dsn)
    try:
        await connection.execute(first)
        return {row[0] for row in await connection.fetch(_DEFINITIONS)}
    finally:
        await connection.close()


async def test_the_database_itself_refuses_to_break_an_invariant(server, pm, worker, reviewer):
    await pm.create("a", continuity_key="k")
    await pm.create("b", continuity_key="other")
    await reviewer.review(await worker.run("a"), "reject")
    await worker.claim("a")
    for statement, guard in {
        "UPDATE attempts SET ended_at = NULL, ending = NULL": "one_live_attempt",
        "UPDATE tasks SET continuity_key = 'k'": "one_holder_per_key",
        "UPDATE attempts SET release_id = id": "attempts_release_id_fkey",
        "UPDATE tasks SET state = 'active'": "active_is_released",
        "UPDATE tasks SET state = 'done'": "done_is_judged",
        **{
            f"UPDATE {table} SET workspace = 'x'": "immutable"
            for table in ("reports", "releases", "reviews", "events")
        },
    }.items():
        with pytest.raises(asyncpg.PostgresError, match=guard):
            await server.sql(statement)


async def test_readiness_fails_on_another_schema_and_liveness_does_not(server):
    await server.sql("UPDATE alembic_version SET version_num = 'later'")
    ready = await server.http.get("/health/ready")
    assert (ready.status_code, ready.json()["checks"]["schema"]["status"]) == (503, "fail")
    assert (await server.http.get("/health/live")).json()["status"] == "pass"


def test_the_published_spec_is_the_one_that_the_code_gives():
    published = json.loads((ROOT / "openapi" / "openapi.json").read_text(encoding="utf-8"))
    assert published == json.loads(json.dumps(App(None).openapi())), "Run scripts/openapi."


def test_the_spec_lists_every_problem_code_under_some_route_and_the_code_raises_no_other():
    listed = set(re.findall(r"#/components/examples/(\w+)", json.dumps(App(None).openapi()["paths"])))
    outside_the_spec = {"internal_error", "method_not_allowed", "not_installed", "operation_repeated"}
    assert listed == PROBLEM_TYPES.keys() - outside_the_spec
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "app").rglob("*.py"))
    assert set(re.findall(r'(?<![\w.])refusal\(\s*"(\w+)"', source)) <= PROBLEM_TYPES.keys()


def test_a_field_that_may_be_left_out_has_its_default_in_words_so_that_no_generator_requires_it():
    schemas = App(None).openapi()["components"]["schemas"]
    for schema in schemas.values():
        defaulted = {name for name, field in schema.get("properties", {}).items() if "default" in field}
        assert defaulted <= set(schema.get("required", ()))
    assert schemas["Claim"]["properties"]["queues"]["description"] == 'Default: `["default"]`.'


def test_every_example_in_the_spec_is_a_valid_request():
    models = [Request]
    for model in models:
        models += model.__subclasses__()
    by_name = {model.__name__: model for model in models if model.__module__.startswith("requal.contract")}
    schemas = App(None).openapi()["components"]["schemas"]
    examples = [(name, example) for name, schema in schemas.items() for example in schema.get("examples", [])]
    for name, example in examples:
        by_name[name].model_validate(example)
    assert len(examples) > 20
