import pytest

from tests_heavy.faults.programs import Postgres


@pytest.fixture
def postgres():
    """Debian's Postgres 15, with fsync on and the real clock."""
    with Postgres.running() as postgres:
        yield postgres
