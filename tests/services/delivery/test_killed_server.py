"""A real `requal serve`, ended by `kill -9`."""

import asyncio
import signal
from contextlib import asynccontextmanager

import httpx

from tests.harness.actors import Actor
from tests.harness.server import SECRET_KEY, eventually
from tests.server.support import Server


@asynccontextmanager
async def serve(server, directory, **variables):
    """One more replica, in a process of its own. Yields that process and its admin."""
    with Server(
        directory, REQUAL_DATABASE_URL=server.dsn, REQUAL_SECRET_KEY=SECRET_KEY, **variables
    ) as process:
        await asyncio.to_thread(process.ready)
        async with httpx.AsyncClient(base_url=process.url, timeout=90, trust_env=False, verify=False) as http:
            yield process, Actor(http, server.admin.token)


async def test_a_kill_between_commit_and_send_loses_no_delivery_wake_or_alert(
    server, admin, worker, receiver, tmp_path
):
    secrets = {
        "results": (await receiver.channel(admin, "results", topics=[])).secret,
        "alerts": (await receiver.channel(admin, "alerts")).secret,
        "worker": (await receiver.push_worker(admin, queues=["pushed"])).secret,
    }

    # The first server commits a result and an alert, and dies before it has tried to send them.
    async with serve(server, tmp_path / "first", REQUAL_WATCHDOG="false") as (process, operator):
        await operator.create("digest", delivery={"channel": "results"})
        await operator.run("digest", "failed")
        await operator.create("dev", queue="pushed", lease_seconds=600)
        assert process.stop(signal.SIGKILL) == -signal.SIGKILL
    assert receiver.posts == {}

    # The second commits the wake, and dies with all three on the wire and none of them accepted.
    receiver.hanging.update(secrets)
    async with serve(server, tmp_path / "second") as (process, _):
        for name in secrets:
            await receiver.gets(name)
        assert process.stop(signal.SIGKILL) == -signal.SIGKILL
    assert await server.count("deliveries WHERE state = 'pending'") == 3

    receiver.hanging.clear()
    await server.outage(20)
    async with serve(server, tmp_path / "third"):

        async def all_arrived():
            return await server.count("deliveries WHERE state = 'delivered'") == 3

        await eventually(all_arrived)

    for name, type_ in (
        ("results", "task.failed"),
        ("alerts", "incident.detected"),
        ("worker", "task.assigned"),
    ):
        cut_off, again = receiver.posts[name]
        assert (again.id, again.verified(secrets[name]).type) == (cut_off.id, type_)
    wake = receiver.posts["worker"][0].json.data
    assert (await worker.holding(wake).report(wake)).attempt == 1


async def test_two_replicas_fire_each_slot_once_though_one_is_killed(server, pm, tmp_path):
    async def slots_reach(count):
        async def reached():
            return await server.count("slots") >= count

        await eventually(reached)

    terms = {"every_seconds": 1, "overlap": "allow", "delivery": {"mode": "not_required"}}
    async with serve(server, tmp_path / "first") as (first, _), serve(server, tmp_path / "second"):
        for name in "abcde":
            await pm.put(f"/v1/schedules/{name}", **terms)
        await server.advance(20)
        await slots_reach(100)
        await server.advance(20)
        assert first.stop(signal.SIGKILL) == -signal.SIGKILL
        await slots_reach(200)

    for count, span, runs in await server.sql(
        """SELECT count(*), extract(epoch FROM max(due_at) - min(due_at)),
                  (SELECT count(*) FROM tasks WHERE tasks.schedule = slots.schedule)
           FROM slots GROUP BY schedule"""
    ):
        assert count == span + 1 == runs
