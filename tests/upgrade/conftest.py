"""Here `server` holds a released version's stored dump, and so every kind of record."""

import json
import zipfile

import pytest

from tests.harness.invariants import check_invariants
from tests.harness.server import serving
from tests.server.support import requal
from tests.upgrade.make import DUMPS, MEMBER, stop_the_clock
from tests.upgrade.records import ADMIN_TOKEN, PUBLIC_URL


@pytest.fixture(params=sorted(DUMPS.glob("*.zip")), ids=lambda file: file.stem)
def dump(request):
    return request.param


@pytest.fixture
def expected(dump):
    with zipfile.ZipFile(dump) as archive:
        return json.loads(archive.read(MEMBER))


@pytest.fixture
async def empty(cluster):
    async with cluster.database(migrated=False) as dsn:
        yield dsn


@pytest.fixture
def dsn(empty, dump, tmp_path):
    restored = requal("restore", dump, "--nothing-lost", "--data-dir", tmp_path, REQUAL_DATABASE_URL=empty)
    assert restored.exit_code == 0, restored.stderr
    stop_the_clock(empty)
    return empty


@pytest.fixture
async def server(dsn):
    async with serving(dsn, ADMIN_TOKEN, public_url=PUBLIC_URL) as server:
        yield server
        await check_invariants(server)
