"""The release itself, installed from its commit with its own pins, beside today's code."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from requal.contract.tokens import new_token
from requal.server.embedded import EmbeddedPostgres
from tests.server.support import Server, environment, requal
from tests.upgrade.test_stored_dumps import as_far_as
from tests_heavy import environments

ROOT = Path(__file__).parents[2]
RELEASE = "f8198bf2484e4ea0d5b173e2ee1d06b9ba708db0"
LISTS = ("tasks", "operations", "questions", "incidents", "grants", "schedules", "policies")

pytestmark = pytest.mark.timeout(environments.BUILD_TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def released():
    """The `bin` of its environment."""
    pins = subprocess.run(["git", "show", f"{RELEASE}:constraints.txt"], cwd=ROOT, capture_output=True)
    if pins.returncode:
        pytest.fail(f"This checkout lacks the released commit {RELEASE}. Run: git fetch --unshallow")
    source = environments.ROOT / f"source-{RELEASE}"
    source.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return (
        environments.environment("released", [str(source), f"--constraint={source}/constraints.txt"]) / "bin"
    )


def run(directory, *command):
    variables = environment(REQUAL_DATA_DIR=str(directory), PYTHONPATH="")
    done = subprocess.run(command, env=variables, cwd=directory.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_program(released, server):
    run(server.directory, released / "python", "-P", Path(__file__).with_name("program.py"))


def records(server):
    found = {name: server.call("GET", f"/v1/{name}").json()["items"] for name in LISTS}
    for task in found["tasks"]:
        for path in (f"/v1/tasks/{task['id']}{part}" for part in ("", "/attempts")):
            found[path] = server.call("GET", path).json()
    return found


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    """A data directory, a backup and an export that the release made, and what it answered of them."""
    place = tmp_path_factory.mktemp("released")
    data, backup, export = place / "data", place / "backup.zip", place / "ledger.jsonl"
    with Server(data, command=[released / "requal"], PYTHONPATH="") as server:
        run_program(released, server.ready())
        answers = records(server)
        # A result that has been corrected since: after a forced stop, nobody knows that the work is idle.
        next(task for task in answers["tasks"] if task["id"] == "endless")["verdicts"]["liveness"] = "lost"
        export.write_text(run(data, released / "requal", "export"))
        run(data, released / "requal", "backup", backup)
        assert server.stop() == 0
    yield SimpleNamespace(data=data, backup=backup, export=export, answers=answers)
    shutil.rmtree(data)


def test_its_client_worker_and_cli_work_against_todays_server(released, tmp_path):
    with Server(tmp_path / "data") as server:
        run_program(released, server.ready())

        def cli(*words):
            return run(server.directory, released / "requal", *words)

        cli("worker", "--queue", "later", "--max-tasks", "1", "--", "echo", "Done")
        cli("run", "--schedule", "backup", "--cron", "0 3 1 1 *", "--", "true")
        assert json.loads(cli("status", "later", "--json"))["state"] == "done"
        assert "backup" in cli("summary")
        cli("export", "--output", tmp_path / "ledger.jsonl")
        cli("verify", tmp_path / "ledger.jsonl")


@pytest.mark.parametrize("kind", ["data directory", "backup"])
def test_what_it_stored_opens_whole_and_takes_more_work(stored, kind, tmp_path):
    data = stored.data
    if kind == "backup":
        data = tmp_path / "data"
        restored = requal("restore", stored.backup, "--nothing-lost", "--data-dir", data)
        assert restored.exit_code == 0, restored.output

    with Server(data) as server:
        found = records(server.ready())
        for name, known in stored.answers.items():
            assert as_far_as(found[name], known) == known, name

        worker = server.token("worker-token")
        attempt = server.call("POST", "/v1/tasks/later/claim", worker).json()["attempt"]["id"]
        server.call("POST", f"/v1/attempts/{attempt}/report", worker, json={"outcome": "succeeded"})
        assert server.call("GET", "/v1/tasks/later").json()["state"] == "done"

        (tmp_path / "ledger.jsonl").write_bytes(server.call("GET", "/v1/export").content)
        assert events_in(stored.export) < events_in(tmp_path / "ledger.jsonl")
        assert requal("verify", tmp_path / "ledger.jsonl").exit_code == 0
        assert server.stop() == 0


def test_a_replica_of_it_that_is_left_running_dispatches_and_begins_nothing(released, tmp_path):
    """It would ignore conditions, limits and budgets."""
    token = new_token()
    with EmbeddedPostgres(tmp_path / "database") as postgres:
        shared = {"REQUAL_DATABASE_URL": postgres.url, "REQUAL_ADMIN_TOKEN": token}
        with Server(tmp_path / "old", command=[released / "requal"], PYTHONPATH="", **shared) as old:

            def post(server, path, **body):
                return server.call("POST", f"/v1/{path}", token, json=body)

            post(old.ready(), "policies", decision="allow")
            post(old, "tasks/batch", tasks=[{"id": id_, "title": id_} for id_ in ("running", "waiting")])
            attempt = post(old, "tasks/running/claim").json()["attempt"]["id"]
            operation = post(old, f"attempts/{attempt}/operations", key="k", target="t", action="a").json()

            with Server(tmp_path / "new", **shared) as new:
                new.ready()
                assert old.call("GET", "/health/ready", token).status_code == 503
                for server, is_served in (old, False), (new, True):
                    begun = post(server, f"operations/{operation['id']}/begin", attempt_id=attempt)
                    assert (begun.is_success, post(server, "tasks/waiting/claim").is_success) == (
                        is_served,
                    ) * 2


def events_in(export):
    return {
        line["hash"] for line in map(json.loads, export.read_bytes().splitlines()) if line["type"] == "event"
    }


def test_its_export_verifies(stored):
    verified = requal("verify", stored.export)
    assert verified.exit_code == 0, verified.output
    assert len(events_in(stored.export)) > 30
