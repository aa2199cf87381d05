from tests.services.gateway.support import code


async def test_a_read_obeys_a_condition(agent, admin):
    await admin.post("/v1/policies", decision="forbid", when="has(arguments.query.expand)")
    assert (await agent.call("GET")).status_code == 200
    assert code(await agent.call("GET", "/refunds?expand=card")) == "policy_forbids"


async def test_another_spelling_of_a_path_gains_nothing(agent, admin, target):
    limit = {"max": 150, "of": "int(arguments.body.amount)", "per_seconds": 60}
    await admin.post("/v1/policies", action="POST /refunds", decision="allow", limit=limit)
    await admin.post("/v1/policies", action="POST /payouts", decision="forbid")
    assert code(await agent.refund(path="/Refunds")) == "approval_required"

    await admin.post("/v1/policies", decision="allow")
    assert (await agent.refund(path="/refunds/")).status_code == 201
    for path in ("/refunds", "/REFUNDS/"):
        assert code(await agent.refund(path=path)) == "approval_required"
    assert code(await agent.refund(path="/Payouts/")) == "policy_forbids"
    assert len(target.effects) == 1


async def test_only_a_connected_target_has_paths(admin):
    await admin.post("/v1/policies", action="POST /payouts", decision="forbid")
    assert (await admin.post("/v1/policies/test", target="t", action="POST /Payouts")).decision == "approve"
