"""Requal works when it is installed away from the checkout, with nothing but what the package holds."""

import shutil

import pytest

from tests_heavy.packaging.support import PINS, ROOT, install, run, uv

PACKAGED = ("alembic", "app", "packages", "LICENSE", "README.md", "pyproject.toml")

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


def contents(programs):
    """Of the installed packages, with their dependencies and entry points."""
    [packages] = programs.parent.glob("lib/*/site-packages")
    patterns = (
        "requal/**/*",
        "requal_client/**/*",
        "requal*.pth",
        "requal*/METADATA",
        "requal*/entry_points.txt",
    )
    files = (file for pattern in patterns for file in packages.glob(pattern))
    return {
        file.relative_to(packages): file.read_bytes()
        for file in files
        if file.is_file() and file.suffix != ".pyc"
    }


def test_a_git_url_installs_the_same_as_the_wheels(whole_wheel, client_wheel, tmp_path_factory):
    url = git_url(tmp_path_factory.mktemp("source"))
    from_git = install(
        tmp_path_factory.mktemp("git"), "--no-deps", url, f"{url}#subdirectory=packages/client"
    )
    from_wheels = install(tmp_path_factory.mktemp("wheels"), "--no-deps", whole_wheel, client_wheel)
    assert contents(from_git) == contents(from_wheels) != {}


def test_the_installed_demo_plays_to_its_end_and_leaves_nothing(installed, tmp_path):
    assert run(installed / "requal", "demo", cwd=tmp_path).strip()
    assert not list(tmp_path.iterdir())


def test_beside_the_whole_the_client_gives_way_and_either_outlives_the_other(
    installed, whole_wheel, client_wheel, tmp_path
):
    def has_a_server():
        probe = "import importlib.util as u, requal.worker; print(u.find_spec('requal.server'))"
        return run(installed / "python", "-c", probe, cwd=tmp_path).strip() != "None"

    home = installed.parents[1]
    for added, removed in (client_wheel, "requal"), (whole_wheel, "requal-client"):
        install(home, *PINS, added)
        assert has_a_server()
        assert "serve" in run(installed / "requal", "--help", cwd=tmp_path)

        uv("pip", "uninstall", "--python", installed / "python", removed, cwd=tmp_path)
        assert has_a_server() == (removed == "requal-client")
        # Both own the script `requal`, so that alone leaves with either.
        assert "serve" in run(installed / "python", "-m", "requal", "--help", cwd=tmp_path)
    install(home, *PINS, "--reinstall-package=requal", whole_wheel)  # for the other tests
