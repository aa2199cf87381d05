import asyncio

from requal.contract import limits
from tests.harness.actors import refused
from tests.harness.locks import inserts_paused, waiting_for
from tests.harness.server import eventually


async def started(pm, worker, task="a", **spec):
    await pm.create(task, **spec)
    return await worker.claim(task)


async def read(actor, held, **query):
    return await actor.get(f"/v1/attempts/{held.attempt.id}/logs", **query)


async def texts(actor, held, **query):
    return [line.text for line in (await read(actor, held, **query))["items"]]


async def test_lines_are_read_in_pages_from_the_start_or_the_end_until_the_attempt_ends(pm, worker):
    held = await started(pm, worker)
    await worker.holding(held).act(held, "logs", lines=["one\r\ntwo\n", "", "four"])
    first = await read(pm, held, limit=3)
    assert ([line.text for line in first["items"]], first.ended) == (["one", "two", ""], False)
    await worker.report(held)
    assert (await worker.act(held, "logs", lines=["late"], cut=7)).lines == 12
    assert not (await read(pm, held, limit=3)).ended
    assert await texts(pm, held, cursor=first.next_cursor) == ["four", "[7 lines cut]", "late"]
    assert (await texts(pm, held, tail=1), (await read(pm, held)).ended) == (["late"], True)
    with refused("invalid_request"):
        await read(pm, held, cursor="9" * 30)


async def test_a_follower_is_woken_by_a_line(server, pm, worker):
    held = await started(pm, worker)
    following = asyncio.create_task(texts(pm, held, wait_seconds=50))
    await server.parked()
    await worker.act(held, "logs", lines=["Hello."])
    assert await following == ["Hello."]


async def test_tokens_are_masked_and_any_text_lands(pm, worker):
    held = await started(pm, worker)
    coloured = f"{held.token[:9]}\x1b[31m{held.token[9:]}\x1b[0m"
    longest = "x" * limits.LOG_LINE_CHARS
    await worker.act(held, "logs", lines=[f"a {worker.token}", coloured, "nul \x00", longest, longest + "x"])
    *whole, cut = await texts(pm, held)
    assert whole == ["a [token]", "[token]", "nul \ufffd", longest]
    assert "characters cut" in cut


async def test_a_log_is_no_progress_no_heartbeat_and_no_event(server, pm, worker):
    held = await started(pm, worker)
    before = (await pm.status("a")).liveness, await pm.event_kinds("a")
    await server.advance(30)
    await worker.act(held, "logs", lines=["Still here."])
    after = (await pm.status("a")).liveness
    assert (after.lease_expires_at, after.stall_at) == (before[0].lease_expires_at, before[0].stall_at)
    assert await pm.event_kinds("a") == before[1]


async def test_a_write_that_hangs_holds_up_no_heartbeat_and_no_report(server, pm, worker):
    held = await started(pm, worker)
    async with inserts_paused(server, "log_chunks"):
        writing = asyncio.create_task(worker.act(held, "logs", lines=["Stuck."]))
        await eventually(lambda: waiting_for(server, "advisory"))
        assert (await worker.act(held, "heartbeat")).directive == "continue"
        await worker.report(held)
        assert not writing.done()
    await writing


async def test_only_the_latest_lines_are_kept_of_a_write_and_of_a_log(server, pm, worker):
    held = await started(pm, worker)
    fitting = limits.LOG_WRITE_BYTES // 1024
    await worker.act(held, "logs", lines=["x" * 1023] * (fitting + 3))
    assert await texts(pm, held, limit=1) == ["[3 lines cut]"]
    for _ in range(11):
        await worker.act(held, "logs", lines=["x" * 1023] * fitting)
    assert await texts(pm, held, limit=1) == [f"[{3 + 4 * fitting} lines cut]"]
    assert (await server.sql("SELECT sum(length(text)) FROM log_chunks"))[0][0] == limits.LOG_BYTES
    with refused("invalid_request"):
        await worker.act(held, "logs", lines=[""] * (limits.LOG_LINES + 1))


async def test_writers_on_two_replicas_lose_no_line(server, pm, worker):
    held = await started(pm, worker)
    writers = [worker, worker.on(await server.another())]
    await asyncio.gather(*(writers[n % 2].act(held, "logs", lines=[str(n)]) for n in range(20)))
    assert sorted(map(int, await texts(pm, held))) == list(range(20))


async def test_old_lines_are_pruned(server, pm, worker):
    held = await started(pm, worker)
    await worker.act(held, "logs", lines=["old"])
    await server.advance(limits.LOG_SECONDS - 60)
    await worker.act(held, "logs", lines=["new"])
    await server.advance(120)
    await server.sweep("logs")
    assert await texts(pm, held) == ["[1 line cut]", "new"]
