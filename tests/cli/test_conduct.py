"""What holds for every command: errors, exit codes, pipes, and users' text."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys

import click
import pytest

from requal.cli import options
from requal.cli.main import SECTIONS, main
from tests.cli.support import as_json, error_of, printed, requal
from tests.client.support import Listener, Proxy, refusing_socket, reply

HOSTILE = "[bold]x[/bold] :smile: \x1b[2J\x9b0m\r\u202e\nrequal stop everything"


@pytest.fixture(autouse=True)
def _no_patience(monkeypatch):
    monkeypatch.setattr(options, "_RETRY_SECONDS", 0)


async def spawn(*words, **streams):
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "requal", *words, stderr=subprocess.PIPE, **streams
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("stauts x", "status"),
        ("--nonsense", "--nonsense"),
        ("status", "requal status --help"),
        ("tasks --state asleep", "inbox"),
        ("tasks create a --lease soon", "duration"),
        ("tasks create a --input text", "not JSON"),
        ('tasks create a --input \'{"a": 1, "a": 2}\'', "twice"),
        ("tasks create a --priority 9999999", "priority"),
        ("status a/stop", "letters, digits"),
        ("submit no-such-file", "No such file"),
        ("submit .", "directory"),
        ("whoami --url nonsense", "URL"),
        ("whoami -w 'a b'", "workspace"),
    ],
)
async def test_bad_input_gets_one_line_and_exit_2(line, words):
    assert words in await error_of(line, exits=2)


async def test_each_kind_of_refusal_has_its_exit_code(admin):
    await admin.tasks.create("a", id="dev")
    assert "[not_found]" in await error_of("status nothing", exits=3)
    assert "[unauthenticated]" in await error_of("status dev", token="wrong", exits=4)
    assert json.loads(await error_of("tasks create a --id dev --json", exits=5))["code"] == "already_exists"


async def test_no_server_and_a_faulty_one_have_theirs():
    assert "requal serve" in await error_of("tasks", exits=6)
    with refusing_socket() as (_, url):
        assert url in await error_of("health --url", url, exits=6)
    async with Listener().running() as faulty:
        faulty.cue(
            "/me", reply(500, {"title": "", "status": 500, "code": "internal_error", "detail": HOSTILE})
        )
        assert "\x1b" not in await error_of("whoami --url", faulty.url, token="t", exits=7)


@pytest.mark.parametrize("env", [{}, {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"}])
async def test_users_text_stays_text(admin, worker, env):
    await admin.tasks.create(HOSTILE, id="dev", input=HOSTILE)
    attempt = await worker.attempts.claim_task("dev", node=HOSTILE)
    await worker.questions.ask(attempt.id, HOSTILE)
    outputs = [await printed(line, env=env) for line in ("inbox", "workers", "questions", "tasks show dev")]
    await attempt.report("failed", summary=HOSTILE, error=HOSTILE)
    lines = ("status dev", "tasks", "review dev", "tasks attempts dev", "tasks events dev", "events")
    for text in outputs + [await printed(line, env=env) for line in lines]:
        text = re.sub("\x1b\\[[0-9;]*m", "", text) if env else text
        assert "[bold]x[/bold] :smile:" in text
        assert text.replace("\n", "").isprintable() and not re.search(
            r"^\s*requal stop everything", text, re.M
        )
    assert (await as_json("tasks show dev"))["title"] == HOSTILE


async def test_a_narrow_terminal_cuts_no_id(admin):
    task = await admin.tasks.create("word " * 30)
    assert task.id in await printed("tasks", env={"FORCE_COLOR": "1", "COLUMNS": "30"})


@pytest.mark.parametrize("words", [["events"], ["export"]])
async def test_a_closed_pipe_ends_a_command_in_silence(admin, words):
    await admin.tasks.create("a")
    reading, writing = os.pipe()
    os.close(reading)
    process = await spawn(*words, stdout=writing)
    os.close(writing)
    assert (await process.communicate())[1] == b"" and process.returncode == 141


async def test_following_prints_each_event_at_once_and_ends_on_ctrl_c(admin, server, tmp_path):
    async with Proxy(server.url).running() as proxy:
        (tmp_path / "url").write_text(proxy.url)
        process = await spawn(
            "events", "--follow", stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "ascii"}
        )
        try:
            await proxy.wait_for("/events", 2)
            await admin.tasks.create("Café", id="dev")
            assert b"task/dev#1" in (line := await process.stdout.readline()) and b"Caf\\xe9" in line
        finally:
            process.send_signal(signal.SIGINT)
            _, errors = await process.communicate()
    assert (errors, process.returncode) == (b"", 130)


async def test_the_help_puts_every_command_in_a_section():
    shown = (await requal("--help")).stdout
    assert sorted(" ".join(SECTIONS.values()).split()) == sorted(main.commands)
    for title, names in SECTIONS.items():
        listed = shown.partition(f"{title}:\n")[2].partition("\n\n")[0]
        assert re.findall(r"(?m)^  (\S+)", listed) == names.split()


async def test_every_command_has_its_help():
    for name, command in main.commands.items():
        for verb in ("", *command.commands) if isinstance(command, click.Group) else ("",):
            assert (await requal(f"{name} {verb} --help")).stdout.startswith(f"Usage: requal {name} {verb}")
