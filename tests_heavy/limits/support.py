"""The cap on memory, and the record of which limits have a test."""

import resource
import secrets

import pytest

from requal.contract import limits
from tests.harness.actors import Actor

MEMORY_BYTES = 768 * limits.MIB
TRIED = set()

on_the_shared_loop = pytest.mark.asyncio(loop_scope="session")


def cap_memory(pid):
    """Past this much heap and stack, an allocation fails."""
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


def tries(*names):
    TRIED.update(names)
    return lambda test: test


def names(count, prefix="t"):
    return [f"{prefix}{number}" for number in range(count)]


async def an_attempt(admin, **spec):
    return await admin.claim((await admin.post("/v1/tasks", title="t", **spec)).id)


async def a_principal(admin, *roles):
    issued = await admin.post("/v1/principals", name=f"p{secrets.token_hex(6)}", roles=roles)
    return Actor(admin.http, issued.token, issued.name, admin.workspace)
