"""Usage from a handler and from a command, and what a spent budget does to each."""

import pytest

from requal import InvalidRequest
from requal.worker import run_command
from requal.worker.files import Files
from tests.harness.server import eventually
from tests.worker.support import in_state


def command(script):
    return lambda job: run_command(job, ["sh", "-c", script], echo=False).result()


async def test_a_handlers_last_totals_are_counted_however_it_ends(start, pm):
    def handler(job):
        job.usage(input_tokens=10)
        job.usage(cost_usd=0.1)
        with pytest.raises(InvalidRequest, match="running total"):
            job.usage(cost_usd=0.05)
        if job.task.attempt == 1:
            job.yield_()
        elif job.task.attempt == 2:
            raise RuntimeError("no luck")

    await pm.create("dev", max_attempts=2, backoff_seconds=0)
    start(handler, concurrency=1)
    await in_state(pm, "dev", "review")
    assert (await pm.status("dev")).usage == {"cost_usd": 0.3, "input_tokens": 30, "output_tokens": 0}


async def test_a_total_below_one_stated_by_another_way_costs_neither_lease_nor_result(start, pm):
    def handler(job):
        job.heartbeat(usage={"cost_usd": 5})
        job.usage(cost_usd=1)
        job.sleep(0.3)
        job.usage(cost_usd=2)

    await pm.create("dev")
    start(handler)
    await in_state(pm, "dev", "review")
    assert (await pm.status("dev")).usage.cost_usd == 5


async def test_a_command_that_burns_money_is_ended_and_goes_on_under_a_larger_budget(start, pm):
    burn = """echo '{"cost_usd": 2}' >> "$REQUAL_USAGE_FILE"; grep -q '"attempt":2' || sleep 600"""
    await pm.create("dev", budget={"cost_usd": 2})
    start(command(burn))

    async def is_held():
        return await pm.blockers("dev") == ["budget_spent"]

    await eventually(is_held)
    await pm.put("/v1/tasks/dev/budget", cost_usd=10)
    await in_state(pm, "dev", "review")
    assert (await pm.status("dev")).usage.cost_usd == 4
    assert [incident.kind for incident in await pm.list("/v1/incidents")] == ["budget_spent"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ['{"cost_usd": 2}', '{"cost_usd": 1}\r\n{"cost_usd": 2}\r\n\r\n', '{\n  "cost_usd": 2\n}\n']
)
def test_the_usage_file_is_overwritten_or_appended_to(tmp_path, text, encoding):
    (tmp_path / "usage.json").write_text(text, encoding)
    assert Files(tmp_path).new_usage() == {"cost_usd": 2}
