"""The database of each released version must still open, say what it said, and take more work."""

import pytest

from requal import __version__
from requal.store.database.migrations import schema_differences
from requal.store.queries.secrets import not_under
from tests.harness.actors import Actor
from tests.harness.server import serving
from tests.harness.traces import all_traces
from tests.server.support import requal
from tests.services.delivery.support import receiving
from tests.services.gateway.support import Target
from tests.upgrade.make import DUMPS
from tests.upgrade.records import ADMIN_TOKEN, PAYMENTS_KEY, connect_payments, create_once

FIRST, *LATER = sorted(DUMPS.glob("*.zip"))


def as_far_as(found, known):
    """An answer without the fields that it has gained since."""
    if isinstance(found, dict) and isinstance(known, dict):
        return {name: as_far_as(found[name], known[name]) for name in known if name in found}
    if isinstance(found, list) and isinstance(known, list) and len(found) == len(known):
        return list(map(as_far_as, found, known))
    return found


def corrected(path, known):
    """A stored answer as it should have been: the first release called work idle that might still run."""
    for task, liveness in UNHEARD_FROM.items():
        if path in (f"/v1/tasks/{task}/status", f"/v1/tasks/{task}/liveness"):
            known.get("liveness", known).update(liveness)
    for task in known["items"] if path.startswith("/v1/tasks?") else ():
        if task["id"] == "forced":
            task["verdicts"]["liveness"] = "lost"
    return known


UNHEARD_FROM = {
    "forced": {
        "verdict": "lost",
        "detail": "Its stop was forced, with no word from its worker. The work may still be running.",
    },
    "recovered": {
        "detail": "No attempt holds it. The last one's worker has not said that its work has ended."
    },
}


def test_this_version_has_a_dump():
    assert (DUMPS / f"{__version__}.zip").exists(), "Run: .venv/bin/python -m tests.upgrade.make"


async def test_it_migrates_and_every_record_reads_as_it_did(server, admin, expected, tmp_path):
    assert await schema_differences(server.dsn) == []
    for workspace, answers in expected["answers"].items():
        for path, known in answers.items():
            found = await admin.within(workspace).call("GET", path)
            assert as_far_as(found, known) == corrected(path, known), path

        export = await admin.within(workspace).send("GET", "/v1/export")
        (tmp_path / "ledger.jsonl").write_bytes(export.content)
        verified = requal("verify", tmp_path / "ledger.jsonl")
        assert verified.exit_code == 0, verified.output


async def test_its_secrets_still_work_and_its_work_goes_on(server, admin, expected):
    secrets = expected["secrets"]
    worker, attempt = Actor(server.http, secrets["worker"]), Actor(server.http, secrets["attempt"])
    assert (await create_once(admin)).headers["idempotency-replayed"] == "true"

    running = await attempt.get("/v1/me")
    await admin.review(await attempt.post(f"/v1/attempts/{running.attempt_id}/report", outcome="succeeded"))
    qa = await worker.claim("qa")
    assert (qa.history.checkpoint, [each.task for each in qa.upstream]) == ({"step": 1}, ["dev"])
    await admin.recover("failed")
    await worker.run("failed")
    assert await admin.blockers("held") == []

    async with receiving() as receiver:
        await receiver.channel(admin)  # The stored URL's port may be anybody's by now.
        await admin.post("/v1/channels/ops/test")
        await server.sweep("outbox")
        assert all(post.verified(secrets["channel"]) for post in await receiver.gets("ops"))


@pytest.mark.parametrize("dump", LATER, ids=lambda file: file.stem)
async def test_its_gateway_keeps_its_secret_its_answers_and_what_it_has_spent(server, admin, expected):
    agent, session = (Actor(server.http, expected["secrets"][name]) for name in ("refunding", "session"))
    assert (await session.get("/v1/me")).name == "admin"

    async def refund(amount):
        return await agent.send(
            "POST", "/gateway/payments/refunds", json={"amount": amount}, headers={"Prefer": "wait=0"}
        )

    async with Target().listening() as target:
        await connect_payments(admin, target)  # The stored URL's port may be anybody's by now.
        repeated, unknown, past_the_limit, within_it = [await refund(each) for each in (100, 99, 52, 51)]

    codes = [answer.json()["code"] for answer in (repeated, unknown, past_the_limit)]
    assert codes == ["operation_repeated", "operation_unknown", "approval_required"]
    assert within_it.status_code == 201
    assert [seen.headers["authorization"] for seen in target.seen] == [f"Bearer {PAYMENTS_KEY}"]


@pytest.mark.parametrize("dump", [FIRST], ids=lambda file: file.stem)
async def test_it_opens_with_no_key_and_a_key_then_encrypts_what_it_held_in_the_clear(dsn, expected):
    async with serving(dsn, ADMIN_TOKEN, secret_key=None) as keyless:
        await keyless.admin.put("/v1/targets/t", lookup_url="http://127.0.0.1:9/asked", lookup_token="t0k3n!")
        async with keyless.connect() as connection:
            clear = await not_under(connection, None)
        assert {stored.table for stored in clear} == {"channels", "push_workers", "schedules", "targets"}
        assert expected["secrets"]["channel"] in await all_traces(keyless)
        listed = [await keyless.admin.list(f"/v1/{noun}") for noun in ("channels", "push-workers", "targets")]

    async with serving(dsn, ADMIN_TOKEN) as keyed, keyed.connect() as connection:
        assert [await keyed.admin.list(f"/v1/{n}") for n in ("channels", "push-workers", "targets")] == listed
        read = keyed.replica.core.transactions.keyring.read
        assert {(*s[:-1], read(s.value)) for s in await not_under(connection, None)} == set(clear)
        traces = await all_traces(keyed)
        assert [stored.place for stored in clear if stored.value in traces] == []
        expecting = [found for found in await keyed.admin.list("/v1/schedules") if found.kind == "expect"]
        assert {(await keyed.http.get(f"{found.ping_url}/log")).text for found in expecting} == {"OK"}
