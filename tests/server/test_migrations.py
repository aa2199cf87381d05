import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest
from alembic.script import ScriptDirectory

from requal.store.database import migrations
from requal.store.database.migrations import (
    MigrationError,
    current_revision,
    head_revision,
    migrate,
    schema_differences,
)
from tests.server.support import environment, sql

ROOT = Path(__file__).parents[2]


@pytest.fixture
def next_revision(tmp_path, monkeypatch):
    """Makes this process a later Requal, whose one more revision runs the given statements."""

    def add(*statements):
        scripts = shutil.copytree(ROOT / "alembic", tmp_path / "alembic")
        (scripts / "versions" / "next.py").write_text(
            f"from alembic import op\nrevision, down_revision = 'next', {head_revision()!r}\n"
            f"def upgrade():\n    for statement in {statements!r}:\n        op.execute(statement)\n"
        )
        later = ScriptDirectory(scripts)
        monkeypatch.setattr(migrations, "_scripts", lambda: later)

    return add


@pytest.fixture
def migrated(new_database):
    url = new_database()
    asyncio.run(migrate(url))
    return url


def test_replicas_may_migrate_at_once_whatever_the_default_isolation(new_database):
    shared, other = new_database(), new_database()
    name = sql(shared, "SELECT current_database()")
    sql(shared, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")

    async def race():
        await asyncio.gather(*map(migrate, [shared] * 6 + [other]))
        return [await current_revision(url) for url in (shared, other)]

    assert asyncio.run(race()) == [head_revision()] * 2


def test_the_revisions_build_the_declared_tables_and_a_drift_would_show(migrated):
    assert asyncio.run(schema_differences(migrated)) == []
    sql(migrated, "CREATE TABLE stray (id integer)")
    assert [difference[0] for difference in asyncio.run(schema_differences(migrated))] == ["remove_table"]


def test_with_nothing_to_do_it_does_not_queue_for_the_lock(migrated):
    async def while_locked():
        async with migrations.exclusive_transaction(migrated), asyncio.timeout(30):
            await migrate(migrated)
            return await current_revision(migrated)

    assert asyncio.run(while_locked()) == head_revision()


def test_a_schema_from_a_newer_version_is_refused(migrated):
    sql(migrated, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(MigrationError, match=r"revision 9999.*newer Requal"):
        asyncio.run(migrate(migrated))


def test_a_database_that_is_not_utf8_is_refused(new_database):
    with pytest.raises(MigrationError, match="encoding is LATIN1"):
        asyncio.run(migrate(new_database("ENCODING 'LATIN1' TEMPLATE template0")))


def test_a_migration_that_fails_leaves_nothing_behind(new_database, next_revision):
    url = new_database()
    next_revision("SELECT 1 / 0")
    with pytest.raises(MigrationError, match="rolled back: division by zero"):
        asyncio.run(migrate(url))
    assert sql(url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0


def test_a_migration_gives_way_to_a_locked_table_and_says_so(migrated, next_revision, monkeypatch):
    monkeypatch.setattr(migrations, "_PAUSE_SECONDS", 0)
    sql(migrated, "CREATE TABLE busy (id integer)")
    next_revision("SET LOCAL lock_timeout = '10ms'", "ALTER TABLE busy ADD COLUMN more integer")

    async def against_a_reader():
        reader = await asyncpg.connect(migrated)
        await reader.execute("BEGIN; SELECT FROM busy")
        with pytest.raises(MigrationError, match="keeps a table locked"):
            await migrate(migrated)
        await reader.close()
        await migrate(migrated)
        return await current_revision(migrated)

    assert asyncio.run(against_a_reader()) == "next"


def test_autogenerate_writes_a_revision_with_a_lock_timeout(migrated, tmp_path):
    shutil.copytree(ROOT / "alembic", tmp_path / "alembic")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    sql(migrated, "CREATE TABLE stray (id integer)")
    arguments = ["revision", "--autogenerate", "--rev-id", "9000", "--message", "Drop it"]
    variables = environment(REQUAL_DATABASE_URL=migrated)
    subprocess.run([sys.executable, "-m", "alembic", *arguments], cwd=tmp_path, env=variables, check=True)
    revision = (tmp_path / "alembic" / "versions" / "9000_drop_it.py").read_text()
    assert revision.index("SET LOCAL lock_timeout") < revision.index('op.drop_table("stray")')
