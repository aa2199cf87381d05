import asyncio
from collections import Counter

from tests.harness.actors import refused
from tests.services.operations.support import Agent, approve, resolve


async def race_to_begin(replicas, agents):
    answers = await asyncio.gather(
        *(
            agent.actor.on(replicas[number % 2]).send(
                "POST",
                agent.path("begin"),
                json={"attempt_id": agent.assignment.attempt.id},
                headers={"Idempotency-Key": "same"} if number % 3 else {},
            )
            for number, agent in enumerate(agents)
        )
    )
    return Counter(answer.json().get("code", "granted") for answer in answers)


async def test_a_repeated_begin_is_refused_with_or_without_an_idempotency_key(agent, allowed):
    await agent.propose()
    body, key = {"attempt_id": agent.assignment.attempt.id}, {"Idempotency-Key": "same"}
    begun = await agent.actor.call("POST", agent.path("begin"), json=body, headers=key)
    assert (begun.state, begun.send, begun.idempotency_key) == ("in_flight", 1, f"{begun.id}-1")
    for headers in (key, {}):
        with refused("operation_in_flight") as caught:
            await agent.actor.call("POST", agent.path("begin"), json=body, headers=headers)
        assert caught.value.problem.status == 409


async def test_begin_raced_on_two_replicas_is_granted_once_and_so_is_that_of_twins(
    server, agent, start, allowed
):
    replicas = [server, await server.another()]
    await agent.propose()
    assert await race_to_begin(replicas, [agent] * 12) == {"granted": 1, "operation_in_flight": 11}

    twins = [await start(f"twin-{number}") for number in range(6)]
    for twin in twins:
        await twin.propose(arguments={"build": 413})
    assert await race_to_begin(replicas, twins) == {"granted": 1, "operation_unsettled": 5}


async def test_the_same_effect_under_a_new_key_waits_until_the_first_is_settled(
    server, agent, start, unknown, admin
):
    twin = await start("ops")
    await twin.propose(key="the-model-tries-again")
    with refused("operation_unsettled"):
        await twin.begin()
    await agent.look_up("in_progress")
    with refused("operation_unsettled"):
        await twin.begin()

    abroad = admin.within("other")
    await abroad.post("/v1/policies", decision="allow")
    await abroad.create("dev")
    stranger = Agent(abroad, await abroad.claim("dev"))
    assert (await stranger.send("succeeded")).digest == unknown.digest

    await agent.look_up("applied")
    assert (await twin.begin()).state == "in_flight"


async def test_begin_is_refused_after_a_lapse_that_no_sweep_has_seen(server, start, allowed):
    agent = await start("dev", lease_seconds=60)
    await agent.propose()
    await server.advance(61)
    with refused("lease_lost"):
        await agent.begin()


async def test_a_stale_task_begins_nothing(pm, admin, worker, start, allowed):
    await pm.create("build")
    await worker.run("build")
    agent = await start("dev", prerequisites=[{"task": "build"}])
    await agent.propose()
    await admin.recover("build")
    with refused("task_stale"):
        await agent.begin()


async def test_an_attempt_acts_only_on_its_own_tasks_operations_and_its_own_sends(
    agent, start, successor, admin, unknown
):
    stranger = await start("ops")
    stranger.operation = unknown
    for act in (stranger.begin(), stranger.record("succeeded"), stranger.look_up("applied"), stranger.read()):
        with refused("wrong_attempt"):
            await act
    with refused("not_found"):
        await agent.record("succeeded", send=2)

    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    later = await successor()
    await later.propose()
    with refused("wrong_attempt"):
        await later.record("not_applied")


async def test_a_failure_keeps_its_error_kind_and_is_never_sent_again(agent, allowed):
    failed = await agent.send("failed", error={"kind": "refusal", "message": "No such build."})
    assert (failed.state, failed.error.kind, failed.sends[0].error.kind) == ("failed", "refusal", "refusal")
    assert (await agent.record("failed")).error == failed.error
    with refused("operation_settled"):
        await agent.record("not_applied")
    with refused("operation_settled"):
        await agent.begin()


async def test_what_never_connected_is_sent_again_on_the_same_approval_with_a_new_key(agent, approver):
    await approve(approver, await agent.propose())
    first = await agent.begin()
    assert (await agent.record("not_applied", error="Connection refused.")).state == "not_applied"
    second = await agent.begin()
    assert (second.send, second.error) == (2, None)
    assert second.idempotency_key != first.idempotency_key


async def test_what_is_received_is_never_resent_even_to_a_replay_safe_target(agent, admin, allowed):
    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    await agent.send("received", result={"job": 7})
    with refused("operation_in_flight"):
        await agent.begin()
    with refused("operation_unknown"):
        await agent.record("not_applied")
    assert (await agent.record("succeeded", result={"job": 7, "ok": True})).result == {"job": 7, "ok": True}


async def test_a_send_whose_attempt_ends_is_unknown_until_its_senders_late_result(
    server, start, allowed, admin
):
    for task, outcome in (("dev", "succeeded"), ("ops", "not_applied")):
        agent = await start(task, lease_seconds=60)
        await agent.propose()
        await agent.begin()
        await server.lapse()
        assert (await agent.read()).state == "unknown"
        assert await admin.blockers(task) == ["needs_recovery", "operation_unknown"]
        settled = await agent.record(outcome, result="its word")
        assert (settled.state, settled.result) == (outcome, "its word")
        assert await admin.blockers(task) == ["needs_recovery"]


async def test_the_late_failure_of_a_disproved_send_does_not_settle_the_next_one(
    server, start, allowed, approver, successor
):
    frozen = await start("dev", lease_seconds=60)
    await frozen.propose()
    await frozen.begin()
    await server.lapse()
    await resolve(approver, frozen.operation, "not_applied")
    later = await successor()
    await later.propose()
    await later.begin()

    assert (await frozen.record("failed", error="Refused as late.")).state == "in_flight"
    assert (await later.record("unknown")).state == "unknown"
    settled = await later.record("succeeded", result="receipt")
    assert (settled.state, settled.result, settled.error) == ("succeeded", "receipt", None)


async def test_a_sender_that_said_unknown_cannot_talk_its_way_to_a_retry(agent, unknown):
    assert unknown.error.kind == "timeout"
    with refused("operation_unknown"):
        await agent.record("not_applied")
    for finding in ("not_found", "error", "absent_final"):
        assert (await agent.look_up(finding)).state == "unknown"
    with refused("operation_unknown"):
        await agent.begin()


async def test_a_replay_keeps_its_key_within_a_window_that_counts_from_the_first_send(
    server, agent, admin, unknown
):
    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    await server.advance(400)
    assert (await agent.read()).replayable
    replay = await agent.begin()
    assert (replay.send, replay.idempotency_key) == (2, unknown.idempotency_key)
    assert (await agent.record("not_applied")).state == "unknown"  # the first send is not disproved

    await server.advance(201)
    assert not (await agent.read()).replayable
    with refused("operation_unknown"):
        await agent.begin()


async def test_an_earlier_senders_doubt_leaves_the_replays_receipt_alone(agent, admin, allowed, successor):
    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    await agent.propose()
    await agent.begin()
    await (await successor()).send("received", result={"job": 7})
    late = await agent.record("unknown", error="Timed out.")
    assert (late.state, late.result, late.error) == ("received", {"job": 7}, None)


async def test_an_approver_resolves_with_a_reason_but_not_under_a_live_sender(
    agent, admin, approver, unknown
):
    with refused("invalid_request"):
        await approver.post(agent.path("resolve"), outcome="not_applied")
    resolved = await resolve(approver, unknown, "not_applied")
    assert (resolved.state, resolved.resolved_by) == ("not_applied", "approver")
    assert (await agent.begin()).idempotency_key != unknown.idempotency_key
    with refused("operation_in_flight"):
        await resolve(approver, unknown, "not_applied")

    await agent.record("received", send=1)  # the approver was wrong, and the second send is still out
    with refused("operation_in_flight"):
        await resolve(approver, unknown, "not_applied")
    await agent.record("unknown", send=2)
    assert (await resolve(approver, unknown, "succeeded", result="r-1")).result == "r-1"
    with refused("operation_settled"):
        await resolve(admin, unknown, "failed")


async def test_nobody_resolves_their_own_operation(start, admin, allowed):
    own = await (await start("dev", by=admin)).send("unknown")
    with refused("self_approval"):
        await resolve(admin, own, "not_applied")
