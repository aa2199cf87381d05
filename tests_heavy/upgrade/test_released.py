"""The release itself, installed from its commit with its own pins, beside today's code."""

import json
import shutil
import subprocess
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from filelock import FileLock

from requal.contract.tokens import new_token
from requal.server.embedded import EmbeddedPostgres
from requal.store.database.migrations import migrate
from tests.harness.ports import free_port
from tests.harness.server import serving
from tests.server.support import Server, environment, eventually, requal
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
    with FileLock(f"{source}.lock"):  # the manual's suite may be building from these files
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        packages = [str(source), f"--constraint={source}/constraints.txt"]
        return environments.environment("released", packages) / "bin"


def variables_for(server, workspace):
    local = {"REQUAL_URL": server.url, "REQUAL_DATA_DIR": str(server.directory)}
    return environment(**local, REQUAL_WORKSPACE=workspace, PYTHONPATH="")


def run(server, *command, workspace="default"):
    variables = variables_for(server, workspace)
    done = subprocess.run(command, env=variables, cwd=server.directory.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(released, program):
    return released / "python", "-P", Path(__file__).with_name(program)


@contextmanager
def new_workspace(server, name):
    """Yields a function that calls it as the admin, at whichever server has this address."""

    def call(method, path, **body):
        return http.request(method, f"/v1/{path}", json=body or None)

    headers = {"Authorization": f"Bearer {server.token()}", "Requal-Workspace": name}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=60) as http:
        call("PUT", "principals/local-worker/access", roles=["worker"]).raise_for_status()
        yield call


def records(server):
    found = {name: server.call("GET", f"/v1/{name}").json()["items"] for name in LISTS}
    for task in found["tasks"]:
        for path in (f"/v1/tasks/{task['id']}{part}" for part in ("", "/attempts")):
            found[path] = server.call("GET", path).json()
    return found


class Load:
    """`load.py`, and what it has said."""

    def __init__(self, process):
        self.process, self.said = process, defaultdict(list)

    def until(self, what, count):
        while len(self.said[what]) < count:
            line = self.process.stdout.readline()
            assert line, "The load has ended."
            self._hear(line)

    def go_on(self):
        print(file=self.process.stdin, flush=True)

    def end(self):
        self.process.stdin.close()
        for line in self.process.stdout:
            self._hear(line)
        assert self.process.wait() == 0

    def _hear(self, line):
        what, task_id = json.loads(line)
        self.said[what].append(task_id)


@pytest.fixture(scope="module")
def upgrade(released, tmp_path_factory):
    """A server of the release is replaced by today's under load. With what it had stored, and answered."""
    place = tmp_path_factory.mktemp("released")
    data, backup, export = place / "data", place / "backup.zip", place / "ledger.jsonl"
    port = ("--port", str(free_port()))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, data)
        old = stack.enter_context(Server(data, command=[released / "requal"], options=port, PYTHONPATH=""))
        run(old.ready(), *python(released, "program.py"))
        answers = records(old)
        # A result that has been corrected since: after a forced stop, nobody knows that the work is idle.
        next(task for task in answers["tasks"] if task["id"] == "endless")["verdicts"]["liveness"] = "lost"
        export.write_text(run(old, released / "requal", "export"))
        run(old, released / "requal", "backup", backup)

        busy = stack.enter_context(new_workspace(old, "busy"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(python(released, "load.py"), env=variables_for(old, "busy"), **pipes)
        load = Load(stack.enter_context(process))
        stack.callback(process.kill)
        load.until("held", 2)
        load.until("effect", 8)
        eventually(lambda: busy("GET", "tasks/unknown").json()["state"] == "failed")
        ledger = busy("GET", "export").content

        assert old.stop() == 0
        with Server(data, options=port) as new:
            new.ready()
            states = {o["task_id"]: o["state"] for o in busy("GET", "operations?limit=100").json()["items"]}
            load.go_on()
            load.until("created", len(busy("GET", "tasks?limit=500").json()["items"]) + 5)
            load.go_on()
            load.until("submitted", 1)
            yield SimpleNamespace(
                server=new,
                backup=backup,
                export=export,
                answers=answers,
                busy=busy,
                load=load,
                ledger=ledger,
                states=states,
            )
            assert new.stop() == 0


def test_under_load_nothing_is_lost_and_no_effect_is_repeated(upgrade, tmp_path):
    busy, load = upgrade.busy, upgrade.load
    assert (upgrade.states["sending"], upgrade.states["unknown"]) == ("in_flight", "unknown")

    assert busy("POST", "recoveries", tasks=["unknown"], reason="Once more.").json()["applied"]
    assert [one["code"] for one in busy("GET", "tasks/unknown/status").json()["blockers"]] == [
        "operation_unknown"
    ]
    [lost] = busy("GET", "operations?state=unknown").json()["items"]
    seen = {"outcome": "succeeded", "result": "paid unknown", "reason": "It is on the statement."}
    busy("POST", f"operations/{lost['id']}/resolve", **seen).raise_for_status()
    eventually(lambda: {task["state"] for task in busy("GET", "tasks?limit=500").json()["items"]} == {"done"})
    load.end()

    assert sorted(load.said["effect"]) == sorted(load.said["created"])
    for id_ in load.said["created"]:
        task = busy("GET", f"tasks/{id_}").json()
        output = busy("GET", f"reports/{task['report_id']}").json()["output"]
        assert (task["attempt"], output) == (2 if id_ == "unknown" else 1, f"paid {id_}")
    assert events_in(upgrade.ledger) < verified_events(busy("GET", "export").content, tmp_path)


def test_its_client_worker_and_cli_work_against_todays_server(released, upgrade, tmp_path):
    def cli(*words):
        return run(upgrade.server, released / "requal", *words, workspace="fresh")

    with new_workspace(upgrade.server, "fresh"):
        run(upgrade.server, *python(released, "program.py"), workspace="fresh")
    cli("worker", "--queue", "later", "--max-tasks", "1", "--", "echo", "Done")
    cli("run", "--schedule", "backup", "--cron", "0 3 1 1 *", "--", "true")
    assert json.loads(cli("status", "later", "--json"))["state"] == "done"
    assert "backup" in cli("summary")
    cli("export", "--output", tmp_path / "ledger.jsonl")
    cli("verify", tmp_path / "ledger.jsonl")


def check_whole_and_takes_more_work(server, upgrade, place):
    found = records(server)
    for name, known in upgrade.answers.items():
        assert as_far_as(found[name], known) == known, name
    assert [task["id"] for task in server.call("GET", "/v1/tasks?search=üNÏCODE").json()["items"]] == ["dev"]

    worker = server.token("worker-token")
    attempt = server.call("POST", "/v1/tasks/later/claim", worker).json()["attempt"]["id"]
    server.call("POST", f"/v1/attempts/{attempt}/report", worker, json={"outcome": "succeeded"})
    assert server.call("GET", "/v1/tasks/later").json()["state"] == "done"
    ledger = server.call("GET", "/v1/export").content
    assert events_in(upgrade.export.read_bytes()) < verified_events(ledger, place)


def test_its_data_directory_opens_whole_and_takes_more_work(upgrade, tmp_path):
    check_whole_and_takes_more_work(upgrade.server, upgrade, tmp_path)


def test_its_backup_opens_whole_and_takes_more_work(upgrade, tmp_path):
    restored = requal("restore", upgrade.backup, "--nothing-lost", "--data-dir", tmp_path / "data")
    assert restored.exit_code == 0, restored.output
    with Server(tmp_path / "data") as server:
        check_whole_and_takes_more_work(server.ready(), upgrade, tmp_path)
        assert server.stop() == 0


def test_its_export_verifies(upgrade, tmp_path):
    assert len(verified_events(upgrade.export.read_bytes(), tmp_path)) > 30


async def test_a_replica_of_it_that_is_left_running_changes_no_task(released, tmp_path):
    """It would ignore conditions, limits and budgets."""
    token = new_token()
    with EmbeddedPostgres(tmp_path / "database") as postgres:
        shared = {"REQUAL_DATABASE_URL": postgres.url, "REQUAL_ADMIN_TOKEN": token}
        with Server(tmp_path / "old", command=[released / "requal"], PYTHONPATH="", **shared) as old:

            def post(path, body):
                return old.call("POST", f"/v1/{path}", token, json=body)

            old.ready()
            post("policies", {"decision": "allow"})
            post("tasks/batch", {"tasks": [{"id": id_, "title": id_} for id_ in ("running", "waiting")]})
            attempt = post("tasks/running/claim", {}).json()["attempt"]["id"]
            proposal = {"key": "k", "target": "t", "action": "a"}
            operation = post(f"attempts/{attempt}/operations", proposal).json()

            await migrate(postgres.url)
            assert old.call("GET", "/health/ready", token).status_code == 503
            async with serving(postgres.url, token) as new:
                for path, body in {
                    "tasks": {"title": "New"},
                    "tasks/waiting/claim": {},
                    "tasks/waiting/stop": {},
                    f"attempts/{attempt}/operations": proposal | {"key": "other"},
                    f"operations/{operation['id']}/begin": {"attempt_id": attempt},
                    f"attempts/{attempt}/report": {"outcome": "succeeded"},
                }.items():
                    events = await new.count("events")
                    assert post(path, body).is_server_error and await new.count("events") == events, path
                    await new.admin.post(f"/v1/{path}", **body)


def events_in(export):
    return {line["hash"] for line in map(json.loads, export.splitlines()) if line["type"] == "event"}


def verified_events(export, place):
    (place / "ledger.jsonl").write_bytes(export)
    verified = requal("verify", place / "ledger.jsonl")
    assert verified.exit_code == 0, verified.output
    return events_in(export)
