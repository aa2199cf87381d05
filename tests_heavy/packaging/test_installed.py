"""Requal works when it is installed away from the checkout, with nothing but what the package holds."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.support import Server, environment, postgres_processes

ROOT = Path(__file__).parents[2]
PACKAGED = ("alembic", "app", "LICENSE", "README.md", "pyproject.toml")

pytestmark = pytest.mark.timeout(900)


def run(*command, cwd):
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", "--no-python-downloads", *arguments, cwd=cwd)


def wheel(place):
    """Built from the source archive, so that a file missing from either shows."""
    uv("build", "--python", sys.executable, "--out-dir", place, ROOT, cwd=place)
    [built] = place.glob("*.whl")
    return built


def git_url(place):
    """A repository of the files as they are now, committed or not."""
    for name in (*PACKAGED, ".gitignore"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, place / name)
    git = (
        "git",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    )
    for step in (["init"], ["add", "."], ["commit", "--message=Snapshot"]):
        run(*git, *step, cwd=place)
    return f"git+{place.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url], ids=["from a wheel", "from a git URL"])
def installed(request, tmp_path_factory):
    source, home = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("home")
    uv("venv", "--python", sys.executable, "venv", cwd=home)
    pins = ("--constraint", ROOT / "constraints.txt")
    uv("pip", "install", "--python", home / "venv/bin/python", *pins, request.param(source), cwd=home)
    shutil.rmtree(source)
    yield home / "venv/bin/requal"
    shutil.rmtree(home)


def test_the_installed_server_migrates_serves_and_stops(installed, tmp_path):
    with Server(tmp_path / "data", command=[installed], cwd=tmp_path, PYTHONPATH="") as server:
        assert server.ready().call("GET", "/health/ready").status_code == 200
        assert server.call("POST", "/v1/tasks", json={"id": "first", "title": "First"}).is_success
        assert server.call("POST", "/v1/tasks/first/claim", server.token("worker-token")).is_success
        assert server.stop() == 0
        assert not postgres_processes(tmp_path / "data" / "postgres")


def test_the_installed_demo_plays_to_its_end_and_leaves_nothing(installed, tmp_path):
    assert run(installed, "demo", cwd=tmp_path).strip()
    assert not list(tmp_path.iterdir())
