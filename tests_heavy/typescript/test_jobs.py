"""What a handler is given, and what becomes of all that it says: the cases of tests/worker."""

import json

from requal.contract import limits
from tests.client.support import overloaded, reply
from tests.harness.server import eventually
from tests.worker.support import attempts_of, in_state, progress_reads, report_of
from tests.worker.test_logs import log_of
from tests_heavy.typescript.support import endings, said

FAILURES = {
    "throw new RangeError('no luck')": "RangeError: no luck",
    "throw 'a text'": "a text",
    "throw new Error('\\0\\ud800' + 'x'.repeat(2e7))": "xxx",
    "return new Map([[1, 2]])": "Map is not JSON",
    "return { mean: NaN }": "NaN is not JSON",
    "const loop = []; loop.push(loop); return loop": "circular",
    "return 'x'.repeat(2 ** 21)": "could not be reported",
    "return new Failed('It broke.')": "It broke.",
    "return new NotApplied('')": "only the body of an effect",
    "return new Received()": "only the body of an effect",
    "return new Result({ outcome: 'fine' })": "outcome",
    "throw Object.defineProperty(new Error(), 'message', { get() { throw 1; } })": "cannot be shown",
    "throw Object.assign(new Error('no stack'), { stack: 7 })": "no stack",
    "return new Failed('It broke.', new Map())": "It broke.",
    "return new Result({ outcome: 'failed', error: 'It broke.', output: 'x'.repeat(2 ** 21) })": "It broke.",
    "return new Result({ outcome: 'failed', error: 'Tests fail.' })": "Tests fail.",
    "await job.checkpoint('x'.repeat(2 ** 21))": "checkpoint",
    "job.usage({ cost_usd: 2 }); job.usage({ cost_usd: 1 })": "running total",
}


async def test_a_failure_report_always_lands(start, pm):
    await pm.post(
        "/v1/tasks/batch", tasks=[{"id": f"t{n}", "title": "t", "input": n} for n in range(len(FAILURES))]
    )
    handlers = ", ".join(f"async () => {{ {source} }}" for source in FAILURES)
    await said(await start(f"(job) => [{handlers}][job.input]()", maxTasks=len(FAILURES)))

    for n, cause in enumerate(FAILURES.values()):
        report = await report_of(pm, f"t{n}")
        assert (report.outcome, cause in report.error.message) == ("failed", True), report.error.message[:200]
    assert "program-" in (await report_of(pm, "t0")).summary


async def test_an_error_keeps_its_kind_and_an_attempt_names_its_node(start, pm):
    await pm.create("slow")
    handler = "async () => { throw new DOMException('Too slow.', 'TimeoutError'); }"
    program = await start(handler, node="build-7", maxTasks=1)
    await said(program)

    (attempt,) = await attempts_of(pm, "slow")
    assert (attempt.report.error.kind, attempt.node) == ("timeout", "build-7")
    assert program.stderr == "slow failed: TimeoutError: Too slow.\n"


async def test_progress_goes_out_without_waiting_for_a_heartbeat(start, server, pm):
    await pm.create("dev", lease_seconds=3_600)
    handler = "(job) => { for (let step = 0; step <= 1000; step++) job.progress({ step }); gate.block(); }"
    await start(handler)

    await progress_reads(server, {"step": 1_000})


async def test_a_report_that_a_proxy_finds_too_large_becomes_a_failure(start, pm, proxy):
    proxy.cue("/report", reply(413, b"<html>"))
    await pm.create("dev")
    await said(await start("() => 'done'", url=proxy.url, maxTasks=1))

    assert "too large" in (await report_of(pm, "dev")).error.message


async def test_a_handler_sees_every_output_even_in_an_assignment_that_was_pushed(
    node, pm, worker, monkeypatch
):
    monkeypatch.setattr(limits, "ASSIGNMENT_BYTES", 150)
    outputs = {task: task * 100 for task in "abc"}
    for task, output in outputs.items():
        await pm.create(task)
        await worker.run(task, output=output)
    await pm.create("join", prerequisites=[{"task": task} for task in outputs])
    assignment = await worker.claim("join")
    assert sum(bound.output_omitted for bound in assignment.upstream) == 2
    assignment["traceparent"] = f"00-{'a' * 32}-{'b' * 16}-01"
    handler = "(job) => new Result({ output: job.upstream, summary: job.traceparent })"
    await said(await node(f"await new Worker({handler}).run({json.dumps(assignment)});", REQUAL_TOKEN=""))

    report = await report_of(pm, "join")
    assert (report.output, report.summary) == (outputs, assignment.traceparent)


async def test_a_retry_starts_from_a_checkpoint_that_was_made_in_an_outage(start, pm, proxy):
    handler = """async (job) => {
        if (job.lastCheckpoint) return job.lastCheckpoint;
        await job.checkpoint("first");
        await job.checkpoint("second");
        throw new Error();
    }"""
    proxy.cue("/heartbeat", *[overloaded()] * 4)
    await pm.create("dev", max_attempts=2, backoff_seconds=0)
    await said(await start(handler, url=proxy.url, maxTasks=2))

    assert (await report_of(pm, "dev")).output == "second"


async def test_a_checkpoint_of_an_attempt_that_has_ended_interrupts_the_handler(start, admin, pm, gate):
    await pm.create("dev")
    program = await start(
        "(job) => (gate.block(), job.checkpoint(1).catch((e) => say(e.reason)))", maxTasks=1
    )
    await gate.reached()
    await admin.recover("dev")
    gate.open()

    assert await said(program) == ["lost"]


async def test_a_handlers_last_totals_are_counted_however_it_ends(start, pm):
    handler = """(job) => {
        job.usage({ input_tokens: 10 });
        job.usage({ cost_usd: 0.1 });
        if (job.task.attempt === 1) job.yield();
        if (job.task.attempt === 2) throw new Error("no luck");
    }"""
    await pm.create("dev", max_attempts=2, backoff_seconds=0)
    await said(await start(handler, maxTasks=3))

    assert (await pm.status("dev")).usage == {"cost_usd": 0.3, "input_tokens": 30, "output_tokens": 0}


async def test_a_total_below_one_stated_by_another_way_costs_neither_lease_nor_result(start, pm):
    handler = """async (job) => {
        const call = { path: { attempt_id: job.assignment.attempt.id }, body: { usage: { cost_usd: 5 } } };
        await job.client.post("/v1/attempts/{attempt_id}/heartbeat", call);
        job.usage({ cost_usd: 1 });
        await job.sleep(0.3);
        job.usage({ cost_usd: 2 });
    }"""
    await pm.create("dev")
    await said(await start(handler, maxTasks=1))

    status = await pm.status("dev")
    assert (status.outcome, status.usage.cost_usd) == ("succeeded", 5)


async def test_work_that_spends_its_budget_is_ended_and_goes_on_under_a_larger_one(start, admin):
    await admin.create("dev", budget={"cost_usd": 1}, lease_seconds=1)
    handler = "(job) => job.task.attempt > 1 || (job.usage({ cost_usd: 1 }), patient(job))"
    program = await start(handler, maxTasks=2)

    async def is_held():
        return await admin.blockers("dev") == ["budget_spent"]

    await eventually(is_held)
    await admin.put("/v1/tasks/dev/budget", cost_usd=5)
    assert await said(program) == ["stop"]
    assert (await report_of(admin, "dev")).output is True


async def test_a_log_can_be_read_while_the_work_runs_and_a_flood_is_accounted_for(start, pm, gate):
    handler = """(job) => {
        job.log("Starting with", job.assignment.token);
        gate.block();
        job.log(Array.from({ length: 99_999 }, (_, n) => n).join("\\n"));
    }"""
    await pm.create("dev")
    await start(handler)
    assert await eventually(lambda: log_of(pm, "dev")) == ["Starting with [token]"]
    gate.open()

    (last,) = await pm.list(f"/v1/attempts/{(await report_of(pm, 'dev')).attempt_id}/logs", tail=1)
    assert (last.number, last.text) == (100_000, "99998")


async def test_a_line_that_is_cut_keeps_no_part_of_a_token(start, pm):
    await pm.create("dev")
    await said(await start("(job) => job.log(' '.repeat(15_980) + job.assignment.token)", maxTasks=1))

    (line,) = await log_of(pm, "dev")
    assert line.endswith(" " * 100 + "[cut]")


async def test_a_question_hands_the_task_back_even_if_the_handler_catches_that(start, pm, approver):
    handler = """async (job) => {
        const asking = job.ask("Which?", { options: ["a", "b"], waitSeconds: 0.1, checkpoint: 3 });
        return [await asking.catch(() => "no answer"), job.lastCheckpoint];
    }"""
    await pm.create("dev")
    program = await start(handler, maxTasks=2)
    (question,) = await eventually(lambda: pm.list("/v1/questions"))
    await in_state(pm, "dev", "inbox")
    await approver.post(f"/v1/questions/{question.id}/answer", answer="b")
    await said(program)

    assert (await report_of(pm, "dev")).output == ["b", 3]
    assert await endings(pm, "dev") == [("yielded", True), ("reported", True)]


async def test_handlers_plan_rework_and_judge_with_no_person(node, server, admin):
    source = """
        async function plan(job) {
          const judge = { prerequisites: [{ task: "dev" }], judges: "dev", on_stale: "rerun" };
          await job.createChildren([
            { id: "dev", title: "Build", queue: "dev" },
            { id: "qa", title: "Test", queue: "qa", review: "waived", ...judge },
          ]);
          return [(await job.waitForChildren()).map(({ state }) => state), job.upstream.dev];
        }
        const build = (job) => job.assignment.history.reviews.map(({ comment }) => comment);
        const test = (job) => job.review(job.upstream.dev.length ? "accept" : "reject", "Say more.");
        await Promise.all([
          new Worker(plan, { maxTasks: 2 }).run(),
          new Worker(build, { queues: ["dev"], maxTasks: 2 }).run(),
          new Worker(test, { queues: ["qa"], maxTasks: 2, token: process.env.TESTER }).run(),
        ]);
    """
    await admin.create("plan", review="waived", delegation={"queues": ["dev", "qa"]})
    await said(await node(source, TESTER=(await server.actor("tester", "worker")).token))

    assert (await report_of(admin, "plan")).output == [["done", "done"], ["Say more."]]
    assert await admin.list("/v1/incidents") == []
