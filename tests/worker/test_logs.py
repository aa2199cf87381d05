"""What a handler or its command prints, on its way to the server."""

import sys

from requal import Client
from requal.adapters.activity import Activity
from requal.contract import limits
from requal.contract.tokens import new_token
from requal.worker import run_command
from requal.worker.logs import LineWriter, LogBuffer
from tests.harness.server import eventually
from tests.worker.support import in_state, report_of


async def log_of(actor, task):
    attempt = (await actor.status(task)).liveness.attempt_id
    return [line.text for line in await actor.list(f"/v1/attempts/{attempt}/logs")] if attempt else []


async def test_a_log_can_be_read_while_the_work_runs_and_is_whole_when_it_has_reported(pm, start, gate):
    def handler(job):
        job.log("Starting.")
        gate.block()
        return run_command(job, ["sh", "-c", 'echo "$REQUAL_TOKEN"; printf last >&2'], echo=False).result()

    await pm.create("a")
    start(handler)
    assert await eventually(lambda: log_of(pm, "a")) == ["Starting."]
    gate.open()
    await in_state(pm, "a", "review")
    assert sorted(await log_of(pm, "a")) == ["Starting.", "[token]", "last"]


async def test_a_flood_is_cut_and_every_line_is_accounted_for(server, pm, start):
    flood = [sys.executable, "-c", "print('\\n'.join(map(str, range(300_000))))"]
    await pm.create("a")
    start(lambda job: run_command(job, flood, echo=False).result())
    await in_state(pm, "a", "review")
    attempt = (await pm.status("a")).liveness.attempt_id
    (last,) = await pm.list(f"/v1/attempts/{attempt}/logs", tail=1)
    assert (last.number, last.text) == (300_000, "299999")


async def test_a_commands_output_can_be_kept_back(pm, start, monkeypatch):
    monkeypatch.setenv("REQUAL_SEND_LOGS", "false")
    await pm.create("a")
    start(lambda job: run_command(job, ["echo", "private"], echo=False).result())
    await in_state(pm, "a", "review")
    assert await log_of(pm, "a") == []


async def test_an_adapters_steps_are_kept_back_too_and_still_count_as_progress(
    server, pm, start, monkeypatch
):
    def handler(job):
        inherited = run_command(job, ["sh", "-c", "printf $REQUAL_SEND_LOGS"], echo=False).tail
        Activity(job.with_options()).record(["result: private"])  # with a plain handle, as in a command
        with Client(server.url, pm.token) as client:
            return inherited, client.tasks.liveness("a").progress

    monkeypatch.setenv("REQUAL_SEND_LOGS", "off")
    await pm.create("a")
    start(handler)
    await in_state(pm, "a", "review")
    assert (await report_of(pm, "a")).output == ["false", {"step": 1, "last": ""}]
    assert await log_of(pm, "a") == []


def test_what_is_held_unsent_is_bounded_and_a_cut_leaves_no_part_of_a_token():
    buffer = LogBuffer("att_1", lambda _: None)
    writer, token = LineWriter(buffer), new_token()
    for _ in range(100):
        writer.write((b"x" * 1023 + b"\n") * 64)
    item, size = buffer.take()
    assert (size, len(item.lines) + item.cut) == (limits.LOG_WRITE_BYTES, 6_400)

    writer.write(b" " * 15_940 + token.encode())
    writer.write(b"y" * 1_000_000)
    writer.close()
    assert [line.strip() for line in buffer.take()[0].lines] == ["[1000007 bytes cut]"]
