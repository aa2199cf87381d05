"""Every name, route, field, tool, command and flag of a release is still there."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from requal import __version__
from tests.upgrade.surface import SURFACES, breaks


@pytest.fixture(scope="module")
def today():
    """From a process of its own, since it imports the adapters over stand-ins for their frameworks."""
    command = [sys.executable, "-m", "tests.upgrade.surface", "--print"]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


def test_this_version_has_a_surface():
    assert (SURFACES / f"{__version__}.json").exists(), "Run: .venv/bin/python -m tests.upgrade.surface"


@pytest.mark.parametrize("file", sorted(SURFACES.glob("*.json")), ids=lambda file: file.stem)
def test_nothing_that_was_released_is_gone_and_nothing_new_is_required(file, today):
    found = sorted(breaks(json.loads(file.read_text()), today))
    assert not found, "\n".join(found)


def test_a_loss_or_a_new_demand_is_a_break_and_an_addition_is_none():
    released = {"stop": ["--force", "required --reason"], "status": []}

    assert not list(breaks(released, {"stop": ["--force", "--all"], "status": [], "why": ["required id"]}))
    assert list(breaks(released, {"stop": ["required --by"]})) == [
        "stop has lost: --force",
        "stop has gained: required --by",
        "status is gone",
    ]
