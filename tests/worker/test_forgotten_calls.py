"""A handler may run several agents. An approved call is forgotten only if none of them makes it."""

import pytest

from requal.adapters import endings
from tests.client.support import DEPLOY
from tests.harness.server import eventually
from tests.worker.support import in_state, report_of

TOOL_CALL = {**DEPLOY, "key": f"tool:{'0' * 32}:1", "wait_seconds": 0}


@pytest.mark.parametrize(("calls_again", "outcome"), [(True, "succeeded"), (False, "failed")])
async def test_the_last_run_decides(start, pm, approver, calls_again, outcome):
    def handler(job):
        endings.conclude(job)
        if job.task.attempt == 1 or calls_again:
            job.effect(lambda _: "deployed", **TOOL_CALL)
        endings.conclude(job)

    await pm.create("ops")
    start(handler)
    (operation,) = await eventually(lambda: pm.list("/v1/operations"))
    await in_state(pm, "ops", "inbox")
    await approver.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)

    assert (await report_of(pm, "ops")).outcome == outcome
