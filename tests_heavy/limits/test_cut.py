"""The limits past which Requal cuts, leaves out or forgets, and refuses nothing."""

import pytest

from requal.contract import documents, limits
from tests.harness.actors import refused
from tests_heavy.limits.fields import text_of
from tests_heavy.limits.support import an_attempt, names, on_the_shared_loop, tries

pytestmark = on_the_shared_loop

FAR_OVER = 15 * limits.MIB


@tries("DIAGNOSTIC_CHARS")
async def test_an_error_lands_whole_or_visibly_cut(admin):
    async def landed(size):
        return (await admin.report(await an_attempt(admin), "failed", error="x" * size)).error.message

    assert await landed(limits.DIAGNOSTIC_CHARS) == "x" * limits.DIAGNOSTIC_CHARS
    cut = await landed(FAR_OVER)
    assert len(cut) <= limits.DIAGNOSTIC_CHARS
    assert "characters cut" in cut


@tries("PROGRESS_BYTES")
async def test_a_progress_marker_lands_whole_or_visibly_cut(admin):
    async def landed(size):
        await admin.act(held := await an_attempt(admin), "heartbeat", progress=text_of(size))
        return (await admin.get(f"/v1/tasks/{held.task.id}/liveness")).progress

    assert await landed(limits.PROGRESS_BYTES) == text_of(limits.PROGRESS_BYTES)
    cut = await landed(FAR_OVER)
    assert (cut.cut, cut.bytes) == (True, FAR_OVER)
    assert documents.size_in_bytes(cut) <= limits.PROGRESS_BYTES


@tries("CLAIM_BYTES", "ASSIGNMENT_BYTES")
async def test_a_claim_carries_only_so_much_of_inputs_and_of_outputs(admin):
    largest, fitting = text_of(limits.VALUE_BYTES), limits.CLAIM_BYTES // limits.VALUE_BYTES
    for id_ in (ids := names(3 * fitting)):
        await admin.create(id_, input=largest, lease_seconds=3_600)
    for _ in range(3):
        held = await admin.pull(max_tasks=limits.CLAIM_TASKS)
        assert len(held) == fitting
        for assignment in held:
            await admin.report(assignment, output=largest)

    upstream = (await an_attempt(admin, prerequisites=[{"task": id_} for id_ in ids])).upstream
    fitting = limits.ASSIGNMENT_BYTES // limits.VALUE_BYTES
    assert sum(each.output == largest for each in upstream) == fitting
    assert sum(each.output_omitted for each in upstream) == len(ids) - fitting


@tries("FEED_PAYLOAD_BYTES")
async def test_the_feed_leaves_out_a_large_payload_that_the_export_has(admin):
    await admin.create("under", input=(under := "u" * (limits.FEED_PAYLOAD_BYTES - 200)))
    await admin.create("over", input=(over := "o" * (limits.VALUE_BYTES - 2)))
    feed, export = [(await admin.send("GET", path)).text for path in ("/v1/events", "/v1/export")]
    assert (under in feed, over in feed, over in export) == (True, False, True)


@tries("LATE_REPORTS_PER_ATTEMPT")
async def test_only_so_many_late_reports_are_kept_as_evidence(admin):
    await admin.report(held := await an_attempt(admin))
    for summary in names(10 * limits.LATE_REPORTS_PER_ATTEMPT):
        with refused("lease_lost"):
            await admin.report(held, summary=summary)
    kinds = await admin.event_kinds(held.task.id)
    assert kinds.count("task.report_refused") == limits.LATE_REPORTS_PER_ATTEMPT


@tries("HISTORY_ITEMS")
async def test_an_assignment_quotes_only_the_latest_of_its_history(admin):
    held = await an_attempt(admin, lease_seconds=3_600)
    for key in (keys := names(3 * limits.HISTORY_ITEMS)):
        await admin.act(held, "operations", key=key, target="t", action="a")
    await admin.act(held, "yield")
    quoted = (await admin.claim(held.task.id)).history.operations
    assert [operation.key for operation in quoted] == keys[-limits.HISTORY_ITEMS :]


async def a_key_is_remembered(admin):
    def create():
        return admin.call("POST", "/v1/tasks", json={"title": "t"}, headers={"Idempotency-Key": "remembered"})

    async def holds():
        return (await create()).id == first.id

    first = await create()
    return holds


async def a_receipt_is_awaited(admin):
    async def holds():
        return (await admin.get(f"/v1/tasks/{held.task.id}/delivery")).verdict == "pending"

    await admin.report(held := await an_attempt(admin, delivery={"mode": "worker"}))
    return holds


async def an_attempt_token_works(admin):
    async def holds():
        return (await admin.holding(held).send("GET", "/v1/me")).status_code == 200

    await admin.report(held := await an_attempt(admin))
    return holds


DURATIONS = {
    "IDEMPOTENCY_SECONDS": a_key_is_remembered,
    "RECEIPT_SECONDS": a_receipt_is_awaited,
    "ATTEMPT_TOKEN_SECONDS": an_attempt_token_works,
}


@tries(*DURATIONS)
@pytest.mark.parametrize("name", DURATIONS)
async def test_a_promise_holds_for_its_time_and_no_longer(inside, admin, name):
    holds = await DURATIONS[name](admin)
    await inside.advance(getattr(limits, name) - 30)
    await inside.sweep("housekeeping")
    assert await holds()
    await inside.advance(60)
    await inside.sweep("housekeeping")
    assert not await holds()
