"""Node programs that use the package as a user gets it: packed, and installed in a project of their own."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.worker.conftest import launch, proxy, server, stack
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.typescript.support import PACKAGE, Gate, saved

__all__ = ["launch", "proxy", "server", "stack"]


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:  # whichever comes first builds the package
            item.add_marker(pytest.mark.timeout(BUILD_TIMEOUT_SECONDS))


def npm(*arguments, cwd):
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--prefer-offline"]
    subprocess.run(["npm", *arguments, *quiet], cwd=cwd, check=True, timeout=BUILD_TIMEOUT_SECONDS)


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "package.json").write_text('{"type": "module"}')
    npm("ci", "--ignore-scripts", cwd=PACKAGE)
    npm("pack", "--pack-destination", project, cwd=PACKAGE)
    npm("install", "--offline", *project.glob("*.tgz"), cwd=project)
    shutil.copy(Path(__file__).with_name("support.js"), project)
    return project


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@pytest.fixture
def node(project, launch):
    return lambda source, **variables: launch("node", saved(project, source), **variables)


@pytest.fixture
def start(node):
    """Runs a worker with this handler, and leaves with the status 1 if `run` throws."""

    def start(handler, **options):
        return node(f"await new Worker({handler}, {json.dumps(options)}).run();")

    return start
