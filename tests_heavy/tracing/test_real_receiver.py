"""`requal serve` sends a trace to otel-tui: the OpenTelemetry Collector, with a screen as its only output."""

import re
import subprocess

import httpx
import psutil
import pytest

from tests.harness.actors import Actor
from tests.harness.ports import free_port
from tests.harness.server import SECRET_KEY, eventually
from tests.server.support import Server
from tests.services.gateway.support import SECRET, Agent, Target
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, conda_environment

PRIVATE = "ana.private"
PARENTS = {
    "task default": None,
    "attempt default": "task default",
    "operation.proposed": "attempt default",
    "send payments": "attempt default",
    "task.reported": "attempt default",
}

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


class Receiver:
    """Runs in tmux, which presses its keys and reads its screen."""

    def __init__(self, folder):
        self._programs = conda_environment("otel-tui", ["otel-tui=0.7.1", "tmux=3.6a"]) / "bin"
        self._folder, self.port = folder, free_port()

    def tmux(self, *words):
        command = [self._programs / "tmux", "-u", "-f", "/dev/null", "-S", "socket", *words]
        return subprocess.check_output(command, cwd=self._folder, env={"LANG": "C.UTF-8"}, encoding="utf-8")

    def start(self):
        options = "--host=127.0.0.1", f"--http={self.port}", "--grpc=0", "--disable-internal-metrics"
        window = "new-session", "-dP", "-F#{pane_pid}", "-x400", "-y80"
        return psutil.Process(int(self.tmux(*window, self._programs / "otel-tui", *options)))

    async def screen(self, showing):
        """The screen, once it shows this pattern and has stopped changing."""
        screens = [""]

        def look():
            screens[:] = screens[-1], self.tmux("capture-pane", "-p")
            return screens[0] == screens[1] and re.search(showing, screens[1])

        try:
            await eventually(look)
        except TimeoutError:
            pytest.fail(f"The screen never showed {showing}:\n{screens[-1]}")
        return screens[-1]

    async def spans(self, count):
        """Opens the first trace, and returns the fields of each span by its name."""
        await self.screen(r"requal .* task default")
        spans = {}
        for key in ["Enter"] + ["Down"] * (count - 1):
            self.tmux("send-keys", key)
            another = "".join(f"(?!{re.escape(name)})" for name in spans)
            screen = await self.screen(rf"(?s)Trace Timeline.*──name: {another}")
            fields = dict(re.findall(r"──([\w. ]+): (.*?) *[│║]$", screen, re.MULTILINE))
            spans[fields["name"]] = fields
        return spans


@pytest.fixture
async def receiver(tmp_path):
    receiver = Receiver(tmp_path)
    process = receiver.start()
    try:
        await eventually(lambda: receiver.port in [each.laddr.port for each in process.net_connections()])
        yield receiver
        sockets = process.net_connections()
        assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}
    finally:
        process.kill()  # and tmux ends with its only window


async def refund_through_the_gateway(admin):
    async with Target().listening() as target:
        await admin.put("/v1/secrets/KEY", value=SECRET)
        connection = {"kind": "http", "url": target.url, "headers": {"Authorization": "Bearer ${KEY}"}}
        await admin.put("/v1/targets/payments", connection=connection)
        await admin.post("/v1/policies", decision="allow")
        await admin.create("refund", title=PRIVATE, input=PRIVATE)
        assignment = await admin.claim("refund")
        await Agent(admin, assignment).call(path=f"/customers/{PRIVATE}", json={"email": PRIVATE}, wait=60)
    (sent,) = target.effects
    assert (sent.address, sent.headers["authorization"]) == (f"/customers/{PRIVATE}", f"Bearer {SECRET}")
    await admin.report(assignment, summary=PRIVATE, output=PRIVATE)
    return assignment


async def test_a_collector_shows_one_trace_from_creation_to_send_and_nothing_private(receiver, tmp_path, dsn):
    settings = {
        "REQUAL_DATABASE_URL": dsn,
        "REQUAL_SECRET_KEY": SECRET_KEY,
        "REQUAL_TRACING": "true",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{receiver.port}",
        # All in one export, since an open trace does not show spans that come later.
        "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": str(len(PARENTS)),
        "OTEL_BSP_SCHEDULE_DELAY": "600000",
        "no_proxy": "127.0.0.1",
    }
    with Server(tmp_path / "data", **settings) as server:
        async with httpx.AsyncClient(base_url=server.ready().url, trust_env=False, timeout=90) as http:
            assignment = await refund_through_the_gateway(Actor(http, server.token()))
        spans = await receiver.spans(len(PARENTS))

    names = {span["span id"]: name for name, span in spans.items()}
    assert {name: names.get(span["parent span id"]) for name, span in spans.items()} == PARENTS
    assert names[assignment.traceparent.split("-")[2]] == "attempt default"
    send = spans["send payments"]
    assert (send["service.name"], send["requal.outcome"]) == ("requal", "succeeded")
    assert [text for text in (PRIVATE, SECRET, assignment.token) if text in str(spans)] == []
