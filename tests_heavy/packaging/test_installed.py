"""Requal works when it is installed away from the checkout, with nothing but what the package holds."""

import shutil

import pytest

from tests.server.support import Server, postgres_processes
from tests_heavy.packaging.support import PINS, ROOT, install, run

PACKAGED = ("alembic", "app", "LICENSE", "README.md", "pyproject.toml")

pytestmark = pytest.mark.timeout(900)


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


@pytest.fixture(scope="module")
def installed(whole_wheel, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    yield install(home, *PINS, whole_wheel) / "requal"
    shutil.rmtree(home)


def contents(programs):
    """Of the installed package, with its dependencies and entry points."""
    [packages] = programs.parent.glob("lib/*/site-packages")
    files = [file for file in packages.glob("requal/**/*") if file.is_file() and file.suffix != ".pyc"]
    files += [next(packages.glob(f"requal-*.dist-info/{name}")) for name in ("METADATA", "entry_points.txt")]
    return {file.relative_to(packages): file.read_bytes() for file in files}


def test_a_git_url_installs_the_same_as_the_wheel(installed, tmp_path, tmp_path_factory):
    from_git = install(tmp_path, "--no-deps", git_url(tmp_path_factory.mktemp("source")))
    assert contents(from_git) == contents(installed.parent)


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
