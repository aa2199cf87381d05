from contextlib import AsyncExitStack

import pytest

from requal import AsyncClient, Client
from tests.client.support import Listener, Proxy, refusing_socket


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """No test here may find a server that it did not start."""
    for name in ("REQUAL_URL", "REQUAL_TOKEN", "REQUAL_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REQUAL_DATA_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def kind():
    """The class under test. `both_kinds` overrides it."""
    return Client


@pytest.fixture
def connect(kind, stack):
    def connect(*args, **kwargs):
        client = kind(*args, **kwargs)
        if kind is AsyncClient:
            stack.push_async_exit(client)
        else:
            stack.push(client)
        return client

    return connect


@pytest.fixture
async def admin(server):
    """Here `admin` and `worker` are our own clients, and not the plain HTTP of the server's tests."""
    async with AsyncClient(server.url, server.admin.token) as client:
        yield client


@pytest.fixture
async def proxy(server):
    async with Proxy(server.url).running() as proxy:
        yield proxy


@pytest.fixture
async def target():
    async with Listener().running() as target:
        yield target


@pytest.fixture
def dead_url():
    with refusing_socket() as (_, url):
        yield url


@pytest.fixture
def client(server, proxy, connect):
    return connect(proxy.url, server.admin.token)


@pytest.fixture
async def worker(admin, proxy, connect):
    return connect(proxy.url, (await admin.principals.create("dev", "worker")).token)
