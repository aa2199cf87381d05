"""The service's own tests again: on the oldest Postgres that it supports, with the newest Python there is."""

import os
import subprocess
from pathlib import Path

import pytest

from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, environment
from tests_heavy.faults.programs import Postgres

ROOT = Path(__file__).resolve().parents[2]
SUITES = os.environ.get("REQUAL_TEST_SUITES", "tests/service tests/incidents").split()


@pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)
def test_the_service_works_on_postgres_15_with_python_3_13():
    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[:1].isalnum()]
    python = (
        environment("newest-python", [*pins, f"--editable={ROOT}"], minimum_python=(3, 13)) / "bin/python"
    )
    with Postgres.running("fsync=off") as postgres:
        run = subprocess.run(
            [python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *SUITES],
            cwd=ROOT,
            env=os.environ | {"REQUAL_TEST_DATABASE_URL": postgres.url},
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
        assert postgres.sql("SELECT sum(sessions) FROM pg_stat_database") > 100
    print(run.stdout[-300:])
