import asyncio
import json
import subprocess
import sys

import pytest

from requal.adapters.coding import admission, codex_settings, hook, patterns
from requal.adapters.coding.calls import Call
from requal.contract import tokens
from tests.harness.server import eventually


def ask_hook(given, *options, cwd=None, **environment):
    python, *rest = hook.command_line()
    command = [python, *options, *rest, "codex-before"]
    return subprocess.run(command, input=given, env=environment, cwd=cwd, capture_output=True, text=True)


def bash(command):
    return json.dumps({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": "/"})


@pytest.fixture
async def admit(server, pm, worker, monkeypatch):
    await pm.create("ship")
    monkeypatch.setenv("REQUAL_URL", server.url)
    monkeypatch.setenv("REQUAL_TOKEN", (await worker.claim("ship")).token)

    def admit(command, abandoned=lambda: False):
        call = Call("Bash", {}, command, ".")
        return asyncio.to_thread(admission.admit, call, patterns.load().effects(call), abandoned)

    return admit


@pytest.fixture
async def allowed(admin):
    await admin.post("/v1/policies", target="shell", action="git push", decision="allow")


async def states(actor):
    return sorted(operation.state for operation in await actor.list("/v1/operations"))


def test_a_call_that_is_not_gated_loads_no_client_and_nothing_of_the_project(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit(1)")
    done = ask_hook(bash("ls"), "-X", "importtime", cwd=tmp_path, REQUAL_TOKEN=f"{tokens.ATTEMPT_PREFIX}x")

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, done.stdout, "requal.adapters.coding.shell" in loaded) == (0, "", True)
    assert not loaded & {"pydantic", "httpx", "click", "requal.client"}


def test_outside_an_attempt_the_hook_does_nothing():
    done = ask_hook(bash("git push"), REQUAL_TOKEN=tokens.new_token())
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_outside_an_attempt_codex_does_not_even_need_the_interpreter():
    command = codex_settings.handler()["command"].replace(sys.prefix, "/gone")
    codes = [
        subprocess.run(command, shell=True, input=b"{}", env=environment, capture_output=True).returncode
        for environment in ({}, {"REQUAL_TOKEN": "rqa_x"})
    ]
    assert codes == [0, 127]


@pytest.mark.parametrize(
    ("given", "environment", "cause"),
    [
        ("{", {}, "JSONDecodeError"),
        (bash(["git", "push"]), {}, "The gate failed"),
        (bash("eval " * 20 + "ls"), {}, "nests shells"),
        (bash("ls"), {"REQUAL_PATTERNS": "/no/such/file"}, "Cannot use the patterns"),
    ],
)
def test_a_gate_that_cannot_decide_stays_shut(given, environment, cause):
    done = ask_hook(given, REQUAL_TOKEN="rqa_x", **environment)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


async def test_an_allowed_command_does_not_carry_another(admit, allowed, pm):
    with pytest.raises(admission.Blocked, match="call of its own"):
        await admit("git push && npm publish")
    assert await states(pm) == []


async def test_of_two_spellings_that_wait_side_by_side_at_most_one_runs(admit, pm, approver):
    both = asyncio.gather(admit("git push"), admit("sh -c 'git push'"), return_exceptions=True)

    async def both_wait():
        return await states(pm) == ["awaiting_approval"] * 2

    await eventually(both_wait)
    for operation in await pm.list("/v1/operations"):
        await approver.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)
    blocked = [answer for answer in await both if isinstance(answer, admission.Blocked)]

    assert blocked
    assert await states(pm) == ["in_flight"] * (2 - len(blocked)) + ["not_applied"] * len(blocked)


async def test_an_unknown_outcome_blocks_its_action_even_on_request(admit, allowed):
    permit = await admit("git push")
    await asyncio.to_thread(admission.record, permit.operation_id, permit.send, admission.Outcome("unknown"))

    for command in ("# requal: repeat 2\ngit push", "git push origin main"):
        with pytest.raises(admission.Blocked, match="may already have happened"):
            await admit(command)


async def test_a_permit_that_comes_after_an_abort_is_given_back(admit, allowed, pm):
    with pytest.raises(admission.Blocked, match="gave up"):
        await admit("git push", iter([False, True]).__next__)
    assert await states(pm) == ["not_applied"]
    assert (await admit("git push")).send == 2


async def test_a_stop_ends_the_wait(admit, pm):
    waiting = asyncio.ensure_future(admit("git push"))
    await eventually(lambda: states(pm))
    await pm.post("/v1/tasks/ship/stop", reason="No longer wanted.")

    with pytest.raises(admission.Blocked, match="stopp"):
        await waiting


async def test_with_no_launcher_the_hook_itself_hands_the_task_back(admit, pm, monkeypatch):
    monkeypatch.setenv("REQUAL_APPROVAL_SECONDS", "0")
    with pytest.raises(admission.Blocked, match="awaits approval"):
        await admit("git push")
    assert (await pm.list("/v1/tasks/ship/attempts"))[0].ending == "yielded"
