"""requal-client is small, and works alone with its oldest libraries."""

import json

import pytest

from requal.contract.tokens import ATTEMPT_PREFIX
from tests.server.support import Server, postgres_processes
from tests_heavy.environments import lower_bounds
from tests_heavy.packaging.support import PINS, ROOT, install, run

MOST_BYTES = 40_000_000
# What needs an extra, or is the server's own.
IMPORT_THE_REST = """
import importlib, pkgutil, requal
frameworks = ("adapters.langgraph", "adapters.openai_agents", "adapters.openhands", "adapters.pydantic_ai")
left_out = ("__main__", "audit.timeline", "rules", *frameworks)
for module in pkgutil.walk_packages(requal.__path__, "requal."):
    if not module.name.removeprefix("requal.").startswith(left_out):
        importlib.import_module(module.name)
import requal.adapters.openhands_probe
"""

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def oldest(client_wheel, tmp_path_factory):
    bounds = lower_bounds(ROOT / "packages/client/pyproject.toml")
    return install(tmp_path_factory.mktemp("oldest"), client_wheel, *bounds)


def test_it_is_small_and_its_extra_adds_the_audit(client_wheel, tmp_path):
    programs = install(tmp_path, *PINS, client_wheel)
    files = [file for file in programs.parent.glob("lib/**/*") if file.is_file()]
    size = sum(file.stat().st_size for file in files)
    print(f"{size / 1e6:.1f} MB in {sum(file.name == 'METADATA' for file in files)} packages")
    assert size < MOST_BYTES

    rows = ("time,actor,event", "2026-10-12 10:00,DEV,report", "2026-10-12 10:05,QA,wake")
    (tmp_path / "log.csv").write_text("\n".join(rows))
    audit = (programs / "requal", "audit", "timeline", "log.csv", "--requires", "QA=DEV")
    assert "pip install './packages/client[audit]'" in run(*audit, cwd=tmp_path, exits=2)
    install(tmp_path, *PINS, f"{client_wheel}[audit]")
    assert "QA" in run(*audit, cwd=tmp_path, exits=1)  # since no release proves what it waited for


def test_with_each_lower_bound_it_works_against_the_installed_server(oldest, installed, tmp_path):
    def requal(*words):
        return run(oldest / "requal", *words, cwd=tmp_path, **local)

    local = {"REQUAL_DATA_DIR": str(tmp_path / "data")}
    run(oldest / "python", "-c", IMPORT_THE_REST, cwd=tmp_path)
    with Server(tmp_path / "data", command=[installed / "requal"], cwd=tmp_path, PYTHONPATH="") as server:
        assert server.ready().call("GET", "/health/ready").status_code == 200
        assert server.call("GET", "/console/sign-in").is_success
        run(oldest / "python", "-P", ROOT / "tests_heavy/upgrade/program.py", cwd=tmp_path, **local)
        (tmp_path / "tasks.yaml").write_text("- {id: first, title: First, queue: files}")
        requal("submit", "tasks.yaml")
        requal("worker", "--queue", "files", "--max-tasks", "1", "--", "true")
        requal("run", "--schedule", "backup", "--cron", "0 3 1 1 *", "--", "true")
        assert "review" in requal("status", "first")
        requal("export", "--output", "ledger.jsonl")
        requal("verify", "ledger.jsonl")
        assert server.stop() == 0
        assert not postgres_processes(tmp_path / "data" / "postgres")
    assert "recover" in requal("skill")

    hook = (oldest / "python", "-P", "-m", "requal.adapters.coding.hook", "codex-before")
    for command, exits in (("ls", 0), ("cd app && git push", 2)):  # with no server, a gated call is blocked
        call = json.dumps({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": "/"})
        run(*hook, input=call, exits=exits, cwd=tmp_path, REQUAL_TOKEN=f"{ATTEMPT_PREFIX}x", **local)


@pytest.mark.parametrize("line", ["serve", "migrate", "backup new.zip", "restore old.zip", "demo"])
def test_a_command_of_the_server_says_what_to_install(oldest, line, tmp_path):
    (tmp_path / "old.zip").touch()
    [said] = run(oldest / "requal", *line.split(), cwd=tmp_path, exits=2).splitlines()
    assert said.endswith("run: pip install .")
