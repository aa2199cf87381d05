"""The embedded Postgres has no TLS, so Debian's serves here, with a certificate for `localhost` alone."""

import subprocess

import pytest

from tests.server.support import REQUAL, environment
from tests_heavy.faults.programs import Postgres


def requal(*arguments, **variables):
    """In a process of its own: a command may end before asyncio has finished closing a TLS connection."""
    variables = environment(**{name: str(value) for name, value in variables.items()})
    return subprocess.run([*REQUAL, *arguments], env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def secured():
    with Postgres.running() as postgres:
        certificate = postgres.require_tls("localhost")
        yield postgres, certificate


@pytest.fixture(autouse=True)
def no_authority_of_ones_own(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize(
    "query",
    [
        "ssl=true",
        "sslmode=verify-full&ssl=true",
        "ssl=true&sslmode=prefer",
        "sslmode=verify-full&ssl=false&sslrootcert=system",
    ],
)
def test_the_certificate_is_checked(secured, query):
    postgres, certificate = secured

    def migrate(host, **variables):
        url = f"jdbc:postgresql://{host}:{postgres.port}/postgres?user=postgres&{query}"
        return requal("migrate", REQUAL_DATABASE_URL=url, **variables)

    assert "not trusted (self-signed" in migrate("localhost").stderr
    assert "not trusted (IP address mismatch" in migrate("127.0.0.1", SSL_CERT_FILE=certificate).stderr
    assert migrate("localhost", SSL_CERT_FILE=certificate).returncode == 0


def test_a_restore_checks_it_too(secured, tmp_path):
    postgres, certificate = secured
    postgres.sql("CREATE DATABASE restored")
    backup, data_dir = tmp_path / "backup.zip", ("--data-dir", tmp_path / "data")
    assert requal("migrate", *data_dir).returncode == requal("backup", backup, *data_dir).returncode == 0
    url = f"postgres://postgres@localhost:{postgres.port}/restored?ssl=true"

    assert "not trusted" in requal("restore", backup, *data_dir, REQUAL_DATABASE_URL=url).stderr
    trusting = f"{url}&sslrootcert={certificate}"
    assert requal("restore", backup, *data_dir, REQUAL_DATABASE_URL=trusting).returncode == 0
