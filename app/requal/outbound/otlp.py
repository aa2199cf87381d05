"""Hands spans to the OpenTelemetry SDK, which reads the `OTEL_*` variables and sends from its own thread."""

import asyncio
import secrets
import threading
from datetime import datetime

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    set_span_in_context,
)

from requal import __version__
from requal.rules.traces import Span

_FLUSH_SECONDS = 1


class _GivenIds(IdGenerator):
    """The SDK's one way to choose a span's ids."""

    span: Span

    def generate_trace_id(self) -> int:
        return int(self.span.trace_id, 16)

    def generate_span_id(self) -> int:
        return int(self.span.id, 16)


class SpanExporter:
    def __init__(self) -> None:
        self._ids = _GivenIds()
        ours = Resource.create({"service.name": "requal", "service.version": __version__})
        # Never the global provider, or FastAPI and MCP would add spans of their own, with paths and errors.
        self._provider = TracerProvider(
            resource=ours.merge(OTELResourceDetector().detect()),
            id_generator=self._ids,
            shutdown_on_exit=False,
        )
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("requal", __version__)

    def new_trace_id(self) -> str | None:
        trace_id = secrets.token_hex(16)
        sampling = self._provider.sampler.should_sample(Context(), int(trace_id, 16), "task")
        return trace_id if sampling.decision is Decision.RECORD_AND_SAMPLE else None

    def export(self, span: Span) -> None:
        """Never waits. Past the SDK's queue, spans are dropped."""
        self._ids.span = span
        kind, started_at = SpanKind[span.kind.upper()], _nanoseconds(span.started_at)
        made = self._tracer.start_span(span.name, _parent(span), kind, span.attributes, start_time=started_at)
        if span.failed:
            made.set_status(StatusCode.ERROR)
        made.end(_nanoseconds(span.ended_at))

    async def close(self) -> None:
        """A receiver that is down must not hold up the shutdown."""
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        await asyncio.to_thread(flushing.join, _FLUSH_SECONDS)


def _parent(span: Span) -> Context:
    if span.parent_id is None:
        return Context()
    parent = SpanContext(
        int(span.trace_id, 16), int(span.parent_id, 16), False, TraceFlags(TraceFlags.SAMPLED)
    )
    return set_span_in_context(NonRecordingSpan(parent), Context())


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
