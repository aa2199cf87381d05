import pytest

from requal import InvalidRequest, Unauthenticated, Unreachable
from requal.client import endpoints
from tests.client.support import Listener, both_kinds, do, raises, reply

ME = {
    "name": "a",
    "workspace": "w",
    "roles": [],
    "permission": "read-only",
    "attempt_id": None,
    "task_id": None,
}


@pytest.fixture
async def local(target, data_dir):
    """Stands for a local server, and shows which token each request bore."""
    for name, line in {"url": target.url, "admin-token": "ADMIN", "worker-token": "WORKER"}.items():
        (data_dir / name).write_text(f"{line}\n")
    target.cue("/me", *[reply(200, ME)] * 5)
    target.cue("/claims", reply(200, {"assignments": []}))
    return target


@pytest.fixture
def files_read(monkeypatch):
    names, read = [], endpoints._read
    monkeypatch.setattr(endpoints, "_read", lambda name: names.append(name) or read(name))
    return names


def bearers(listener):
    return [request.headers.get("Authorization") for request in listener.seen]


async def test_arguments_come_before_the_environment_and_that_before_the_files(local, connect, monkeypatch):
    await do(connect().me)
    monkeypatch.setenv("REQUAL_TOKEN", "FROM-ENV\n")
    monkeypatch.setenv("REQUAL_WORKSPACE", "env")
    await do(connect().me)
    monkeypatch.setenv("REQUAL_URL", "not a url")
    await do(connect(f"{local.url}/", "GIVEN", "given").me)
    assert bearers(local) == ["Bearer ADMIN", "Bearer FROM-ENV", "Bearer GIVEN"]
    assert [request.headers["Requal-Workspace"] for request in local.seen] == ["default", "env", "given"]


async def test_a_claim_never_reads_the_admins_token(local, connect, files_read):
    await do(connect().attempts.claim)
    assert bearers(local) == ["Bearer WORKER"]
    assert "admin-token" not in files_read


async def test_an_agents_client_never_reads_it_even_with_no_other(local, connect, files_read, data_dir):
    await do(connect(agent=True).me)
    (data_dir / "worker-token").unlink()
    error = await raises(Unauthenticated, connect(agent=True).with_options(timeout=5).me)
    assert "worker-token" in str(error)
    assert bearers(local) == ["Bearer WORKER"]
    assert "admin-token" not in files_read


async def test_a_token_from_the_files_goes_to_no_other_url(local, connect, monkeypatch):
    async with Listener().running() as other:
        await raises(Unauthenticated, connect(other.url).me)
        await raises(Unauthenticated, connect(f"{local.url}/elsewhere").me)
        monkeypatch.setenv("REQUAL_URL", other.url)
        await raises(Unauthenticated, connect().attempts.claim)
    assert other.seen == local.seen == []


async def test_nor_does_it_follow_a_redirect_or_go_through_a_proxy(local, connect, monkeypatch):
    async with Listener().running() as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        local.cue("/inbox", reply(307, Location=other.url))
        assert "answered 307" in str(await raises(Unreachable, connect().inbox))
    assert other.seen == []


async def test_the_local_server_may_be_named_as_localhost(local, connect):
    await do(connect(local.url.replace("127.0.0.1", "localhost")).me)
    assert local.seen[0].headers["Host"].startswith("127.0.0.1:")


@both_kinds
async def test_a_client_made_before_its_server_finds_it_later(local, connect, data_dir):
    (data_dir / "url").unlink()
    client = connect(retry_seconds=0)
    assert "requal serve" in str(await raises(Unreachable, client.me))
    (data_dir / "url").write_text(local.url)
    assert (await do(client.me)).name == "a"


async def test_health_sends_no_token_and_a_failing_one_is_an_answer(local, connect):
    local.cue("/health", reply(503, {"status": "fail", "version": "1"}))
    assert (await do(connect().health)).status == "fail"
    assert bearers(local) == [None]


@pytest.mark.parametrize("url", ["", "example", "ftp://x", "http://", "http://u:secret@x", "http://x:99999"])
def test_a_bad_url_is_refused_without_being_quoted(url, kind):
    with pytest.raises(InvalidRequest, match="REQUAL_URL") as caught:
        kind(url, "token")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("token", ["", "a\r\nX: secret", "é"])
def test_a_bad_token_is_refused_and_never_replaced_by_the_admins(token, kind):
    with pytest.raises(Unauthenticated) as caught:
        kind(token=token)
    assert "secret" not in str(caught.value)
