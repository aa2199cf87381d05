"""Only an expected race for a unique key is run again. Any other violation is a fault, and is logged."""

import asyncio

import pytest

from requal.store.queries import tasks
from tests.harness.actors import refused
from tests.harness.server import eventually


async def test_a_violation_that_a_lock_should_have_prevented_is_a_logged_fault(server, admin, caplog):
    await server.sql("CREATE UNIQUE INDEX planted ON principals ((1))")
    with refused("internal_error"):
        await admin.post("/v1/principals", name="second", roles=["worker"])
    assert 'unique constraint "planted"' in caplog.text
    await server.sql("DROP INDEX planted")


async def test_a_key_that_is_lost_at_every_try_is_a_logged_fault(pm, monkeypatch, caplog):
    async def sees_none(db, ids):
        return set()

    await pm.create("a")
    monkeypatch.setattr(tasks, "existing_ids", sees_none)
    with refused("internal_error"):
        await pm.create("a")
    assert 'unique constraint "tasks_pkey"' in caplog.text


@pytest.mark.parametrize(
    ("look", "second_id", "code"),
    [("existing_ids", "a", "already_exists"), ("key_holders", "b", "key_in_use")],
)
async def test_the_loser_of_a_race_for_an_id_or_a_key_is_told_so(
    server, pm, monkeypatch, caplog, look, second_id, code
):
    real, looked, won = getattr(tasks, look), [], asyncio.Event()

    async def then_wait(db, wanted):
        found = await real(db, wanted)
        looked.append(found)
        if len(looked) == 1:
            await won.wait()
        return found

    spec = {"input": 1, "continuity_key": "k" if code == "key_in_use" else None}
    winner = pm.on(await server.another())
    monkeypatch.setattr(tasks, look, then_wait)
    loser = asyncio.create_task(pm.create(second_id, **spec))
    await eventually(lambda: looked)
    await winner.create("a", **spec)
    won.set()
    with refused(code):
        await loser
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
