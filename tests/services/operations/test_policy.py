"""Named rules, their conditions, and asking what they would decide."""

import pytest

from requal.contract import limits
from tests.harness.actors import refused
from tests.services.operations.support import DEPLOY

BUILD = "int(arguments.build)"


async def test_a_name_replaces_its_rule_and_rules_with_other_conditions_stand_side_by_side(admin):
    first = await admin.post("/v1/policies", name="night", decision="allow")
    second = await admin.post("/v1/policies", name="night", target="prod", decision="forbid")
    for when in (None, "false", "true", "true"):
        await admin.post("/v1/policies", decision="forbid", when=when)
    assert (first.id, len(await admin.list("/v1/policies"))) == (second.id, 4)
    assert (await admin.delete("/v1/policies/night")).target == "prod"
    with refused("not_found"):
        await admin.delete("/v1/policies/night")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"when": "arguments.a >"}, "when: 1:14: Syntax error"),
        ({"when": "args.a > 1"}, "undeclared reference to 'args"),
        ({"when": "task.quue == 'q'"}, "undeclared reference to 'task.quue'"),
        ({"when": "action + 's'"}, "it gives string, not bool"),
        ({"when": "(" * 900 + "true" + ")" * 900}, "recursion limit"),
        ({"when": "true\0"}, "U+0000"),
        ({"limit": {"max": 1, "per_seconds": 1, "of": "action"}}, "limit.of: it gives string"),
        ({"limit": {"max": 1, "per_seconds": 1, "by": "[1]"}}, "limit.by: it gives list"),
        ({"limit": {"max": -1, "per_seconds": 1}}, "limit.max"),
        ({"approvals": 2}, "need an approve"),
        ({"decision": "forbid", "limit": {"max": 1, "per_seconds": 1}}, "a forbid takes no limit"),
    ],
)
async def test_a_rule_that_could_not_work_is_refused_with_the_cause(admin, rule, cause):
    with refused("invalid_request") as caught:
        await admin.post("/v1/policies", **{"decision": "allow", **rule})
    assert cause in caught.value.problem.detail
    assert await admin.list("/v1/policies") == []


async def test_a_condition_reads_the_request_and_the_operation_records_what_decided(admin, agent):
    when = f"{BUILD} < 500 && task.id == 'dev' && task.attempt == 1 && principal == 'worker'"
    rule = await admin.post("/v1/policies", name="old", decision="allow", when=f"{when} && target != action")
    assert (await agent.propose(key="new", arguments={"build": 500})).state == "awaiting_approval"
    assert [rule.name for rule in (await agent.propose()).rules] == ["old"]
    await agent.begin()
    await admin.delete("/v1/policies/old")
    assert [rule.name for rule in (await agent.read()).rules] == ["old"]
    proposed, begun = (await admin.list("/v1/tasks/dev/events"))[-2:]
    assert proposed.data.rules == begun.data.rules == [rule.id]


@pytest.mark.parametrize("when", ["arguments.absent > 1", "arguments.build"])
async def test_an_error_counts_against_the_request(admin, agent, when):
    await admin.post("/v1/policies", name="it", decision="allow", when=when)
    assert (await agent.propose()).state == "awaiting_approval"
    await admin.post("/v1/policies", decision="allow")
    for decision, state in (("approve", "awaiting_approval"), ("forbid", "denied")):
        await admin.post("/v1/policies", name="it", decision=decision, when=when)
        proposed = await agent.propose(key=decision)
        assert proposed.state == state
        assert proposed.rules[0].note.startswith("Its condition erred")


async def test_a_field_escapes_no_rule_by_its_letter_case_or_its_type(admin):
    async def decision(how):
        asked = {"target": "t", "action": "a", "arguments": {"how": how}}
        return (await admin.post("/v1/policies/test", **asked)).decision

    await admin.post("/v1/policies", decision="allow")
    force = "arguments.how.force"
    for when, forbidden, allowed in (
        (
            f"has({force}) && {force} == true",
            [{"Force": True}, {"force": "true"}, {"force": 1}],
            [False, None],
        ),
        (f"'force' in arguments['how'] && 1.5 == {force}", [{"FORCE": 1.5}, {"force": "1.5"}], [2]),
        (f"{force} == '7'", [{"force": 7}, {"force": ["7"]}, {"force": "8", "Force": "7"}], ["8"]),
        (f"{force} == true || {force} == 'true'", [{"force": 1}], [False, "false"]),
        (f"1 == {force}.size()", [], ["ab", []]),
    ):
        await admin.post("/v1/policies", name="gently", decision="forbid", when=when)
        for how in forbidden:
            assert await decision(how) == "forbid", (when, how)
        for value in allowed:
            assert await decision({"force": value, "forced": "x"}) == "allow", (when, value)


async def test_a_request_that_uses_up_the_time_escapes_no_limit(admin, allowed, agent, monkeypatch):
    await admin.post("/v1/policies", decision="allow", when="true", limit={"max": 9, "per_seconds": 60})
    monkeypatch.setattr(limits, "EXPRESSION_SECONDS", 0)
    assert (await agent.propose()).state == "awaiting_approval"


async def test_a_test_explains_one_request_and_changes_nothing(admin, pm):
    limit = {"max": 1000, "of": BUILD, "per_seconds": 60}
    await admin.post("/v1/policies", name="small", decision="allow", limit=limit)
    await admin.post("/v1/policies", name="large", decision="approve", when=f"{BUILD} > 500", approvals=2)
    request = {name: DEPLOY[name] for name in ("target", "action", "arguments")}

    found = await pm.post("/v1/policies/test", **request)
    assert (found.decision, found.rules[0].note) == (
        "allow",
        "This is within its limit: 412 on top of 0, of 1000.",
    )
    assert [(rule.name, rule.note) for rule in found.other_rules] == [("large", "Its condition is false.")]
    found = await pm.post("/v1/policies/test", **request | {"arguments": {"build": 501}})
    assert found.needs == "2 approvals from any approver (rule large)"

    assert (await admin.post("/v1/policies/test", **request, delete=["small"])).decision == "approve"
    with refused("role_required"):
        await pm.post("/v1/policies/test", **request, set=[{"decision": "allow"}])
    assert len(await admin.list("/v1/policies")) == 2


async def test_a_preview_shows_what_a_draft_would_have_changed(admin, allowed, agent):
    sent = []
    for build in (100, 900, 200, 300):
        sent.append((await agent.propose(key=str(build), arguments={"build": build})).id)
        await agent.begin()
    draft = [
        {"decision": "forbid", "when": f"{BUILD} > 800"},
        {"name": "day", "decision": "allow", "limit": {"max": 300, "of": BUILD, "per_seconds": 86_400}},
    ]
    found = await admin.post("/v1/policies/preview", set=draft)
    changes = [(one.operation_id, one.before.decision, one.after.decision) for one in found.changes]
    assert changes == [(sent[1], "allow", "forbid"), (sent[3], "allow", "approve")]
    assert (found.examined, found.complete) == (4, True)
    assert (await admin.post("/v1/policies/preview", set=draft, operations=1)).changes == []
