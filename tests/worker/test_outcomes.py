"""However an unknown outcome ends the work, the task waits for it and then goes on by itself."""

import sys

import pytest

from requal.worker import Result, run_command
from tests.client.support import DEPLOY, DROP, Listener
from tests.worker.support import attempts_of, in_state


def raising(job, url):
    return job.effect(lambda permit: permit.http.post(url), **DEPLOY)


def catching(job, url):
    try:
        return raising(job, url)
    except Exception:
        return Result("failed", error="The refund did not go through.")


def with_its_own_error(job, url):
    def body(permit):
        try:
            return permit.http.post(url)
        except Exception:
            raise TimeoutError from None

    return job.effect(body, **DEPLOY)


def as_a_command(job, url):
    script = f"""import requal
requal.Client().attempts.current().effect(lambda permit: permit.http.post({url!r}), **{DEPLOY})"""
    return run_command(job, [sys.executable, "-c", script], echo=False).result()


@pytest.mark.parametrize("handler", [raising, catching, with_its_own_error, as_a_command])
async def test_the_task_is_done_once_its_lost_request_is_found(start, admin, pm, approver, caplog, handler):
    caplog.set_level("INFO", "requal.worker")
    await admin.post("/v1/policies", decision="allow")
    async with Listener().running() as target:
        target.cue("/", DROP)
        await pm.create("refund", review="waived")
        start(lambda job: handler(job, target.url))
        await target.wait_for("/")
        await in_state(pm, "refund", "inbox")
        (operation,) = await pm.list("/v1/operations", state="unknown")
        await approver.post(f"/v1/operations/{operation.id}/resolve", outcome="succeeded", reason="I looked.")
        await in_state(pm, "refund", "done")
    assert [attempt.ending for attempt in await attempts_of(pm, "refund")] == ["yielded", "reported"]
    assert len(target.seen) == 1
    assert ("Handed refund back" in caplog.text, "refund failed" in caplog.text) == (True, False)
