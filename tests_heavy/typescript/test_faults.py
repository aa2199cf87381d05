"""A server that is killed, and a wall clock that is wrong: the cases of tests/worker and of the faults."""

import json
import time

import pytest

from requal import AsyncClient
from tests.client.support import DEPLOY
from tests.harness.server import eventually
from tests.server.support import environment
from tests.worker.support import Program, lease_renewed, report_of
from tests.worker.test_restart import Killable
from tests_heavy.faults.programs import skewed
from tests_heavy.typescript.support import said, saved

DAY = 86_400


async def test_work_goes_on_through_an_outage_of_ten_lease_lengths(project, dsn, stack, tmp_path, gate):
    handler = f"""async (job) => {{
        say(job.task.id);
        const effect = job.effect({{ ...{json.dumps(DEPLOY)}, arguments: job.task.id }}, async () => {{
          await gate.wait();
          job.log("Written while the server is down.");
          job.progress("nearly there");
          await job.checkpoint("made while the server is down");
          say("went on");
          return "deployed";
        }});
        return effect;
    }}"""
    server = Killable(dsn, stack, tmp_path)
    await server.start()
    admin = await stack.enter_async_context(AsyncClient(server.url, server.token))
    await admin.policies.set("allow")
    await admin.tasks.create("before", id="before", review="waived")
    path = saved(project, f"await new Worker({handler}, {{ concurrency: 2, maxTasks: 2 }}).run();")
    variables = environment(REQUAL_URL=server.url, REQUAL_TOKEN=server.token)
    program = await stack.enter_async_context(Program(["node", path], variables, tmp_path, b""))
    await gate.reached()

    await server.kill()
    gate.open()
    await eventually(lambda: b"went on" in program.stdout)
    await server.start_ten_minutes_later()
    await admin.tasks.create("after", id="after", review="waived")

    assert await said(program) == ["before", "went on", "after", "went on"]
    assert [(task.state, task.attempt) async for task in admin.tasks.list()] == [("done", 1)] * 2
    assert [each.result async for each in admin.operations.list()] == ["deployed"] * 2
    (attempt,) = await admin.tasks.attempts("before").all()
    assert [line.text async for line in admin.attempts.logs(attempt.id)] == [
        "Written while the server is down."
    ]
    assert await admin.incidents.list().all() == []
    assert (program.stderr.count("Trying again"), program.stderr.count("answers again")) == (1, 1)


@pytest.mark.parametrize("skews", [(600, DAY, -DAY), (-600, -DAY, DAY)], ids=["ahead", "behind"])
async def test_a_wall_clock_that_is_wrong_and_then_jumps_changes_nothing(
    node, server, pm, tmp_path, gate, skews
):
    def set_clock(skew):
        (tmp_path / "next").write_text(f"{skew:+d}")
        (tmp_path / "next").replace(tmp_path / "clock")

    async def has_been_seen(skew):
        ((seen,),) = await server.sql("SELECT progress FROM attempts")
        return seen == pytest.approx(time.time() + skew, abs=120)

    set_clock(skews[0])
    variables = skewed(0) | {"FAKETIME_TIMESTAMP_FILE": str(tmp_path / "clock"), "FAKETIME_NO_CACHE": "1"}
    del variables["FAKETIME"]  # which would override the file
    # It gives progress only at a jump, since that would renew the lease whatever paces the heartbeats.
    handler = """async (job) => {
        let seen = 0;
        const watch = () => Math.abs(Date.now() - seen) > 3.6e6 && job.progress((seen = Date.now()) / 1000);
        gate.block(() => (job.check(), watch()));
        await job.sleep(0.01);
    }"""
    await pm.create("dev", lease_seconds=1, deadline_seconds=300)
    program = await node(f"await new Worker({handler}, {{ maxTasks: 1 }}).run();", **variables)
    await gate.reached()
    for skew in skews:
        set_clock(skew)
        await eventually(lambda skew=skew: has_been_seen(skew))
        for _ in range(2):
            await server.lapse(0.9)
            await lease_renewed(server)
    gate.open()
    await said(program)

    report = await report_of(pm, "dev")
    assert (report.attempt, report.outcome) == (1, "succeeded")
