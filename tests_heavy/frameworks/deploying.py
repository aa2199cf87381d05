"""The tool of the agents that run as coroutines."""

import asyncio

from requal import RequalError
from requal.adapters import gateway_servers
from requal.adapters.tool_calls import current_permit
from tests_heavy.frameworks.forks import cause_effect

TIMEOUT_SECONDS = 1


async def deploy(build, failure):
    """Build 408 never answers, and build 500 fails."""
    cause_effect(".", build)
    if build == 408:
        await asyncio.Event().wait()
    if build == 500:
        raise failure("There is no such build.")
    try:
        return f"Deployed {build} under {current_permit().idempotency_key}."
    except RequalError:
        return f"Deployed {build}."


def wait_at_the_gateway(gate):
    """For as long as the gate does."""
    gateway_servers._APPROVAL_SECONDS = dict(gate or ()).get("wait_seconds", 60)


def is_real(_, arguments):
    return arguments.get("build") != 0
