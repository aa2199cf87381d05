"""A start that cannot work says why in one line."""

import socket

import pytest

from tests.server.support import requal


def refusal(directory, *arguments, **variables):
    result = requal(*arguments, "--data-dir", directory, **variables)
    assert (result.exit_code, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert "hunter2" not in line
    return line


def test_a_busy_port_is_refused_before_a_database_is_created(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} on 127.0.0.1 is already in use" in refusal(
            tmp_path, "serve", "--port", str(port)
        )
    assert not (tmp_path / "postgres").exists()


@pytest.mark.parametrize("command", [("serve", "--port", "0"), ("migrate",)])
def test_an_unreachable_database_is_named_without_its_password(tmp_path, command):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{not_listening.getsockname()[1]}"
        line = refusal(tmp_path, *command, REQUAL_DATABASE_URL=f"postgres://ann:hunter2@{place}/work")
    assert f"Cannot use the database work at {place}: connection refused" in line


def test_a_database_that_does_not_exist_is_named(tmp_path, outside_postgres):
    line = refusal(tmp_path, "migrate", REQUAL_DATABASE_URL=outside_postgres.url_for("missing"))
    assert 'database "missing" does not exist' in line


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("REQUAL_POOL_SIZE", "hunter2"),
        ("REQUAL_POLL_SECONDS", "0"),
        ("REQUAL_ADMIN_TOKEN", "hunter2"),
        ("REQUAL_ADMIN_TOKEN", "hunter2 is long enough now"),
        ("REQUAL_DATABASE_URL", "mysql://ann:hunter2@db.example/work"),
        ("REQUAL_LOG_FORMAT", "xml"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_created(tmp_path, variable, value):
    assert variable in refusal(tmp_path / "data", "serve", "--port", "0", **{variable: value})
    assert not (tmp_path / "data").exists()


def test_a_data_directory_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    assert "as the data directory" in refusal(tmp_path / "file", "serve", "--port", "0")
