"""Every command of the tutorial and the how-to pages, with the output that they show."""

import os
import re
from pathlib import Path

import pytest

from tests.harness.ports import free_port
from tests.server.support import Server, environment
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.faults.programs import POSTGRES_15, Postgres
from tests_heavy.manual import pages
from tests_heavy.manual.pages import Step, shell, steps_of
from tests_heavy.upgrade.test_released import released

__all__ = ["released"]

ROOT = Path(__file__).parents[2]
HOW_TO = ROOT / "docs/how-to"
ON_A_RUNNING_SERVER = sorted({page.stem for page in HOW_TO.glob("*.md")} - {"production", "upgrade"})
ACTIVATE = ". .venv/bin/activate\n"

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


@pytest.fixture
def follow(tmp_path):
    """In a stand-in for the checkout. The only change to a page is that its ports become free ones."""
    for name in (".venv", "examples", "scripts"):
        (tmp_path / name).symlink_to(ROOT / name)

    def follow(page, *, first="", ports=(), **variables):
        ports = {port: free_port() for port in ("8420", "8421", "9000")} | dict(ports)
        text = re.sub(rf"\b({'|'.join(ports)})\b", lambda port: str(ports[port[0]]), page)
        steps = steps_of(text)
        assert not re.search(r"serve(?! --port)\b", "".join(step.commands for step in steps))
        own = {"TMPDIR": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        with shell(tmp_path, environment(**own, **variables)) as terminal:
            for step in [Step(first or ":\n"), *steps]:
                terminal.follow(step)

    return follow


@pytest.fixture
def follow_on_a_running_server(follow, tmp_path):
    with Server(tmp_path / "requal") as server:
        port = server.ready().url.rpartition(":")[2]
        yield lambda page: follow(page, first=ACTIVATE, ports={"8420": port})


def test_the_tutorial(follow):
    follow((ROOT / "docs/tutorial.md").read_text())


def test_the_first_steps_of_the_readme(follow_on_a_running_server):
    follow_on_a_running_server((ROOT / "README.md").read_text().split("## First steps")[1].split("\n## ")[0])


def test_the_mcp_page(follow_on_a_running_server):
    follow_on_a_running_server((ROOT / "docs/mcp.md").read_text())


@pytest.mark.parametrize("name", ON_A_RUNNING_SERVER)
def test_how_to(follow_on_a_running_server, name):
    follow_on_a_running_server((HOW_TO / f"{name}.md").read_text())


def test_how_to_go_to_production(follow):
    with Postgres.running() as postgres:
        follow(
            (HOW_TO / "production.md").read_text(),
            first=ACTIVATE,
            ports={"5432": postgres.port},
            PATH=f"{POSTGRES_15}:{os.environ['PATH']}",
        )


def test_how_to_upgrade(follow, released, tmp_path):
    old = {"PATH": f"{released}:{os.environ['PATH']}", "PYTHONPATH": ""}
    with Server(tmp_path / "requal", command=["requal"], **old) as server:
        server.ready().call("POST", "/v1/tasks", json={"id": "dev", "title": "Fix the parser"})
        assert server.stop() == 0
    follow((HOW_TO / "upgrade.md").read_text(), **old)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\nfalse\ntrue\n```", "printed"),
        ("```sh\necho one; echo two\n```\n```text\none\n```", "printed"),
        ("```sh\necho one\n```\n```text\n…\ntwo\n```", "printed"),
        ("```python\nprint(1)\n```", "Nothing would check"),
        ("1. Run:\n   ```sh\n   false\n   ```", "indented"),
    ],
)
def test_a_page_that_is_wrong_fails(follow, monkeypatch, page, complaint):
    monkeypatch.setattr(pages, "LATE_OUTPUT_SECONDS", 0)
    with pytest.raises(AssertionError, match=complaint):
        follow(page)
