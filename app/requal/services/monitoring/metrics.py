"""Prometheus metrics: this replica's requests and process, and one workspace as the database has it."""

from collections.abc import Iterable
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from requal.contract.health import Health
from requal.services.monitoring.health import HealthService
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.database import steps
from requal.store.queries import metrics as store

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 60)


class _Gauge(NamedTuple):
    name: str
    labels: tuple[str, ...]
    query: str
    meaning: str


_GAUGES = (
    _Gauge("tasks", ("queue", "state"), store.TASKS, "Tasks that are not done."),
    _Gauge("oldest_ready_task_seconds", ("queue",), store.OLDEST_READY, "The longest wait for a worker."),
    _Gauge("attempts", ("liveness",), store.ATTEMPTS, "Attempts that have not been ended."),
    _Gauge("incidents", ("kind", "severity", "state"), store.INCIDENTS, "Incidents that are still open."),
    _Gauge(
        "undelivered_results", (), store.UNDELIVERED_RESULTS, "Tasks whose delivery failed or is unknown."
    ),
    _Gauge("deliveries", ("kind", "state"), store.DELIVERIES, "Deliveries that have not arrived."),
    _Gauge(
        "oldest_pending_delivery_seconds", (), store.OLDEST_DELIVERY, "The oldest pending delivery's age."
    ),
    _Gauge("channel_broken", ("channel",), store.BROKEN_CHANNELS, "1 if its latest try failed."),
    _Gauge("push_worker_broken", ("worker",), store.BROKEN_PUSH_WORKERS, "1 if its latest wake failed."),
    _Gauge("schedule_missed", ("schedule",), store.MISSED_SCHEDULES, "1 if its latest slot was missed."),
)


class _Collected:
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


class Metrics:
    def __init__(self, core: Core, health: HealthService) -> None:
        self._core = core
        self._health = health
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._requests = Histogram(
            "requal_request_seconds",
            "Requests to this replica, long polls included.",
            ("method", "route", "status"),
            buckets=_SECONDS,
            registry=self._registry,
        )
        self._series: dict[tuple[str, str, int], Histogram] = {}

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        # Looking the labels up in the library takes longer than the observation itself.
        if (series := self._series.get((method, route, status))) is None:
            series = self._series[method, route, status] = self._requests.labels(method, route, status)
        series.observe(seconds)

    async def scrape(self, caller: Caller) -> bytes:
        caller.require_reader()
        found = [*await self._core.read(caller, _of_workspace), *_of_health(await self._health.full())]
        return generate_latest(_Collected([*found, *_of_steps(), *self._registry.collect()]))


async def _of_workspace(work: Work, caller: Caller) -> list[Metric]:
    families: list[Metric] = []
    for name, labels, query, meaning in _GAUGES:
        family = GaugeMetricFamily(f"requal_{name}", meaning, labels=("workspace", *labels))
        for *values, number in await store.samples(work.db, query):
            family.add_metric((work.workspace, *values), float(number))
        families.append(family)
    return families


def _of_steps() -> Iterable[Metric]:
    for name, counts, meaning in (
        ("round_trips", steps.round_trips, "Statements that this replica has sent to Postgres."),
        ("row_writes", steps.row_writes, "Rows that this replica's use cases have inserted or replaced."),
    ):
        family = CounterMetricFamily(f"requal_database_{name}", meaning, labels=["cause"])
        for cause, count in counts.items():
            family.add_metric([cause], count)
        yield family


def _of_health(health: Health) -> Iterable[Metric]:
    passing = GaugeMetricFamily(
        "requal_health_passing", "1 for each part of /health that passes.", labels=["check"]
    )
    for name, check in health.checks.items():
        passing.add_metric([name], check.status == "pass")
    yield passing
    if (watchdog := health.checks.get("watchdog")) and watchdog.age_seconds is not None:
        yield GaugeMetricFamily(
            "requal_watchdog_age_seconds", "Since any replica swept.", watchdog.age_seconds
        )
