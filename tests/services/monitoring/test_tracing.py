"""Traces as they arrive over OTLP/HTTP, decoded by the protocol's own definitions."""

import asyncio
import sys
from typing import NamedTuple

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.trace import get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.requests import Request
from starlette.responses import Response

from requal import Worker
from requal.server.errors import SetupError
from requal.worker import run_command
from tests.harness.invariants import check_invariants
from tests.harness.server import eventually, listening, serving
from tests.services.gateway.support import SECRET, Agent, Target, lose_reply
from tests.services.runtime.support import counted

PRIVATE = "ana.private"


class Span(NamedTuple):
    name: str
    trace: str
    id: str
    parent: str
    seconds: float
    failed: bool
    attributes: dict


class Receiver:
    def __init__(self):
        self.bodies, self.spans, self.services = [], [], set()
        self.answering = asyncio.Event()
        self.answering.set()

    async def __call__(self, scope, receive, send):
        assert (scope["method"], scope["path"]) == ("POST", "/v1/traces")
        self.bodies.append(body := await Request(scope, receive).body())
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.services.add(_values(batch.resource)["service.name"])
            self.spans += [_read(span) for scoped in batch.scope_spans for span in scoped.spans]
        await self.answering.wait()
        await Response(media_type="application/x-protobuf")(scope, receive, send)

    async def named(self, name, count=1):
        await eventually(lambda: sum(span.name == name for span in self.spans) >= count)
        return [span for span in self.spans if span.name == name]

    def tree(self, parent="", depth=0):
        for span in (span for span in self.spans if span.parent == parent):
            yield "  " * depth + span.name + " (failed)" * span.failed
            yield from self.tree(span.id, depth + 1)


def _values(holder):
    return {each.key: each.value.string_value or each.value.int_value for each in holder.attributes}


def _read(span):
    ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
    seconds = (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9
    return Span(span.name, *ids, seconds, span.status.code == span.status.STATUS_CODE_ERROR, _values(span))


@pytest.fixture
async def receiver(monkeypatch):
    async with listening(receiver := Receiver()) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield receiver


@pytest.fixture
async def server(dsn, receiver):
    async with serving(dsn, tracing=True) as server:
        yield server
        await check_invariants(server)


async def test_one_trace_runs_from_creation_through_a_child_to_its_sends(server, receiver, admin, pm, worker):
    worker = worker.on(await server.another(tracing=True))
    async with Target().listening() as target:
        await admin.put("/v1/secrets/KEY", value=SECRET)
        connection = {"kind": "http", "url": target.url, "headers": {"Authorization": "Bearer ${KEY}"}}
        await admin.put("/v1/targets/payments", connection=connection)
        await admin.post("/v1/policies", decision="allow")
        terms = {"max_attempts": 2, "backoff_seconds": 0, "delegation": {"max_tasks": 1, "max_depth": 1}}
        await pm.create("lead", title=PRIVATE, input=PRIVATE, **terms)
        await worker.run("lead", "failed", error=PRIVATE)
        lead = await worker.claim("lead", node=PRIVATE)
        await worker.act(lead, "tasks", tasks=[{"id": "refund", "title": PRIVATE}])
        agent = Agent(worker, child := await worker.claim("refund"))
        await agent.call(path=f"/customers/{PRIVATE}", json={"email": PRIVATE})
        target.script.append(lose_reply)
        await agent.refund(PRIVATE)
    await server.advance(30)
    await worker.report(child, summary=PRIVATE, output=PRIVATE)
    await worker.report(lead)

    _, of_child, of_lead = await receiver.named("attempt default", 3)
    assert list(receiver.tree()) == [
        "task default",
        "  attempt default (failed)",
        "    task.reported",
        "    task.retried",
        "  attempt default",
        "    task default",
        "      attempt default",
        "        operation.proposed",
        "        send payments",
        "        operation.proposed",
        "        send payments (failed)",
        "        task.reported",
        "    task.reported",
    ]
    assert len({span.id for span in receiver.spans}) == len(receiver.spans) == 13
    assert ({span.trace for span in receiver.spans}, receiver.services) == ({of_lead.trace}, {"requal"})
    assert [lead.traceparent, child.traceparent] == [f"00-{s.trace}-{s.id}-01" for s in (of_lead, of_child)]
    assert of_child.seconds > 30 and of_child.attributes["requal.task_id"] == "refund"
    sends = await receiver.named("send payments")
    assert [(s.attributes["requal.outcome"], s.seconds > 0) for s in sends] == [
        ("succeeded", True),
        ("unknown", True),
    ]
    sent = b"".join(receiver.bodies)
    assert [text for text in (PRIVATE, SECRET, child.token, target.url) if text.encode() in sent] == []


async def test_a_lost_attempt_has_its_span_and_a_refusal_has_none(server, receiver, pm, worker):
    await pm.create("dev")
    assert (await pm.send("POST", "/v1/tasks", json={"id": "dev", "title": "Again"})).is_error
    await worker.claim("dev")
    await server.lapse()
    await receiver.named("attempt default")
    assert list(receiver.tree()) == ["task default", "  attempt default (failed)", "    attempt.ended"]


async def test_the_traceparent_reaches_a_handler_and_its_command(server, receiver, pm, worker, monkeypatch):
    monkeypatch.setenv("TRACESTATE", "of=another")
    seen = []

    def handler(job):
        seen.append(job.traceparent)
        seen.append(run_command(job, ["sh", "-c", "printf $TRACEPARENT$TRACESTATE"], echo=False).tail)
        running.stop()

    await pm.create("dev")
    running = Worker(handler, url=server.url, token=worker.token)
    await asyncio.to_thread(running.run)
    (attempt,) = await receiver.named("attempt default")
    parent = get_current_span(
        TraceContextTextMapPropagator().extract({"traceparent": seen[0]})
    ).get_span_context()
    assert (f"{parent.trace_id:032x}", f"{parent.span_id:016x}") == (attempt.trace, attempt.id)
    assert seen[1] == seen[0]


async def test_a_task_is_sampled_whole_or_not_at_all(server, receiver, pm, worker, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
    sampling = await server.another(tracing=True)
    await pm.on(sampling).post("/v1/tasks/batch", tasks=[{"title": "t"}] * 40)
    traced = {each.task.id for each in await worker.pull(max_tasks=40) if each.traceparent}
    assert 0 < len(traced) < 40
    assert {
        span.attributes["requal.task_id"] for span in await receiver.named("task default", len(traced))
    } == traced


async def test_a_receiver_that_hangs_holds_up_no_work(receiver, pm, worker):
    receiver.answering.clear()
    await pm.create("dev")
    await receiver.named("task default")
    await worker.run("dev")
    assert len(receiver.bodies) == 1
    receiver.answering.set()
    await receiver.named("attempt default")


async def test_a_replica_sends_its_last_spans_as_it_stops_but_waits_for_no_answer(
    server, receiver, pm, monkeypatch
):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
    receiver.answering.clear()
    async with serving(server.dsn, server.admin.token, tracing=True) as leaving:
        await pm.on(leaving).create("dev")
    assert [span.attributes["requal.task_id"] for span in await receiver.named("task default")] == ["dev"]
    receiver.answering.set()


async def test_it_is_off_by_default_whatever_the_otel_variables_say(server, receiver, pm, worker):
    plain = await server.another()
    await pm.on(plain).create("dev")
    assignment = await worker.on(plain).claim("dev")
    await worker.report(assignment)
    await pm.create("traced")
    await receiver.named("task default")
    assert assignment.traceparent is None
    assert [span.attributes["requal.task_id"] for span in receiver.spans] == ["traced"]


async def test_it_makes_no_query(server, pm, worker):
    async def cost(replica, task):
        with counted() as spent:
            await pm.on(replica).create(task)
            await worker.on(replica).run(task)
        return spent

    plain = await server.another()
    assert await cost(server, "traced") == await cost(plain, "plain") != {"trips": 0, "rows": 0}


async def test_with_no_sdk_the_start_says_what_to_install(dsn, monkeypatch):
    monkeypatch.setitem(sys.modules, "requal.outbound.otlp", None)
    with pytest.raises(SetupError, match=r"requal\[tracing\]"):
        async with serving(dsn, tracing=True):
            pass
