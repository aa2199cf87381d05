import asyncio
import json

from tests.api.mcp.support import connected
from tests.harness.actors import refused

DEPLOY = {"key": "deploy-412", "target": "prod", "action": "deploy", "arguments": {"build": 2**63 + 1}}


async def test_an_attempt_token_reads_its_upstream_causes_one_effect_and_reports(
    server, pm, worker, approver
):
    await pm.create("dev")
    await pm.create("ops", prerequisites=[{"task": "dev"}], input={"build": 412})
    await worker.run("dev", output={"commit": "9f2c"})

    async with connected(server, worker.holding(await worker.claim("ops"))) as agent:
        briefing = await agent("read_task")
        [binding] = briefing.attempt.release.bindings
        assert briefing.task.input == {"build": 412}
        assert (await agent("read_report", report_id=binding.report_id)).output == {"commit": "9f2c"}

        operation = await agent("propose_operation", **DEPLOY)
        with refused("approval_required"):
            await agent("begin_operation", operation_id=operation.id)
        waiting = asyncio.create_task(agent("propose_operation", **DEPLOY, wait_seconds=60))
        await server.parked()
        await approver.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)
        assert (await waiting).state == "approved"

        begun = await agent("begin_operation", operation_id=operation.id)
        assert begun.arguments == DEPLOY["arguments"]
        with refused("operation_in_flight"):
            await agent("begin_operation", operation_id=operation.id)
        await agent(
            "record_result", operation_id=begun.id, send=begun.send, outcome="succeeded", result="r-8"
        )
        assert (await agent("propose_operation", **DEPLOY)).result == "r-8"

        await agent("heartbeat", progress="deployed")
        assert (await pm.status("ops")).liveness.progress == "deployed"
        assert (await agent("report", outcome="succeeded", exit_code=3)).outcome == "failed"
        with refused("lease_lost"):
            await agent("heartbeat")


async def test_an_answer_survives_a_yield_and_no_token_passes_through_the_model(server, pm, worker, approver):
    await pm.create("dev", queue="builds")
    async with connected(server, worker) as agent:
        assert (await agent("claim")).assignment is None
        first = (await agent("claim", queues=["builds"], node="n1")).assignment
        assert first.attempt.node == "n1"
        assert "rqa_" not in json.dumps(first)
        with refused("invalid_request"):
            await agent("heartbeat")

        question = await agent("ask", attempt_id=first.attempt.id, text="Which region?")
        await agent("yield_task", attempt_id=first.attempt.id, checkpoint=3, until={"question": question.id})
        await approver.post(f"/v1/questions/{question.id}/answer", answer="eu")

        second = (await agent("claim", task_id="dev")).assignment
        assert second.history.checkpoint == 3
        assert (await agent("ask", attempt_id=second.attempt.id, text="Which region?")).answer == "eu"


async def test_a_wait_counts_against_the_tokens_parked_requests(server, pm, worker, approver):
    await pm.create("dev")
    holder = worker.holding(await worker.claim("dev"))
    limited = await server.another(parked_requests=1)
    async with connected(limited, holder) as agent:
        question = await agent("ask", text="Go?")
        waiting = asyncio.create_task(agent("ask", text="Go?", wait_seconds=60))
        await limited.parked()
        with refused("rate_limited"):
            await agent("propose_operation", **DEPLOY, wait_seconds=60)
        assert await pm.list("/v1/operations") == []
        await approver.on(limited).post(f"/v1/questions/{question.id}/answer", answer="Go")
        assert (await waiting).answer == "Go"
