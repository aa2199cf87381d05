import os
import shutil
import uuid

import pytest

from requal.server.embedded import EmbeddedPostgres
from tests.server.support import sql


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("REQUAL_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def unused_cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("unused") / "postgres"
    with EmbeddedPostgres(directory, options={"fsync": "off"}):
        pass
    return directory


@pytest.fixture
def data_dir(tmp_path, unused_cluster):
    """A data directory whose database is created and empty. Copying one is quicker than initdb."""
    shutil.copytree(unused_cluster, tmp_path / "data" / "postgres")
    yield tmp_path / "data"
    shutil.rmtree(tmp_path / "data" / "postgres", ignore_errors=True)


@pytest.fixture(scope="session")
def outside_postgres(tmp_path_factory, unused_cluster):
    directory = shutil.copytree(unused_cluster, tmp_path_factory.mktemp("outside") / "postgres")
    with EmbeddedPostgres(directory, options={"fsync": "off"}) as postgres:
        yield postgres


@pytest.fixture
def new_database(outside_postgres):
    """Makes empty databases that stand for a user's own, and returns their URLs."""

    def create(clauses=""):
        name = f"db_{uuid.uuid4().hex}"
        sql(outside_postgres.url, f"CREATE DATABASE {name} {clauses}")
        return outside_postgres.url_for(name)

    return create
