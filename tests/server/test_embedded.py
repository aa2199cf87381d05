import os
import shutil
import signal
import subprocess
from pathlib import Path

import asyncpg
import psutil
import pytest

from requal.server.embedded import EmbeddedPostgres
from requal.server.errors import SetupError
from requal.server.postgres import address
from requal.server.postgres.programs import Programs
from tests.server.support import IS_ROOT, answers, eventually, mode, postgres_processes, sql


@pytest.fixture
def directory(data_dir):
    return data_dir / "postgres"


def test_the_database_is_durable_utf8_and_off_the_network(directory):
    wanted = {
        "fsync": "on",
        "jit": "off",
        "server_encoding": "UTF8",
        "listen_addresses": "",
        "work_mem": "7MB",
    }
    with EmbeddedPostgres(directory, options={"work_mem": "7MB"}) as postgres:
        assert {name: sql(postgres.url, f"SHOW {name}") for name in wanted} == wanted
        assert sql(postgres.url, "SELECT datcollate FROM pg_database WHERE datname = 'requal'") == "C"
        assert sql(postgres.url, "SHOW is_superuser") == "off"
        assert sql(postgres.url_for("requal", superuser=True), "SHOW is_superuser") == "on"
        assert mode(directory) == mode(directory / "cluster") == 0o700
        assert postgres_processes(directory)
    assert not postgres_processes(directory)


def test_an_awkward_path_works_and_keeps_its_url_across_a_restart(directory):
    awkward = directory.rename(directory.with_name("it's ä, 100% " + "long" * 30))
    postgres = EmbeddedPostgres(awkward)
    with postgres:
        url = postgres.url
        sql(url, "CREATE TABLE kept AS SELECT 7 AS number")
    with postgres:
        assert sql(url, "SELECT number FROM kept") == 7
    assert not postgres.address.socket_directory.parent.exists()


def test_a_private_home_may_hold_both_the_programs_and_the_data(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir(mode=0o700)
    package = Programs.bundled().home.parent
    for part in package.parent.glob(f"{package.name}*"):
        shutil.copytree(
            part, home / "venv" / part.name, ignore=shutil.ignore_patterns("pginstall", "include")
        )
    monkeypatch.syspath_prepend(home / "venv")
    accounts, modes = Path("/etc/passwd").read_text(), [mode(path) for path in (home, *home.parents)]

    # Too long for a socket, so that the link to it and the programs share their temporary directory.
    with EmbeddedPostgres(home / ("long" * 30), options={"fsync": "off"}) as postgres:
        sql(postgres.url, "DO $$ BEGIN END $$")  # Loads a library, long after the start.
        process = psutil.Process(postgres.pid)
        program = Path(process.cmdline()[0])
        assert 0 not in (*process.uids(), *process.gids())

    assert [mode(path) for path in (home, *home.parents)] == modes
    assert Path("/etc/passwd").read_text() == accounts
    assert program.is_relative_to(home) or not program.exists()
    shutil.rmtree(home)


@pytest.mark.skipif(not IS_ROOT, reason="Only root can act as another user.")
def test_another_user_cannot_reach_the_files_through_the_running_process(directory):
    with EmbeddedPostgres(directory) as postgres:
        listing = ["ls", f"/proc/{postgres.pid}/cwd/"]
        other = subprocess.run(
            listing, user="nobody", capture_output=True, text=True, env={"PATH": os.defpath}
        )
    assert "Permission denied" in other.stderr


def test_without_unix_sockets_it_listens_on_loopback_and_asks_for_a_password(directory, monkeypatch):
    monkeypatch.setattr(address, "HAS_UNIX_SOCKETS", False)
    with EmbeddedPostgres(directory) as postgres:
        assert sql(postgres.url, "SHOW listen_addresses") == "127.0.0.1"
        with pytest.raises(asyncpg.InvalidPasswordError):
            sql(postgres.url.replace(postgres.address.password, "wrong"), "SELECT 1")
    assert not postgres_processes(directory)


def test_a_postgres_that_dies_is_restarted_with_its_commits_even_if_a_child_hangs_on(directory):
    with EmbeddedPostgres(directory) as postgres:
        sql(postgres.url, "CREATE TABLE kept AS SELECT 7 AS number")
        first = psutil.Process(postgres.pid)
        first.children()[0].suspend()
        first.kill()
        eventually(lambda: postgres.pid not in (None, first.pid) and answers(postgres.url))
        assert sql(postgres.url, "SELECT number FROM kept") == 7
    assert not postgres_processes(directory)


def test_a_recorded_pid_that_now_belongs_to_a_stranger_is_left_alone(directory):
    with subprocess.Popen(["sleep", "60"], user=65520 if IS_ROOT else None) as stranger:
        try:
            (directory / "cluster" / "postmaster.pid").write_text(f"{stranger.pid}\n")
            with EmbeddedPostgres(directory) as postgres:
                assert answers(postgres.url)
        finally:
            stranger.send_signal(signal.SIGUSR1)
    assert stranger.returncode == -signal.SIGUSR1


def test_a_second_owner_is_refused_and_the_first_is_undisturbed(directory):
    with EmbeddedPostgres(directory) as postgres:
        pid = postgres.pid
        with pytest.raises(SetupError, match="already in use"):
            EmbeddedPostgres(directory).start()
        assert answers(postgres.url)
        assert postgres.pid == pid


@pytest.mark.parametrize("version", ["16", "19"])
def test_data_of_another_major_version_is_refused(directory, version):
    (directory / "cluster" / "PG_VERSION").write_text(f"{version}\n")
    with pytest.raises(SetupError, match=f"data of Postgres {version}, but this Requal embeds Postgres 18"):
        EmbeddedPostgres(directory).start()


def test_a_failed_start_gives_the_reason_and_frees_the_directory(directory):
    with pytest.raises(SetupError, match='unrecognized configuration parameter "no_such"'):
        EmbeddedPostgres(directory, options={"no_such": "1"}).start()
    with EmbeddedPostgres(directory) as postgres:
        assert answers(postgres.url)


@pytest.mark.skipif(not IS_ROOT, reason="Only root can give a directory away.")
def test_root_does_not_take_over_the_directory_of_another_user(directory):
    shutil.chown(directory, "nobody")
    with pytest.raises(SetupError, match="Run Requal as that user"):
        EmbeddedPostgres(directory).start()
