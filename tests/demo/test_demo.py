import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from click.testing import CliRunner

from requal import Client
from requal.cli.commands.demo import SCENARIOS
from requal.cli.main import main
from requal.cli.output import Output
from requal.contract.errors import refusal
from requal.demo import main as demo_main
from requal.demo.transcript import Transcript
from requal.demo.waiting import DemoFailed, wait_for

# If the demo or its server heeded any of these, it would fail.
USERS_OWN = {
    "REQUAL_URL": "no url",
    "REQUAL_TOKEN": "no token",
    "REQUAL_DATABASE_URL": "no database",
    "REQUAL_WORKSPACE": "no workspace",
    "REQUAL_WATCHDOG": "false",
}


class Demo:
    def __init__(self, process, directory):
        self.process, self.directory = process, directory
        self.text = ""
        self.family = set()

    def read_until(self, words):
        while words not in self.text:
            line = self.process.stdout.readline()
            assert line, self.text
            self.text += line
            self.note_family()

    def note_family(self):
        self.family.update(psutil.Process(self.process.pid).children(recursive=True))

    def interrupt(self):
        """As a terminal does it, and twice, as people do. Nothing of the demo's may be left."""
        records = self.directory.glob("*/data/postgres/scratch")
        scratch = [Path(record.read_text().strip()) for record in records]
        for _ in range(2):
            os.killpg(self.process.pid, signal.SIGINT)
        self.text += self.process.communicate()[0]
        assert self.family
        assert [p for p in self.family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
        assert [path for path in (*self.directory.iterdir(), *scratch) if path.exists()] == []
        return self.process.returncode


def command_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


@contextmanager
def running(directory, *arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "requal", "demo", *arguments],
        env={**os.environ, **USERS_OWN, "TMPDIR": str(directory), "PYTHONUTF8": "1"},
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        try:
            yield Demo(process, directory)
        finally:
            process.terminate()


@pytest.mark.timeout(400)
def test_the_whole_demo_plays_and_keeps_a_server_with_something_on_each_page(tmp_path):
    with running(tmp_path, "--keep") as demo:
        demo.read_until("Ctrl-C ends it")
        assert f"All {demo.text.count('✓')} answers were as they must be" in demo.text
        url, token = re.search(r"Console +(\S+)/console\nToken +(\S+)", demo.text).groups()

        with Client(url, token, "default") as admin:
            inbox = admin.inbox()
            assert all(
                [inbox.grants, inbox.operations, inbox.unknown_operations, inbox.questions, inbox.reviews]
            )
            assert admin.incidents.list(state="detected").all()
            assert admin.schedules.get("nightly-report").next_slot_at
            assert len(admin.tasks.get("announce").prerequisites) > 1
        assert (
            httpx.get(f"{url}/console", follow_redirects=True, timeout=90, trust_env=False).status_code == 200
        )
        assert demo.interrupt() == 0


def test_ctrl_c_while_the_server_lies_killed_leaves_nothing_behind(tmp_path):
    with running(tmp_path, "stop") as demo:
        demo.read_until("PM stops a task")
        (server,) = [process for process in demo.family if "serve" in command_of(process)]
        demo.read_until("The server gets kill -9")
        wait_for("the kill", lambda: not server.is_running())
        demo.note_family()
        assert demo.interrupt() == 130
        assert "Green health" not in demo.text and "Traceback" not in demo.text


def test_a_wrong_answer_or_a_missing_refusal_fails_the_demo(capsys):
    out = Transcript(Output())
    with pytest.raises(DemoFailed, match="expected lost, and got progressing"):
        out.check("Liveness", "progressing", "lost")
    with pytest.raises(DemoFailed, match="got allowed"), out.refusal("A retry", "operation_unknown"):
        pass
    with pytest.raises(DemoFailed, match="got refused: not_found"), out.refusal("A retry", "lease_lost"):
        raise refusal("not_found", "There is no such thing.")
    assert (out.checks, capsys.readouterr().out.count("✗")) == (0, 3)


def test_a_failure_exits_with_1_and_an_unknown_scenario_lists_the_known(monkeypatch):
    def fail(*_, **__):
        raise DemoFailed("Liveness: expected lost.")

    monkeypatch.setattr(demo_main, "run", fail)
    failed, unknown = (CliRunner().invoke(main, ["demo", *scenarios]) for scenarios in ([], ["nope"]))
    assert (failed.exit_code, failed.output) == (1, "Error: The demo failed. Liveness: expected lost.\n")
    assert unknown.exit_code == 2
    assert all(scenario in unknown.output for scenario in SCENARIOS)
