"""`send` in Python, and `requal targets connect`."""

import asyncio

import pytest
from click.testing import CliRunner

from requal import AsyncClient, EffectFailed, OperationUnknown, Worker
from requal.cli.main import main
from tests.services.gateway.support import lose_reply, response

REFUND = {"target": "payments", "action": "POST /refunds"}


async def test_a_job_sends_and_gets_the_targets_answer(allowed, connect, pm, server, target, worker):
    def refund(job):
        return [job.send(key="refund", arguments={"body": job.input}, **REFUND) for _ in range(2)]

    await pm.create("dev", input={"amount": 5})
    async with AsyncClient(server.url, worker.token) as client:
        attempt = await client.attempts.claim_task("dev")
    await Worker(refund, url=server.url, token=worker.token).serve(attempt.assignment, signals=False)

    assert (await pm.get(f"/v1/reports/{(await pm.get('/v1/tasks/dev')).report_id}")).output == [
        {"id": 1}
    ] * 2
    assert [one.body for one in target.seen] == [b'{"amount":5}']


async def test_send_raises_as_effect_does(allowed, connect, pm, server, target, worker):
    await pm.create("dev")
    target.script = [response(402, {"error": "declined"}), lose_reply]
    async with AsyncClient(server.url, worker.token) as client:
        attempt = await client.attempts.claim_task("dev")
        with pytest.raises(EffectFailed) as failed:
            await attempt.send(key="first", **REFUND)
        for _ in range(2):
            with pytest.raises(OperationUnknown):
                await attempt.send(key="second", **REFUND)

    assert (failed.value.operation.result, len(target.seen)) == ({"error": "declined"}, 2)


async def test_a_shell_connects_a_target_and_set_does_not_undo_that(connect, admin, server, target, tmp_path):
    async def requal(*words):
        variables = {"REQUAL_URL": server.url, "REQUAL_TOKEN": admin.token}
        return await asyncio.to_thread(CliRunner().invoke, main, ["targets", *words], env=variables)

    evidence = tmp_path / "evidence.yaml"
    evidence.write_text("- {action: POST *, read: GET /refunds, applied: size(answer.body.data) > 0}")
    options = [
        "-H",
        "X-Key: ${KEY}",
        "--replay-window",
        "23h",
        "--timeout",
        "1m",
        "--evidence",
        str(evidence),
    ]
    done = await requal("connect", "bank", target.url, *options)
    assert "/gateway/bank" in done.output
    assert "bank is connected" in (await requal("set", "bank")).output

    bank = (await admin.list("/v1/targets"))[0]
    assert (bank.connection.headers, bank.connection.timeout_seconds) == ({"X-Key": "${KEY}"}, 60)
    assert (bank.replay_window_seconds, bank.reads, bank.evidence[0].read) == (82_800, None, "GET /refunds")
    assert target.url in (await requal("list")).output
