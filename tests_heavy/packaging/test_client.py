"""requal-client is small, works alone with its oldest libraries, and can share an environment with Requal."""

import json

import pytest

from requal.contract.tokens import ATTEMPT_PREFIX
from tests.server.support import Server
from tests_heavy.environments import lower_bounds
from tests_heavy.packaging.support import PINS, ROOT, install, run, uv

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


def test_its_client_worker_cli_and_hook_work_with_each_lower_bound(oldest, tmp_path):
    def requal(*words):
        return run(oldest / "requal", *words, cwd=tmp_path, **local)

    local = {"REQUAL_DATA_DIR": str(tmp_path / "data")}
    run(oldest / "python", "-c", IMPORT_THE_REST, cwd=tmp_path)
    with Server(tmp_path / "data") as server:
        server.ready()
        run(oldest / "python", "-P", ROOT / "tests_heavy/upgrade/program.py", cwd=tmp_path, **local)
        (tmp_path / "tasks.yaml").write_text("- {id: first, title: First, queue: files}")
        requal("submit", "tasks.yaml")
        requal("worker", "--queue", "files", "--max-tasks", "1", "--", "true")
        requal("run", "--schedule", "backup", "--cron", "0 3 1 1 *", "--", "true")
        assert "review" in requal("status", "first")
        requal("export", "--output", "ledger.jsonl")
        requal("verify", "ledger.jsonl")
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


@pytest.mark.parametrize("removed", ["requal", "requal-client"])
def test_beside_the_whole_it_gives_way_and_either_outlives_the_other(
    whole_wheel, client_wheel, removed, tmp_path
):
    def has_a_server():
        probe = "import importlib.util as u, requal.worker; print(u.find_spec('requal.server'))"
        return run(programs / "python", "-c", probe, cwd=tmp_path).strip() != "None"

    for wheel in (whole_wheel, client_wheel)[:: 1 if removed == "requal" else -1]:
        programs = install(tmp_path, *PINS, wheel)
    assert has_a_server()
    assert "serve" in run(programs / "requal", "--help", cwd=tmp_path)

    uv("pip", "uninstall", "--python", programs / "python", removed, cwd=tmp_path)
    assert has_a_server() == (removed == "requal-client")
    # Both own the script `requal`, so that alone leaves with either.
    assert "serve" in run(programs / "python", "-m", "requal", "--help", cwd=tmp_path)
