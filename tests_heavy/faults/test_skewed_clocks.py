"""One replica's clock and one worker's are wrong by ten minutes (a fault seen in Prefect)."""

import asyncio
import subprocess
import time
from email.utils import parsedate_to_datetime

import pytest

from tests.faults.support import is_well
from tests.harness.server import eventually
from tests.server.support import REQUAL, environment
from tests_heavy.faults.programs import skewed
from tests_heavy.faults.replicas import inspected, replicas

LEASE_SECONDS = 6


@pytest.fixture(params=[600, -600], ids=["ahead", "behind"])
def skew(request):
    return request.param


@pytest.fixture
async def pair(postgres, skew):
    """Only the replica with the wrong clock runs a watchdog."""
    async with replicas(postgres.url, {"REQUAL_WATCHDOG": "false"}, skewed(skew)) as (right, wrong):
        shown = parsedate_to_datetime((await wrong.http.get("/health/live")).headers["date"])
        assert shown.timestamp() - time.time() == pytest.approx(skew, abs=60)
        yield right, wrong
        async with inspected(postgres.url):
            pass


async def test_a_live_lease_is_kept_and_a_silent_one_lapses_on_time(pair, skew):
    right, wrong = pair
    await right.admin.create("kept", lease_seconds=LEASE_SECONDS)
    await right.admin.create("silent", queue="other", lease_seconds=LEASE_SECONDS)
    silent = await wrong.admin.claim("silent")
    token = (await right.actor("skewed", "worker")).token
    await asyncio.to_thread(
        subprocess.run,
        [*REQUAL, "worker", "--max-tasks", "1", "--", "sh", "-c", f"sleep {2 * LEASE_SECONDS}; date +%s"],
        env=environment(REQUAL_URL=wrong.url, REQUAL_TOKEN=token, **skewed(-skew)),
        check=True,
        timeout=60,
    )

    kept = await right.admin.get("/v1/tasks/kept")
    assert (kept.state, kept.attempt, kept.outcome) == ("review", 1, "succeeded")
    report = await right.admin.get(f"/v1/reports/{kept.report_id}")
    assert int(report.summary) - time.time() == pytest.approx(-skew, abs=60)
    await eventually(lambda: right.admin.list("/v1/incidents"))
    assert (await right.admin.get(f"/v1/attempts/{silent.attempt.id}")).ending == "lost"
    assert await is_well(right, "watchdog")


async def test_work_keeps_its_order_whichever_replica_took_it(pair):
    ids = [f"t{number}" for number in range(6)]
    grants = []
    for number, id_ in enumerate(ids):
        admin = pair[number % 2].admin
        await admin.create(id_)
        grants.append((await admin.post("/v1/grants", tasks=[id_], reason="In case.", ttl_seconds=120)).id)

    for replica in pair:
        assert [task.id for task in await replica.admin.list("/v1/tasks", order="oldest")] == ids
        assert [(grant.id, grant.state) for grant in await replica.admin.list("/v1/grants")] == [
            (id_, "effective") for id_ in reversed(grants)
        ]
    assert [(await pair[1].admin.pull())[0].task.id for _ in ids] == ids
