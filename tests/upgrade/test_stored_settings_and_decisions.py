from typing import get_args

from requal.contract.decisions import DecisionKind


async def test_the_decisions_of_a_released_version_are_listed(server):
    feed = await server.admin.list("/v1/events", kind=list(get_args(DecisionKind)), limit=500)
    found = await server.admin.list("/v1/decisions")
    assert {one.hash for one in found} == {event.hash for event in feed}
    assert {"operation.approved", "operation.resolved", "grant.approved"} <= {one.kind for one in found}
    assert all(one.terms or (one.target and one.action and one.digest) for one in found)


async def test_the_settings_of_a_released_version_apply_with_no_change(server):
    config = await server.admin.get("/v1/config")
    assert all(config[name] for name in ("policies", "targets", "channels", "schedules", "access"))
    plan = await server.admin.call("PUT", "/v1/config", json=config, params={"prune": True})
    assert plan.changes == []
