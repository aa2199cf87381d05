"""Endings that a run meets only when its last fault falls just so."""

import json

import pytest

from chaos.checker.convergence import fates
from chaos.checker.ledger import Ledger
from tests.services.operations.conftest import start
from tests.services.operations.support import resolve

__all__ = ["start"]


@pytest.fixture
def fate(admin):
    async def fate():
        export = (await admin.send("GET", "/v1/export")).text
        return fates(Ledger([json.loads(line) for line in export.splitlines()]))["dev"]

    return fate


async def test_an_unknown_send_explains_its_task_from_when_a_person_is_called_until_it_is_settled(
    server, admin, start, fate
):
    await admin.post("/v1/policies", decision="allow")
    frozen = await start("dev")
    await frozen.propose()
    await frozen.begin()
    await admin.recover("dev")
    assert await fate() == "stuck"

    await server.sweep("unknown_operations")
    assert await fate() == "incident"

    await frozen.record("unknown")
    await frozen.act("stopped")
    assert await admin.blockers("dev") == ["operation_unknown"]
    assert [one.mended_at for one in await admin.list("/v1/incidents")] == [None]
    assert await fate() == "incident"

    await resolve(admin, frozen.operation, "not_applied")
    assert await fate() == "stuck"
