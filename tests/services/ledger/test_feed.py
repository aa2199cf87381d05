import asyncio
import random
from collections import defaultdict

from requal.store.database.session import LOCK
from requal.store.tables.tasks import TaskRow


async def read_all(actor, cursor=None, limit=500):
    events = []
    while (page := await actor.get("/v1/events", limit=limit, **({"cursor": cursor} if cursor else {})))[
        "items"
    ]:
        events, cursor = events + page["items"], page.next_cursor
    return events, page.next_cursor


async def test_a_tasks_life_is_one_gapless_chain_and_heartbeats_add_nothing(pm, worker, reviewer):
    await pm.create("a", input="x" * 20_000)
    assignment = await worker.claim("a")
    await worker.act(assignment, "heartbeat", progress=1)
    await reviewer.review(await worker.report(assignment, summary="Done."))
    events = await pm.list("/v1/tasks/a/events")
    assert [(event.seq, event.kind, event.actor) for event in events] == [
        (1, "task.created", "pm"),
        (2, "task.released", "worker"),
        (3, "task.reported", "worker"),
        (4, "task.accepted", "reviewer"),
    ]
    assert (events[0].payload, events[2].payload) == (None, {"summary": "Done."})
    assert events[0].payload_digest.startswith("sha256:")


async def test_the_feed_pages_within_a_batch_and_keeps_to_its_workspace(admin):
    await admin.post("/v1/tasks/batch", tasks=[{"title": "t"}] * 7)
    await admin.within("other").create("theirs")
    whole, _ = await read_all(admin)
    assert (await read_all(admin, limit=3))[0] == whole
    assert sum(event.kind == "task.created" for event in whole) == 7


async def test_a_long_poll_from_now_gets_only_what_follows(server, pm):
    await pm.create("before")
    poll = asyncio.create_task(pm.list("/v1/events", cursor="now", wait_seconds=30))
    await server.parked()
    await pm.create("after")
    assert [event.subject for event in await poll] == ["task/after"]


class Abort(Exception):
    pass


async def test_a_follower_gets_what_a_final_read_gives_though_commits_are_late_or_aborted(server, pm):
    """Each writer has written its events, and is let go at a random later point, to commit or to abort."""
    rng, writers = random.Random(3), await server.another(pool_size=10)
    tasks = [(await pm.create(f"t{number}")).id for number in range(6)]
    followed, cursor = await read_all(pm)
    open_writes = {}

    async def write(task_id, written, verdict):
        async def act(work):
            work.record(await work.db.require(TaskRow, task_id, LOCK), "test", "test.noted", {})
            await work.flush()
            written.set()
            if not await verdict:
                raise Abort

        await writers.replica.core.transactions.run("default", act)

    async def let_go(task_id):
        writer, verdict = open_writes.pop(task_id)
        verdict.set_result(commits := rng.random() < 0.7)
        await asyncio.gather(writer, return_exceptions=True)
        return commits

    committed = 0
    for _ in range(120):
        if (task_id := rng.choice(tasks)) in open_writes:
            committed += await let_go(task_id)
        else:
            written, verdict = asyncio.Event(), asyncio.Future()
            open_writes[task_id] = asyncio.create_task(write(task_id, written, verdict)), verdict
            await written.wait()
        if rng.random() < 0.5:
            events, cursor = await read_all(pm.on(rng.choice([server, writers])), cursor)
            followed += events
    for task_id in list(open_writes):
        committed += await let_go(task_id)
    followed += (await read_all(pm, cursor))[0]

    assert followed == (await read_all(pm))[0]
    assert sum(event.kind == "test.noted" for event in followed) == committed > 20
    chains = defaultdict(list)
    for event in followed:
        chains[event.subject].append(event.seq)
    assert all(seqs == list(range(1, len(seqs) + 1)) for seqs in chains.values())
