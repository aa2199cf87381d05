import shutil
import zipfile

from tests.server.support import Server, mode, requal

VALUE = "sk_live_0a1b2c3d4e5f"


def test_an_embedded_database_makes_a_key_that_no_backup_holds_and_that_rotates(data_dir, tmp_path):
    new_dir = shutil.copytree(data_dir, tmp_path / "new")
    (tmp_path / "value").write_text(f"{VALUE}\r\n", encoding="utf-8-sig")
    with Server(data_dir, REQUAL_LOG_LEVEL="debug") as server:
        found = {"REQUAL_URL": server.ready().url, "REQUAL_TOKEN": server.token()}
        assert requal("secrets", "set", "KEY", "--file", tmp_path / "value", **found).exit_code == 0
        for mistake in (["KEY", VALUE], [f"KEY={VALUE}"]):
            refused = requal("secrets", "set", *mistake, **found)
            assert refused.exit_code == 2 and VALUE not in refused.output
        assert "KEY" in requal("secrets", "list", **found).stdout
        backup = requal("backup", tmp_path / "backup.zip", "--data-dir", data_dir)
    key = server.token("secret-key")
    assert mode(data_dir / "secret-key") == 0o600
    assert f"keep a copy of {data_dir / 'secret-key'}" in backup.stdout
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert set(archive.namelist()) == {"manifest.json", "database.dump", "admin-token", "worker-token"}
    assert key not in server.log.read_text() and VALUE not in server.log.read_text()

    assert "Add the key" in requal("restore", tmp_path / "backup.zip", "--data-dir", new_dir).stdout
    shutil.copy(data_dir / "secret-key", new_dir)
    assert requal("rotate-key", "--data-dir", new_dir).exit_code == 0
    with Server(new_dir) as server:
        assert server.ready().token("secret-key").split()[1:] == [key]
        assert "Encrypted 1 stored values" in server.log.read_text()


def test_a_short_key_is_refused_before_anything_is_made(tmp_path):
    refused = requal("serve", "--port", "0", "--data-dir", tmp_path / "data", REQUAL_SECRET_KEY="hunter2")
    assert refused.exit_code == 1 and "openssl rand" in refused.stderr and "hunter2" not in refused.stderr
    assert not (tmp_path / "data").exists()
