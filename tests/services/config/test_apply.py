import asyncio
import re
from pathlib import Path

import pytest

from requal.contract import limits
from tests.cli.support import error_of, printed
from tests.harness.actors import refused
from tests.harness.traces import all_traces

EXAMPLE = re.search(
    r"```yaml\n(.*?)```", (Path(__file__).parents[3] / "docs/config-file.md").read_text(), re.S
)[1]
# No watchdog runs, so nothing is ever sent here.
URL = "http://127.0.0.1:9/hook/s3cr3t-path"
HOURLY = {"cron": "@hourly", "delivery": {"mode": "not_required"}}


@pytest.fixture
async def run(server, admin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REQUAL_URL", server.url)
    await admin.put("/v1/secrets/STRIPE_KEY", value="sk_s3cr3t")
    await admin.put("/v1/secrets/OPS_URL", value=URL)

    async def run(text, flags="", exits=0):
        Path("requal.yaml").write_text(text)
        return await (error_of if exits else printed)(
            f"apply -f requal.yaml {flags}", token=admin.token, exits=exits
        )

    return run


async def apply(actor, config, **query):
    plan = await actor.call("PUT", "/v1/config", json=config, params=query)
    return [f"{change.section}.{change.name}" for change in plan.changes]


async def test_a_file_is_shown_then_applied_and_a_second_run_does_nothing(server, admin, run):
    events = await server.count("events")
    diff = await run(EXAMPLE, "--dry-run")
    assert (
        "+ channels: ops\n+   url: ${OPS_URL}\n" in diff and "This would add 7. Nothing was changed." in diff
    )
    assert await server.count("events") == events

    assert "7 added." in await run(EXAMPLE)
    assert (await admin.get("/v1/schedules/nightly")).next_slot_at
    assert (await admin.get("/v1/queues/builds")).budget.cost_usd == 2.5
    ana = await admin.get("/v1/principals/ana")
    assert (ana.access[0].groups, ana.tokens) == (["finance"], [])

    events, config = await server.count("events"), await printed("config", token=admin.token)
    for text in (EXAMPLE, config, await printed("config --json", token=admin.token)):
        assert await run(text, "--prune") == "Nothing to change.\n"
    assert await server.count("events") == events
    assert "${OPS_URL}" in config and "s3cr3t" not in diff + config + await all_traces(server)

    changed = await run(EXAMPLE.replace("capacity: 4", "capacity: 5"))
    assert changed.startswith("~ queues: builds\n-   capacity: 4\n+   capacity: 5\n    budget:")


async def test_a_mistake_names_its_line_and_changes_nothing(server, run):
    events = await server.count("events")
    for right, wrong, exits, says in (
        ("capacity: 4", "capcity: 4", 2, "Did you mean capacity?"),
        ("capacity: 4", "capacity: 1.000", 2, "may be text or a number"),
        ("cron: 30 2 * * *", "cron: */5 * * * *", 2, "Quote text"),
        ("  ops:", "  ops: {url: ${OPS_URL}}\n  other:", 2, "Quote text"),
        ("capacity: 4", "capacity: é\x1b", 2, "control characters"),
        ("queues:", '"\\0":', 2, "no such field"),
        ("queues:", "queue:", 2, "Did you mean queues?"),
        ("decision: allow", "decision: maybe", 2, "policies.0.decision"),
        ("when: int(arguments.body.amount) <= 5000", "when: amount <=", 2, "policies.0.when"),
        ("{name: payments,", "{name: small-refunds,", 2, "An earlier rule has the same name"),
        ("url: ${OPS_URL}", "url: (kept)", 2, "none to keep"),
        ("url: ${OPS_URL}", "url: s3cr3t", 2, "channels.ops.url"),
        ("cron: 30 2 * * *", "cron: 30 25 * * *", 2, "schedules.nightly.cron"),
        ("admin: {roles: [admin]}", "admin: {roles: [worker]}", 5, "last_admin"),
        ("  payments:\n", "  payments:\n    lookup_token: s3cr3t\n", 2, "stays out of this file"),
        (
            "targets:\n",
            "targets:\n  git: {connection: {kind: mcp, command: [git]}}\n",
            5,
            "commands_disabled",
        ),
    ):
        line = EXAMPLE[: EXAMPLE.index(right) + len(right)].count("\n") + 1
        message = await run(EXAMPLE.replace(right, wrong), exits=exits)
        assert f"requal.yaml, line {line}: " in message and says in message and "s3cr3t" not in message
    assert await server.count("events") == events


async def test_hidden_values_are_kept_or_follow_their_secret(server, admin):
    await admin.put("/v1/channels/ops", url=URL)
    await admin.put("/v1/targets/prod", lookup_url=URL, lookup_token="s3cr3t")
    config = await admin.get("/v1/config")
    assert config["targets"] == {"prod": {"lookup_url": "(kept)", "lookup_token": "(kept)"}}
    assert await apply(admin, config) == []

    config["targets"]["prod"]["replay_window_seconds"] = config["channels"]["ops"]["min_count"] = 5
    assert await apply(admin, config) == ["channels.ops", "targets.prod"]
    by_name = {"lookup_url": URL, "lookup_token": "${TOKEN}", "replay_window_seconds": 5}
    with refused("unknown_secret"):
        await apply(admin, {"targets": {"prod": by_name}})
    for value, changes in (("s3cr3t", []), ("rotated-s3cr3t", ["targets.prod"])):
        await admin.put("/v1/secrets/TOKEN", value=value)
        assert await apply(admin, {"targets": {"prod": by_name}}) == changes
    assert (await admin.get("/v1/config"))["targets"]["prod"]["lookup_token"] == "${TOKEN}"
    assert "s3cr3t" not in await all_traces(server)


async def test_prune_removes_only_what_its_sections_lack(admin, worker, run):
    await run(EXAMPLE)
    await worker.post("/v1/schedules/own/runs", declare=HOURLY)
    emptied = "channels:\nschedules:\npolicies:\nqueues:\n"
    assert re.search(r"--prune would remove\n(.*\n)*  channels +ops\n", await run(emptied))
    assert "channel_in_use" in await run("channels:", "--prune", exits=5)
    assert "- schedules: nightly\n" in await run(emptied, "--prune --dry-run")
    assert "5 removed." in await run(emptied, "--prune")
    config = await admin.get("/v1/config")
    assert [name for name, section in config.items() if section] == ["targets", "access"]
    assert [schedule.name for schedule in await admin.list("/v1/schedules")] == ["own"]


async def test_the_last_admin_stays_and_schedules_outlive_whoever_set_them(server, admin, pm):
    for access in ({}, {"heir": {"roles": ["admin"]}}):  # who has no token yet
        with refused("last_admin"):
            await apply(admin, {"access": access}, prune=True)

    await pm.put("/v1/schedules/hourly", **HOURLY)
    config = await admin.get("/v1/config")
    del config["access"]["pm"]
    assert await apply(admin, config, prune=True) == ["access.pm", "schedules.hourly"]
    assert (await admin.get("/v1/schedules/hourly")).set_by == "admin"

    heir = await server.actor("heir", "worker")
    config["access"] = {"admin": {"roles": ["observer"]}, "heir": {"roles": ["admin"]}}
    with refused("illegal_move"):
        await apply(admin, config)
    assert await apply(admin, {"access": config["access"]}) == ["access.heir", "access.admin"]
    assert (await heir.get("/v1/me")).roles == ["admin"]


async def test_people_who_sign_on_are_left_alone(server, admin):
    await server.actor("ana", "approver")
    await server.sql("UPDATE principals SET subject = 'issuer 1' WHERE name = 'ana'")
    config = await admin.get("/v1/config")
    assert "ana" not in config["access"] and await apply(admin, config, prune=True) == []


async def test_of_runs_at_one_moment_only_one_changes_anything(admin):
    config = {"queues": {"a": {"capacity": 1}}, "schedules": {"hourly": HOURLY}}
    changes = await asyncio.gather(*(apply(admin, config) for _ in range(4)))
    assert sorted(changes) == [[], [], [], ["queues.a", "schedules.hourly"]]


async def test_a_schedule_as_it_is_read_can_be_put_back(server, pm):
    await pm.put("/v1/schedules/hourly", **HOURLY, kind="expect")
    read, events = await pm.get("/v1/schedules/hourly"), await server.count("events")
    assert await pm.put("/v1/schedules/hourly", **read) == read
    assert await server.count("events") == events
    with refused("invalid_request"):
        await pm.put("/v1/schedules/hourly", **HOURLY, paused=True)


async def test_a_section_has_a_limit(admin):
    queues = {f"q{n}": {} for n in range(limits.CONFIG_ENTRIES)}
    assert await apply(admin, {"queues": queues}) == []
    with refused("invalid_request"):
        await apply(admin, {"queues": queues | {"more": {}}})


async def test_what_was_written_out_in_a_connection_is_in_no_answer_and_is_kept(server):
    admin = (await server.another(target_commands=True)).admin
    api = {"kind": "http", "url": "http://127.0.0.1:9", "headers": {"Private-Token": "s3cr3t-1"}}
    git = {"kind": "mcp", "command": ["git"], "env": {"PAT": "s3cr3t-2"}}
    file = {"targets": {"api": {"connection": api}, "git": {"connection": git}}}
    answers = [await admin.put("/v1/config", **file), config := await admin.get("/v1/config")]
    assert await apply(admin, file) == await apply(admin, config) == []

    shown = config["targets"]["api"]["connection"]
    assert shown["headers"] == {"Private-Token": "(kept)"}
    answers += [await admin.put("/v1/targets/api", connection=shown), await admin.get("/v1/targets")]
    assert await apply(admin, file) == []
    api["headers"] = {"Private-Token": "s3cr3t-3"}
    assert await apply(admin, file) == ["targets.api"]
    for connection, says in (
        (git | {"command": ["git", "--token", "s3cr3t-4"]}, "token would be stored in the clear"),
        (api | {"url": f"{api['url']}?v=2&api_key=s3cr3t-5"}, "api_key would be stored in the clear"),
        (api | {"headers": {"X-New": "(kept)"}}, "none to keep"),
    ):
        with refused("invalid_request") as caught:
            await admin.put("/v1/targets/git", connection=connection)
        assert says in str(caught.value) and "s3cr3t" not in str(caught.value)
    answers += [await admin.delete("/v1/targets/git"), await admin.get("/v1/events")]
    assert "s3cr3t" not in str(answers)
