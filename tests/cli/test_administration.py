import json
import stat

from tests.cli.support import as_json, error_of, printed, requal, row
from tests.client.support import Listener, reply


async def test_a_principals_token_and_access_are_managed(admin):
    token = (await printed("principals create qa --role reviewer --role observer")).strip()
    assert row(await printed("whoami", token=token), "Name") == ["Name", "qa"]
    await requal("principals set-access qa --role worker")
    assert "worker" in row(await printed("principals"), "qa")

    second = await as_json("tokens issue qa --ttl 1d")
    assert second["token_id"] in await printed("principals show qa")
    assert token not in await error_of("tokens revoke", token, exits=2)
    await requal("tokens revoke", second["token_id"])
    assert second["token_id"] not in await printed("tokens list qa")
    await error_of("whoami", token=second["token"], exits=4)

    await requal("principals revoke-access qa")
    assert "no_access" in await error_of("tasks", token=token, exits=4)


async def test_policy_and_targets_are_set_listed_and_deleted(admin):
    rule = (await as_json("policy set forbid --action 'drop*'"))["id"]
    assert row(await printed("policy"), rule)[1:4] == ["forbid", "*", "drop*"]
    await requal("policy delete", rule)
    assert "No rules" in await printed("policy")

    lookup = f"--lookup-url {admin.url}/secret-path --lookup-token-file -"
    await requal(f"targets set prod --replay-window 1d {lookup}", input="secret\n")
    text = await printed("targets")
    assert row(text, "prod")[3:5] == ["no", "1d"] and "secret" not in text
    await requal("targets delete prod")
    await error_of("targets delete prod", exits=3)


async def test_capacity_queues_and_workers_are_shown(attempt):
    await requal("workspace set --capacity 0")
    assert row(await printed("workspace"), "Capacity") == ["Capacity", "0"]
    await requal("workspace set --capacity unlimited")
    assert row(await printed("workspace list"), "default") == ["default", "1", "-"]
    await requal("queues pause default --reason Rebuilding")
    assert "Rebuilding" in row(await printed("queues"), "default")
    assert row(await printed("workers"), "agent")[:3] == ["agent", "build-7", "busy"]


async def test_health_needs_no_token_and_exits_1_when_it_fails(server):
    assert row(await printed("health --url", server.url), "database")[1] == "pass"
    async with Listener().running() as failing:
        failing.cue("/health", reply(503, {"status": "fail", "version": "1"}))
        assert (await as_json("health --url", failing.url, exits=1))["status"] == "fail"


async def test_events_are_printed_a_line_each(attempt):
    lines = (await printed("events --json")).splitlines()
    assert {json.loads(line)["subject"] for line in lines} >= {"task/dev", "workspace/default"}
    assert len((await printed("events")).splitlines()) == len(lines)
    assert (await printed("events -f --cursor start --limit 2 --json")).splitlines() == lines[:2]


async def test_an_export_may_be_redacted_and_replaces_a_file_only_when_whole(attempt, tmp_path):
    assert "Fix the parser" in await printed("export")
    (folder := tmp_path / "out").mkdir()
    await requal("export --redact -o", str(file := folder / "ledger.jsonl"))
    text = file.read_text()
    assert "Fix the parser" not in text and json.loads(text.splitlines()[-1])["type"] == "end"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    async with Listener().running() as cutting:
        cutting.cue("/export", reply(200, b'{"type": "event"}\n'))
        assert "cut short" in await error_of(f"export --url {cutting.url} -o", str(file), token="t", exits=6)
    assert list(folder.iterdir()) == [file] and file.read_text() == text
    assert "No such file" in await error_of("export -o", str(folder / "no" / "x"), exits=2)
