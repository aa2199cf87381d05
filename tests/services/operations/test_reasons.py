"""The reason that a person gives reaches the agent that must act on it."""

import pytest

from requal import Refused
from tests.services.operations.support import resolve


async def refusal_of(call):
    with pytest.raises(Refused) as caught:
        await call
    return str(caught.value)


async def test_a_denials_reason_is_in_the_refusal_and_in_the_next_attempts_history(
    agent, approver, successor
):
    await agent.propose()
    await approver.post(agent.path("deny"), reason="Not during the freeze.")
    assert "Not during the freeze." in await refusal_of(agent.begin())
    (operation,) = (await successor()).assignment.history.operations
    assert (operation.decided_by, operation.decision_reason) == (approver.name, "Not during the freeze.")


async def test_so_are_those_of_a_resolution_and_of_a_recovery(unknown, agent, approver, admin, successor):
    await resolve(approver, unknown, "failed")
    assert "I read its log." in await refusal_of(agent.begin())
    history = (await successor()).assignment.history
    (grant,) = await admin.list("/v1/grants")
    assert (history.operations[0].resolution_reason, history.recovery_reason) == (
        "I read its log.",
        grant.reason,
    )


async def test_a_stops_reason_is_in_its_refusals(agent, pm):
    await pm.post("/v1/tasks/dev/stop", reason="Wrong customer.")
    assert "Wrong customer." in await refusal_of(agent.propose())
