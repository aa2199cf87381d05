from tests.harness.actors import refused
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


async def test_a_field_escapes_no_rule_by_coming_in_another_place_or_spelling(agent, admin, target):
    await admin.post("/v1/policies", decision="allow")
    for read in ("has(arguments.body.force)", "'force' in arguments['body']"):
        when = f"action == 'POST /refunds' && {read}"
        await admin.post("/v1/policies", name="gently", decision="forbid", when=when)
        for request in (
            {"json": {"force": True}},
            {"json": {}, "params": {"force": "true"}},
            {"json": {"Force": True}},
            {"data": {"force[]": "true"}},
            {"files": {"force": (None, "true")}},
        ):
            assert code(await agent.call(**request)) == "policy_forbids", request
    assert target.seen == []
    denied = await agent.operation(await agent.refund(params={"force": "1"}))
    assert "it reads 'force' in the body, and the request has 'force' in the query" in denied.decision_reason

    assert (await agent.refund(params={"forced": "1"})).status_code == 201
    assert (await agent.refund(path="/payouts", params={"force": "1"})).status_code == 201
    assert (await agent.call("GET", params={"force": "1"})).status_code == 200


async def test_a_nested_field_escapes_no_rule_by_its_letter_case_or_its_type(agent, admin, target):
    await admin.post("/v1/policies", decision="allow")
    when = "has(arguments.body.how.force) && arguments.body.how.force == true"
    await admin.post("/v1/policies", decision="forbid", when=when)
    for how in ({"Force": True}, {"force": "true"}):
        assert code(await agent.call(json={"how": how})) == "policy_forbids", how
    assert (await agent.call(json={"how": {"force": False}})).status_code == 201


async def test_a_misplaced_field_gains_no_allow_and_escapes_no_limit(agent, admin):
    limit = {"max": 5, "of": "has(arguments.body.tip) ? int(arguments.body.tip) : 0", "per_seconds": 60}
    when = "!has(arguments.query.force) && !('meta[a]' in arguments.body)"
    await admin.post("/v1/policies", decision="allow", when=when, limit=limit)
    for request in ({"json": {"force": 1}}, {"json": {"meta": {"a": 1}}}, {"json": {}, "params": {"tip": 9}}):
        assert code(await agent.call(**request)) == "approval_required", request
    assert (await agent.call(data={"meta[b]": "1", "tip": "5"})).status_code == 201


async def test_an_approval_holds_only_for_the_connection_that_it_was_given_for(agent, admin, connect, target):
    async def approve():
        operation = await agent.operation(await agent.refund())
        assert (operation.state, operation.approvals) == ("awaiting_approval", [])
        await admin.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)
        return operation

    operation = await approve()
    await connect(url=f"{target.url}/live")
    with refused("approval_required"):
        path, attempt = f"/v1/operations/{operation.id}/send", agent.assignment.attempt
        await agent.actor.post(path, attempt_id=attempt.id, wait_seconds=0)
    await approve()
    await admin.put("/v1/secrets/KEY", value="a-rotated-key")
    await connect(url=f"{target.url}/live", timeout_seconds=5)
    assert (await agent.refund()).status_code == 201
    assert [seen.address for seen in target.seen] == ["/live/refunds"]
