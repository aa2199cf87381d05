import asyncio
import os
import subprocess
import sys

import pytest

from tests.cli.support import requal

WRITE = "-w prdo policy set forbid --target billing"


@pytest.fixture
async def names(admin, server):
    await server.admin.within("prod").create("dev")

    async def names():
        return [workspace.name async for workspace in admin.workspaces.list()]

    return names


async def at_a_terminal(line, typed):
    """The exit code, and what the terminal showed."""
    ours, theirs = os.openpty()
    with open(ours, "r+b", buffering=0) as terminal, open(theirs, "rb"):  # noqa: PTH123
        terminal.write(typed)
        command = [sys.executable, "-m", "requal", *line.split()]
        ended = await asyncio.to_thread(subprocess.run, command, stdin=theirs, stdout=theirs, stderr=theirs)
        return ended.returncode, terminal.read(4096).decode()


async def test_a_person_is_asked_first(names):
    code, shown = await at_a_terminal(WRITE, b"\n")
    assert (code, await names()) == (1, ["default", "prod"])
    assert "There is no workspace 'prdo'. Did you mean 'prod'?" in shown

    code, _ = await at_a_terminal(WRITE, b"y\n")
    assert (code, await names()) == (0, ["default", "prdo", "prod"])


async def test_a_script_goes_on_and_is_told_once(names, caplog):
    assert (await requal("-w prdo policy list")).stderr == ""
    assert "no workspace 'prdo' yet. Did you mean 'prod'?" in (await requal(WRITE)).stderr
    assert await names() == ["default", "prdo", "prod"]
    assert (await requal(WRITE)).stderr == ""
    assert caplog.messages.count("Requal made a new workspace, 'prdo'.") == 1


async def test_it_is_told_even_if_the_command_fails_and_if_the_environment_gave_the_name(names):
    result = await requal("stop dev", exits=3, env={"REQUAL_WORKSPACE": "prdo"})
    assert "no workspace 'prdo'" in result.stderr and "prdo" not in await names()


@pytest.mark.parametrize("line", ["worker -w prdo true", "run -w prdo --schedule s --cron @daily true"])
async def test_an_agents_command_with_an_admins_token_asks_too(names, server, monkeypatch, line):
    monkeypatch.setenv("REQUAL_TOKEN", server.admin.token)
    code, shown = await at_a_terminal(line, b"n\n")
    assert (code, "no workspace 'prdo'" in shown, await names()) == (1, True, ["default", "prod"])
