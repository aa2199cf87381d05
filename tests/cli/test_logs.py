import asyncio

from tests.cli.support import error_of, printed


async def test_logs_prints_an_attempt_and_follows_a_task_through_its_next(server, admin, worker, attempt):
    await attempt.write_log(["one", "bell \a"])
    assert await printed("logs dev") == "one\nbell \\x07\n"
    assert "no attempt 2" in await error_of("logs dev --attempt 2", exits=1)

    following = asyncio.create_task(printed("logs dev -f --tail 1"))
    await server.parked()
    await attempt.yield_()
    second = await worker.attempts.claim_task("dev")
    await second.write_log("two")
    await second.report("succeeded")
    assert await following == "bell \\x07\ntwo\n"
