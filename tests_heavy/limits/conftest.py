import secrets

import pytest_asyncio

from tests.harness.server import SECRET_KEY, serving
from tests_heavy.faults.replicas import ADMIN_TOKEN, replicas
from tests_heavy.limits.support import cap_memory


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def inside(cluster):
    """A replica in this process, only for its SQL and its hold on the clock."""
    async with cluster.database() as dsn, serving(dsn, ADMIN_TOKEN) as server:
        yield server


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def capped(inside):
    """The one `requal serve` that takes every request here. It must outlive them, and log no fault."""
    # The cap would also count what each thread's own arena has given back to the system.
    variables = {"REQUAL_WATCHDOG": "false", "REQUAL_SECRET_KEY": SECRET_KEY, "MALLOC_ARENA_MAX": "1"}
    async with replicas(inside.dsn, variables) as (replica,):
        cap_memory(replica.process.process.pid)
        yield replica


@pytest_asyncio.fixture(loop_scope="session")
async def admin(capped):
    """In a workspace of the test's own."""
    return capped.admin.within(f"w{secrets.token_hex(4)}")
