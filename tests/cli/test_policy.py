import pytest

from tests.cli.support import as_json, printed, requal, row

AMOUNT = "int(arguments.amount)"


async def test_rules_are_set_explained_and_tried_as_a_draft(worker, attempt, tmp_path):
    await requal("policy set allow --name small --limit 500 --per 1d --of", AMOUNT)
    await requal(
        "policy set approve --name large --approvals 2 --approvers ana,finance --when", f"{AMOUNT}>99"
    )
    assert f"at most 500 of {AMOUNT} in 1" in await printed("policy")
    assert "--limit and --per" in (await requal("policy set allow --limit 5", exits=2)).stderr
    explained = await printed("policy test prod pay --arguments", '{"amount": 100}')
    assert "It needs 2 approvals from ana or finance (rule large)." in explained
    assert "A stricter rule wins." in explained

    await worker.operations.propose(attempt.id, key="k", target="prod", action="pay", arguments={"amount": 5})
    draft = tmp_path / "draft.yaml"
    draft.write_text("- {name: small, decision: forbid}", encoding="utf-16")
    assert "changes 1 of 1 operation" in await printed("policy test --draft", str(draft))
    draft.write_text("- {name: 007, target: no, decision: allow, limit: {max: 2.50, per_seconds: 60}}")
    assert "changes 0 of 1 operation" in await printed("policy test --draft", str(draft))


@pytest.mark.parametrize("command", ["policy test --draft", "targets connect bank ./bank --evidence"])
async def test_a_list_of_settings_is_read_as_strictly_as_the_file_of_apply(command, tmp_path):
    file = tmp_path / "list.yaml"
    for text, complaint in {
        "- [": "not YAML",
        "- " + "[" * 200 + "]" * 200: "nested deeper than 64 levels",
        "- action: a\n  action: b": "line 2: the key 'action' is already on line 1",
        "- action: 2027-13-45\n  acton: b": "line 2: 0.acton: there is no such field. Did you mean action?",
        "action: a": "it must hold a list",
    }.items():
        file.write_text(text)
        assert complaint in (await requal(command, str(file), exits=2)).stderr


async def test_an_approver_reads_who_has_approved_and_who_is_needed(admin, worker, attempt):
    await requal("policy set approve --approvals 2 --approvers finance")
    me = (await admin.me()).name
    assert (await as_json("principals set-access --role admin --groups finance", me))["groups"] == ["finance"]
    operation = await worker.operations.propose(attempt.id, key="k", target="prod", action="pay")
    assert "needs 2 approvals from finance" in await printed("inbox")
    assert "still needs 1 more approval from finance" in await printed("operations approve -y", operation.id)
    assert row(await printed("operations show", operation.id), "Approved") == ["Approved", "by", me]
