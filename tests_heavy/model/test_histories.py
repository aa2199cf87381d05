"""A real server's ledger is a path through the model; a tampered one, or a buggy server's, is not.

The fault harness puts each of its own runs through the same check.
"""

import asyncio
import json
import re
from copy import deepcopy

import pytest
from click.testing import CliRunner

from model import spin
from model.__main__ import main
from model.histories import replay
from requal.rules import sends
from requal.services.attempts import fencing
from tests.harness.server import eventually
from tests.services.gateway import support as gateway
from tests.services.operations.support import approve, resolve

# A lease's end and a connection's address are not in the ledger.
UNRECORDED = {"LEASE_ENDS", "RECONNECT"}
EVIDENCE = {"action": "POST /refunds", "read": "GET /refunds", "applied": "size(answer.body.data) > 0"}


@pytest.fixture
def export(admin):
    async def export():
        return [json.loads(line) for line in (await admin.send("GET", "/v1/export")).text.splitlines()]

    return export


@pytest.fixture
def a_worker_sends(server, admin, approver, start, successor, register):
    async def play():
        lookup = await register(rejects_late_requests=True, replay_window_seconds=600)
        agent = await start("dev")
        await approve(approver, await agent.propose(), ttl_seconds=900)
        await agent.begin()
        agent = await successor()
        await agent.propose()
        await agent.begin()  # a replay
        await agent.record("unknown")
        await agent.look_up("absent_final")
        await server.advance(901)
        lookup.reply = "absent_final"
        await server.sweep()
        await approve(approver, await agent.propose())
        await agent.begin()  # under a new key
        await resolve(approver, await agent.record("unknown"), "not_applied")
        await approver.post(agent.path("deny"), reason="Enough.")
        await admin.post("/v1/tasks/dev/stop")

    return play


@pytest.fixture
def the_gateway_sends(server, admin, worker, start, target, connect):
    async def play():
        await admin.post("/v1/policies", decision="allow")
        await connect(evidence=[EVIDENCE])
        agent, answered = gateway.Agent(worker, (await start("pay")).assignment), asyncio.Event()
        target.script = [gateway.held_until(answered)]
        asking = asyncio.create_task(agent.refund())
        await eventually(lambda: target.effects)
        await server.advance(36)
        await server.sweep("unknown_operations", "lookups")
        answered.set()
        await asking

    return play


def nth(export, kind, number=0):
    return [line for line in export if line.get("kind") == kind][number]


def drop(kind, number=0):
    return lambda export: export.remove(nth(export, kind, number))


def alter(kind, number=0, /, **data):
    return lambda export: nth(export, kind, number)["data"].update(data)


def move_before(kind, later, number):
    def move(export):
        export.remove(event := nth(export, kind))
        export.insert(export.index(nth(export, later, number)), event)

    return move


def send_as_the_first_attempt(export):
    alter("operation.begun", 1, attempt_id=nth(export, "task.released")["data"]["attempt_id"])(export)


def forge_the_poll(export):
    nth(export, "operation.looked_up", 1)["actor"] = "worker"


TAMPERINGS = [
    (drop("operation.approved"), "refuses it: PERMISSION"),
    (drop("attempt.ended"), "refuses it: ONE_ATTEMPT"),
    (drop("operation.orphaned"), "is PROPOSE, and the model refuses it"),
    (send_as_the_first_attempt, "refuses it: LEASE"),
    (move_before("task.stopping", "operation.begun", 2), "refuses it: STOP_AT_BEGIN"),
    (alter("operation.begun", 1, idempotency_key="op-2"), "send 2 and key 1"),
    (alter("operation.result", operation_state="not_applied"), "has the operation UNKNOWN"),
    (alter("operation.resolved", send=2), "refuses it: SEEN_SEND"),
    (alter("target.set", 1, rejects_late_requests=False), "has the operation UNKNOWN"),
    (alter("target.set", 1, replay_window_seconds=None), "is PROPOSE, and the model refuses it"),
    (forge_the_poll, "has the operation UNKNOWN"),
    (lambda export: nth(export, "operation.denied").update(kind="operation.doubted"), "no such move"),
]


async def test_a_real_ledger_makes_every_move_and_is_refused_once_tampered_with(
    a_worker_sends, the_gateway_sends, export
):
    await a_worker_sends()
    await the_gateway_sends()
    real = await export()
    moves = set(re.findall(r"move == ([A-Z_]+)", (spin.FOLDER / "service.pml").read_text()))

    assert replay(real).strays == []
    assert set(replay(real).moves) == moves - UNRECORDED
    for tamper, why in TAMPERINGS:
        tamper(tampered := deepcopy(real))
        assert re.search(why, "\n".join(replay(tampered).strays)), why


async def test_a_server_with_planted_bugs_is_refused(server, admin, start, export, monkeypatch):
    monkeypatch.setattr(fencing, "barrier", lambda *_: None)
    monkeypatch.setattr(sends, "may_replay", lambda history, *_: sends.effect_of(history) == "unknown")
    await admin.post("/v1/policies", decision="allow")
    await admin.put("/v1/targets/brief", replay_window_seconds=600)
    blind, late, deaf = [await start(task) for task in ("blind", "late", "deaf")]
    await blind.send("unknown")
    await blind.begin()
    await late.propose(target="brief")
    await late.begin()
    await late.record("unknown")
    await server.advance(600)
    await late.begin()
    await admin.post("/v1/tasks/deaf/stop")
    await deaf.propose(action="other")

    said = CliRunner().invoke(main, ["replay", "-"], input="\n".join(map(json.dumps, await export())))

    assert said.exit_code == 3
    assert set(re.findall(r"task/(\w+).*: (\w+)$", said.output, re.M)) == {
        ("blind", "REPLAY_SAFE"),
        ("late", "REPLAY_WINDOW"),
        ("deaf", "STOP_AT_BEGIN"),
    }
