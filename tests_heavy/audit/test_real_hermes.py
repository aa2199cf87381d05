"""Audits a home that the real `hermes-agent` wrote, with a scripted model on loopback."""

import json
import os
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.audit.support import answer, contents
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, environment

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)

# Hermes looks up model catalogues and updates by itself. This stops every look-up before it leaves.
ONLY_THE_MODEL = """
import sys
def guard(event, arguments):
    address = {"socket.connect": arguments[1:2], "socket.getaddrinfo": (arguments[:2],)}.get(event)
    if address and address[0] != ("127.0.0.1", %d):
        raise OSError("this test allows no network")
sys.addaudithook(guard)
"""
SCRIPTS = {
    "ok.sh": "echo 'three new orders'",
    "quiet.sh": "true",
    "broken.sh": "echo 'no such directory' >&2; exit 28",
    "swallowed.sh": "echo 'curl: (28) Operation timed out'",
    "killed.sh": "kill -9 $PPID",
}
JOBS = {
    "kept": ["--script", "ok.sh", "--no-agent"],
    "quiet": ["--script", "quiet.sh", "--no-agent", "--deliver", "telegram"],
    "undeliverable": ["--script", "ok.sh", "--no-agent", "--deliver", "telegram"],
    "heartbeat": ["--script", "broken.sh", "--no-agent"],
    "swallowed": ["--script", "swallowed.sh", "--no-agent"],
    "agent": ["Summarise the data.", "--script", "broken.sh"],
    "killed": ["--script", "killed.sh", "--no-agent"],
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        said = {"role": "assistant", "content": "All is well."}
        choice = {"index": 0, "delta": said, "message": said, "finish_reason": "stop"}
        body = json.dumps({"id": "1", "created": 1, "model": "scripted", "choices": [choice]})
        streamed = request.get("stream")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {body}\n\ndata: [DONE]\n\n" if streamed else body).encode())

    def log_message(self, *_):
        pass


class Hermes:
    def __init__(self, home, port):
        self.home, self._port = home, port
        self._python = environment("hermes", ["hermes-agent==0.19.0"]) / "bin/python"
        model = {"provider": "custom", "default": "scripted", "base_url": f"http://127.0.0.1:{port}/v1"}
        config = {
            "model": model | {"api_key": "none", "context_length": 128_000},
            "model_catalog": {"enabled": False},
        }
        (home / "config.yaml").write_text(json.dumps(config))
        (home / "scripts").mkdir()
        for name, script in SCRIPTS.items():
            (home / "scripts" / name).write_text(script + "\n")

    def python(self, program, *arguments, expect=0):
        variables = {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "HERMES_HOME": str(self.home),
            "HERMES_TIMEZONE": "Asia/Shanghai",
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            "TIRITH_ENABLED": "false",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DO_NOT_TRACK": "1",
        }
        command = [self._python, "-c", ONLY_THE_MODEL % self._port + program, *arguments]
        result = subprocess.run(
            command, env=variables, cwd=self.home, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == expect, result.stdout + result.stderr

    def cron(self, *arguments, expect=0):
        self.python("from hermes_cli.main import main; sys.exit(main())", "cron", *arguments, expect=expect)

    def id_of(self, name):
        jobs = json.loads((self.home / "cron/jobs.json").read_text())["jobs"]
        return next(job["id"] for job in jobs if job["name"] == name)


@pytest.fixture(scope="module")
def hermes(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hermes = Hermes(tmp_path_factory.mktemp("hermes"), server.server_port)
        for name, arguments in JOBS.items():
            hermes.cron("create", "every 1h", *arguments, "--name", name)
        for name in [*JOBS, "heartbeat", "heartbeat"]:
            hermes.cron("run", hermes.id_of(name), expect=-9 if name == "killed" else 0)
        yield hermes
        server.shutdown()


@pytest.fixture(scope="module")
def report(hermes):
    return answer("hermes", hermes.home)


def by_job(report, code):
    return {f["evidence"]["name"]: f["evidence"] for f in report["findings"] if f["code"] == code}


def test_every_real_row_is_understood_and_nothing_is_written(hermes):
    before = contents(hermes.home)
    report = answer("hermes", hermes.home)
    assert (report["summary"]["runs"], report["summary"]["completed"]) == (9, 5)
    assert report["not_understood"]["count"] == 0
    assert contents(hermes.home) == before


def test_an_undeliverable_result_is_lost_while_local_and_quiet_ones_are_intended(report):
    assert {name: e["lost"] for name, e in by_job(report, "undelivered").items()} == {"undeliverable": 1}
    fates = [(row["verdict"], row["runs"]) for row in report["summary"]["fates"]]
    assert fates == [("intended", 3), ("intended", 1), ("lost", 1)]


def test_a_failing_local_job_is_a_streak_that_nobody_was_told_of(report):
    assert {name: e["current_streak"] for name, e in by_job(report, "failure_unreported").items()} == {
        "heartbeat": 3
    }


def test_exit_28_behind_a_completed_run_is_found(report):
    hidden = {name: e["exit_code"] for name, e in by_job(report, "exit_code_hidden").items()}
    assert hidden == {"agent": 28, "swallowed": 28}


def test_a_killed_run_is_overdue_until_hermes_calls_it_unknown(hermes, report):
    later = ("hermes", hermes.home, "--now", (datetime.now(UTC) + timedelta(minutes=31)).isoformat())
    assert not by_job(report, "overdue")
    assert by_job(answer(*later), "overdue").keys() == {"killed"}
    hermes.python("from cron.executions import recover_interrupted_executions as recover; recover()")
    assert not by_job(answer(*later), "overdue")
    assert by_job(answer(*later), "outcome_unknown").keys() == {"killed"}
