import shutil
import zipfile
from types import SimpleNamespace

import pytest

from requal.audit.verify import verify
from requal.server.embedded import EmbeddedPostgres
from requal.store.database.migrations import head_revision
from tests.server.support import Server, mode, postgres_processes, requal, sql

AWKWARD_TASK = {
    "id": "awkward",
    "title": "Ünïcode; and 'quotes'",
    "input": {"text": "\\.\n\\restrict x\nCOPY public.tasks (id) FROM stdin;\n\t"},
}


@pytest.fixture(scope="module")
def live_backup(tmp_path_factory, unused_cluster):
    """A backup taken while a server ran, and what that server said of its one task."""
    root = tmp_path_factory.mktemp("live")
    shutil.copytree(unused_cluster, root / "data" / "postgres")
    with Server(root / "data") as server:
        assert server.ready().call("POST", "/v1/tasks", json=AWKWARD_TASK).is_success
        events = server.call("GET", "/v1/tasks/awkward/events").json()["items"]
        cursor = server.call("GET", "/v1/events").json()["next_cursor"]
        backup = requal("backup", root / "backup.zip", "--data-dir", root / "data")
        beside = requal("restore", root / "backup.zip", "--data-dir", root / "data")
        assert backup.exit_code == 0, backup.stderr
        return SimpleNamespace(
            file=root / "backup.zip", events=events, cursor=cursor, token=server.token(), beside=beside
        )


def altered(backup, path, members):
    with zipfile.ZipFile(backup) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, members.get(name, lambda same: same)(source.read(name)))
    return path


def test_a_backup_of_a_running_server_restores_to_one_that_takes_the_same_token(live_backup, data_dir):
    assert requal("restore", live_backup.file, "--data-dir", data_dir).exit_code == 0
    assert not postgres_processes(data_dir / "postgres")
    assert (
        mode(live_backup.file) == mode(data_dir / "admin-token") == mode(data_dir / "worker-token") == 0o600
    )
    with Server(data_dir) as server:
        assert server.ready().token() == live_backup.token
        task = server.call("GET", "/v1/tasks/awkward").json()
        assert {name: task[name] for name in AWKWARD_TASK} == AWKWARD_TASK
        assert server.call("GET", "/v1/tasks/awkward/events").json()["items"] == live_backup.events
        assert server.call("POST", "/v1/tasks", json={"title": "The sequences go on"}).is_success
        blockers = server.call("GET", "/v1/tasks/awkward/status").json()["blockers"]
        assert [blocker["code"] for blocker in blockers] == ["dispatch_paused"]
        assert verify(server.call("GET", "/v1/export").text.split("\n")).faults == []
        followed = server.call("GET", "/v1/events", params={"cursor": live_backup.cursor}).json()["items"]
        assert [event["kind"] for event in followed] == ["service.restored", "task.created"]


def test_a_restore_beside_a_server_is_refused(live_backup):
    assert live_backup.beside.exit_code == 1
    assert "Another Requal process is using" in live_backup.beside.stderr


def test_a_backup_moves_into_an_external_database_once(live_backup, new_database, tmp_path):
    url = new_database()
    (tmp_path / "admin-token").write_text("the-token-of-another-database")
    command = ("restore", live_backup.file, "--data-dir", tmp_path, "--nothing-lost")
    assert requal(*command, REQUAL_DATABASE_URL=url).exit_code == 0
    assert sql(url, "SELECT title FROM tasks") == AWKWARD_TASK["title"]
    assert [file.read_text() for file in tmp_path.glob("admin-token.*")] == ["the-token-of-another-database"]
    assert "never overwrites" in requal(*command, REQUAL_DATABASE_URL=url).stderr

    assert sql(url, "SELECT paused IS NULL FROM service")
    assert "paused" in requal("migrate", "--restored", REQUAL_DATABASE_URL=url).stdout
    assert sql(url, "SELECT paused IS NOT NULL FROM service")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"database.dump": lambda dump: dump[:-40]}, "pg_restore failed"),
        ({"manifest.json": lambda _: '{"format": 2}'}, "written by a newer Requal"),
        ({"manifest.json": lambda _: "[]"}, "is damaged"),
    ],
)
def test_a_bad_backup_restores_nothing(live_backup, new_database, tmp_path, members, cause):
    url, file = new_database(), altered(live_backup.file, tmp_path / "bad.zip", members)
    result = requal("restore", file, "--data-dir", tmp_path / "data", REQUAL_DATABASE_URL=url)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert sql(url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0
    assert not (tmp_path / "data").exists()


def test_one_flipped_bit_is_noticed(live_backup, tmp_path):
    content = bytearray(live_backup.file.read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "bad.zip").write_bytes(content)
    assert "is damaged" in requal("restore", tmp_path / "bad.zip", "--data-dir", tmp_path / "data").stderr


def test_a_stopped_database_is_backed_up_and_a_newer_schema_is_not_restored(data_dir, new_database, tmp_path):
    assert (
        f"The schema is now at revision {head_revision()}" in requal("migrate", "--data-dir", data_dir).stdout
    )
    assert "up to date" in requal("migrate", "--data-dir", data_dir).stdout
    with EmbeddedPostgres(data_dir / "postgres") as postgres:
        sql(postgres.url, "UPDATE alembic_version SET version_num = '9999'")
    (data_dir / "admin-token").write_text("not-for-the-backup")
    file = tmp_path / "backup.zip"
    file.write_text("yesterday's")

    assert "already exists" in requal("backup", file, "--data-dir", data_dir).stderr
    assert requal("backup", file, "--data-dir", data_dir, "--overwrite", "--without-tokens").exit_code == 0
    assert not postgres_processes(data_dir / "postgres")
    assert b"not-for-the-backup" not in file.read_bytes()

    url = new_database()
    assert "newer Requal" in requal("restore", file, "--data-dir", tmp_path, REQUAL_DATABASE_URL=url).stderr
    assert sql(url, "SELECT to_regclass('alembic_version')") is None


def test_a_backup_of_the_wrong_directory_creates_nothing(tmp_path):
    result = requal("backup", tmp_path / "backup.zip", "--data-dir", tmp_path / "typo")
    assert "There is no embedded database" in result.stderr
    assert not list(tmp_path.iterdir())
