import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

gc.disable()  # until all is imported, which makes no garbage
pytest.register_assert_rewrite("tests.harness")

from tests.harness.invariants import check_invariants  # noqa: E402
from tests.harness.postgres import running_cluster  # noqa: E402
from tests.harness.server import serving  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Or each program under test would spend seconds compiling its libraries again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Under `nohup`, or as a shell's background job, these are ignored, and would be by the programs under test.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that has been imported
    gc.enable()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("postgres")) as cluster:
        yield cluster


@pytest.fixture
async def dsn(cluster):
    """A migrated database of the test's own, with a clock that it can move."""
    async with cluster.database() as dsn:
        yield dsn


@pytest.fixture
async def server(dsn):
    """After each test, the derived counts must be right and the ledger must verify."""
    async with serving(dsn) as server:
        yield server
        await check_invariants(server)


@pytest.fixture
def admin(server):
    return server.admin


def _principal(name, *roles):
    @pytest.fixture(name=name)
    async def fixture(server):
        return await server.actor(name, *roles)

    return fixture


pm = _principal("pm", "coordinator")
worker = _principal("worker", "worker")
reviewer = _principal("reviewer", "reviewer")
approver = _principal("approver", "approver")
