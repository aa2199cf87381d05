import asyncio

from requal.contract import limits
from requal.services.runtime.idempotency import unpack
from tests.harness.actors import refused


async def keyed(actor, path, key="k", **body):
    return await actor.call("POST", path, json=body, headers={"Idempotency-Key": key})


async def test_a_repeat_gets_the_first_answer_whether_its_key_is_quoted_or_bare(server, pm):
    first = await keyed(pm, "/v1/tasks", title="t")
    repeat = await pm.send("POST", "/v1/tasks", json={"title": "t"}, headers={"Idempotency-Key": '"k"'})
    assert (repeat.status_code, repeat.json(), repeat.headers["idempotency-replayed"]) == (201, first, "true")
    assert await server.count("tasks") == 1


async def test_a_key_belongs_to_one_credential_one_request_and_one_day(server, admin, pm):
    await keyed(pm, "/v1/tasks", title="t")
    with refused("idempotency_key_reused"):
        await keyed(pm, "/v1/tasks", title="other")
    await keyed(admin, "/v1/tasks", title="t")
    with refused("idempotency_key_reused"):
        await keyed(admin.within("other"), "/v1/tasks", title="t")
    for seconds, tasks in [(limits.IDEMPOTENCY_SECONDS - 60, 2), (120, 3)]:
        await server.advance(seconds)
        await server.sweep("housekeeping")
        await keyed(pm, "/v1/tasks", title="t")
        assert await server.count("tasks") == tasks


async def test_a_claim_whose_reply_was_dropped_is_answered_again_with_working_tokens(server, pm, worker):
    for task in "abc":
        await pm.create(task)
    first = await keyed(worker, "/v1/claims", max_tasks=2)
    assert await keyed(worker.on(await server.another()), "/v1/claims", max_tasks=2) == first
    for assignment in first.assignments:
        await worker.holding(assignment).act(assignment, "heartbeat")
    assert await server.count("attempts") == 2


async def test_a_long_answer_is_stored_deflated_and_still_without_its_tokens(server, pm, worker):
    await pm.post("/v1/tasks/batch", tasks=[{"title": "é" * 200}] * 20)
    first = await keyed(worker, "/v1/claims", max_tasks=20)
    assert await keyed(worker, "/v1/claims", max_tasks=20) == first

    ((stored,),) = await server.sql("SELECT body FROM answers")
    text = unpack(stored).decode()
    assert len(stored) < len(text) / 4
    assert [(a.attempt.id in text, a.token[-64:] in text) for a in first.assignments] == [(True, False)] * 20


async def test_a_new_principals_token_is_given_again_to_the_repeat(admin):
    first = await keyed(admin, "/v1/principals", name="w", roles=["worker"])
    assert await keyed(admin, "/v1/principals", name="w", roles=["worker"]) == first


async def test_a_refusal_is_not_remembered(pm, worker):
    with refused("not_found"):
        await keyed(worker, "/v1/tasks/a/claim")
    await pm.create("a")
    assert (await keyed(worker, "/v1/tasks/a/claim")).attempt.number == 1


async def test_twins_that_race_on_two_replicas_act_once_and_all_get_that_answer(server, admin):
    actors = [admin, admin.on(await server.another())] * 5
    await admin.create("named")
    for number, (path, body) in enumerate(
        [
            ("/v1/tasks", {"title": "t"}),
            ("/v1/tasks/named/claim", {}),
            ("/v1/grants", {"reason": "r", "tasks": ["named"]}),
            ("/v1/principals", {"name": "w", "roles": ["worker"]}),
            ("/v1/batch/stops", {"items": [{"task_id": "named"}]}),
        ]
    ):
        answers = await asyncio.gather(*(keyed(actor, path, str(number), **body) for actor in actors))
        assert all(answer == answers[0] for answer in answers)
    assert [await server.count(table) for table in ("tasks", "attempts", "grants")] == [2, 1, 1]
