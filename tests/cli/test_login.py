import asyncio
import json

import pytest

from requal import Client, Unreachable
from requal.contract.tokens import login_code
from tests.cli.support import as_json, error_of, printed, requal
from tests.console.support import Browser
from tests.harness.actors import Actor


@pytest.fixture
async def log_in(server, monkeypatch):
    """Runs the command, and does in a browser what it asks for."""
    browser, loop = Browser(server.url), asyncio.get_running_loop()

    async def log_in(actor):
        async def confirm(link):
            asked = await browser.sign_in(actor, link)
            await browser.press(asked, "confirm", code=login_code(asked.response.url.params["key"]))

        monkeypatch.setattr(
            "webbrowser.open", lambda link: asyncio.run_coroutine_threadsafe(confirm(link), loop).result()
        )
        return await requal("login --url", server.url)

    async with browser.http:
        yield log_in


async def test_commands_use_the_session_until_logout_ends_it_on_the_server(server, log_in, pm, tmp_path):
    result = await log_in(pm)
    token = json.loads((tmp_path / "login").read_text())["token"]
    assert result.stdout == f"Signed in to {server.url} as pm.\n"
    assert token not in result.output
    assert (tmp_path / "login").stat().st_mode & 0o777 == 0o600
    assert (await as_json("whoami"))["name"] == "pm"

    assert "Signed out" in await printed("logout")
    assert (await Actor(server.http, token).send("GET", "/v1/me")).status_code == 401
    assert "not signed in" in await printed("logout")


async def test_the_session_goes_to_no_other_server_and_to_no_program(server, log_in, pm):
    await log_in(pm)
    other = await server.another()

    assert (await as_json("whoami --url", server.url, token=server.admin.token))["name"] == "admin"
    assert "There is no token for" in await error_of("whoami --url", other.url, exits=4)
    with Client() as client, pytest.raises(Unreachable):
        client.me()


async def test_an_ended_session_says_what_to_do(server, log_in, pm):
    await log_in(pm)
    (_, terminal) = (await server.admin.get("/v1/principals/pm")).sessions
    assert terminal.id in await printed("principals show pm --url", server.url, token=server.admin.token)
    await server.admin.post(f"/v1/tokens/{terminal.id}/revoke")

    assert "has ended. Run `requal login`" in await error_of("inbox", exits=4)
    assert "Signed out" in await printed("logout")


async def test_a_login_that_nobody_confirms_keeps_nothing(server, tmp_path):
    result = await requal("login --no-browser --timeout 1 --url", server.url, exits=1)
    assert "Nobody confirmed" in result.stderr
    assert not (tmp_path / "login").exists()
