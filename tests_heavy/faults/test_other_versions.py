"""The service's tests again, with the oldest Postgres and libraries that it allows, and the newest Python."""

import os
import subprocess
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.harness.postgres import THROWAWAY
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, environment, lower_bounds
from tests_heavy.faults.programs import Postgres

ROOT = Path(__file__).resolve().parents[2]
_NOUNS = ("access", "attempts", "dispatch", "ledger", "recovery", "runtime", "tasks")
_CORE = (
    *(f"tests/services/{noun}" for noun in _NOUNS),
    *(f"tests/api/test_{name}.py" for name in ("input", "routing", "uploads")),
    "tests/services/test_stale_decisions.py",
    "tests/store",
    "tests/incidents",
    # For filelock, whose bound is far below its pin.
    "tests/server/test_embedded.py::test_a_second_owner_is_refused_and_the_first_is_undisturbed",
)
SUITES = os.environ.get("REQUAL_TEST_SUITES", "").split() or _CORE


def oldest_pins():
    """Ours at their lower bounds, and all others as they are pinned."""
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[:1].isalnum()]
    bounds = [each for each in lower_bounds(ROOT / "pyproject.toml") if "==" in each]
    return list({Requirement(pin).name: pin for pin in (*lines, *bounds)}.values())


@pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)
def test_the_service_works_on_postgres_15_with_python_3_13_and_each_lower_bound():
    pins = [*oldest_pins(), f"--editable={ROOT}"]
    python = environment("other-versions", pins, minimum_python=(3, 13)) / "bin/python"
    with Postgres.running(*map("=".join, THROWAWAY.items())) as postgres:
        run = subprocess.run(
            [python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *SUITES],
            cwd=ROOT,
            env=os.environ | {"REQUAL_TEST_DATABASE_URL": postgres.url},
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
        assert postgres.sql("SELECT sum(xact_commit) FROM pg_stat_database") > 100
    print(run.stdout[-300:])
