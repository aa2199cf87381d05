"""The heavy tests run against the same Postgres, server and principals as the others."""

from tests.conftest import (
    admin,
    approver,
    cluster,
    dsn,
    pm,
    pytest_collection_finish,
    reviewer,
    server,
    worker,
)

__all__ = [
    "admin",
    "approver",
    "cluster",
    "dsn",
    "pm",
    "pytest_collection_finish",
    "reviewer",
    "server",
    "worker",
]
