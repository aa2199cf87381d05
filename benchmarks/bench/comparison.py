"""Runs each system's driver, interleaved, and turns the medians into ratios."""

import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from typing import NamedTuple

from benchmarks.bench.stage import ROOT, Server, Stage, module, plain_environment
from tests_heavy.environments import environment

_UVLOOP, _ASYNCPG = "uvloop==0.24.0", "asyncpg==0.32.0"
PINS = {
    "pgqueuer": ["pgqueuer==1.6.0", _ASYNCPG, _UVLOOP],
    "procrastinate": ["procrastinate==3.10.0", "psycopg[binary,pool]==3.3.11", _UVLOOP],
    "dbos": ["dbos==3.9.0", _UVLOOP],
    "rest": ["aiohttp==3.14.5", _ASYNCPG, _UVLOOP],
}
COUNTS = {"single": 1_000, "review": 1_000, "batch": 5_000, "start": 40, "parked": 40, "hop": 150}
_TASKS = "SELECT count(*) FROM tasks"

Figures = dict[str, list[float]]
Steps = dict[str, dict[str, float]]


class Target(NamedTuple):
    ours: str
    theirs: str
    bound: float | None
    higher_is_better: bool = True

    def verdict(self, ratio: float) -> str:
        if self.bound is None:
            return "no target"
        is_met = ratio >= self.bound if self.higher_is_better else ratio <= self.bound
        return (
            f"at {'least' if self.higher_is_better else 'most'} {self.bound}: {'met' if is_met else 'MISSED'}"
        )


# A run is named by its system and its workload.
TARGETS = {
    "sdk": Target("requal.single", "pgqueuer.single", 1.0),
    "rest": Target("rest.single", "procrastinate.single", 1.25),
    "batch": Target("requal.batch", "pgqueuer.batch", 0.5),
    "start": Target("requal.start", "pgqueuer.start", 1.5, higher_is_better=False),
    "hop": Target("requal.hop", "pgqueuer.hop", 2.0, higher_is_better=False),
    "history": Target("history.single", "empty.single", 0.9),
    "review": Target("requal.review", "requal.single", 0.6),
    "parked": Target("requal.parked", "requal.start", 1.2, higher_is_better=False),
    "replicas": Target("two.single", "rest.single", None),
}
FOR_THE_RECORD = (
    *(f"procrastinate.{workload}" for workload in ("batch", "start", "hop")),
    *(f"dbos.{workload}" for workload in ("single", "start", "hop")),
)


def interleaved(stage: Stage, runs: Iterable[str], rounds: int, *, quick: bool) -> tuple[Figures, Steps]:
    """Starting a server takes longer than most runs, so a quick round has one for all of ours."""
    runs = list(dict.fromkeys(runs))
    figures, steps = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for number in range(rounds):
        with stage.fresh_server() if quick else nullcontext() as shared:
            for run in runs[::-1] if number % 2 else runs:  # so that none always follows the same one
                figure, each = _run(stage, shared, *run.split("."))
                figures[run].append(figure)
                for name, count in each.items():
                    steps[run][name].append(count)
                print(f"round {number + 1}: {run} {figure:.1f}", file=sys.stderr)
    medians = {
        run: {name: round(statistics.median(n), 2) for name, n in own.items()} for run, own in steps.items()
    }
    return figures, medians


def ratios(figures: dict[str, list[float]]) -> dict[str, float]:
    medians = {run: statistics.median(values) for run, values in figures.items()}
    return {
        key: round(medians[target.ours] / medians[target.theirs], 3)
        for key, target in TARGETS.items()
        if {target.ours, target.theirs} <= medians.keys()
    }


def drive(system: str, workload: str, dsn: str, server: Server | None = None) -> float:
    python = environment(f"bench-{system}", PINS[system]) / "bin/python" if system in PINS else sys.executable
    without = server.without if server and system == "requal" else ()
    command = [
        python,
        *module(f"benchmarks.drivers.for_{system}", without),
        workload,
        str(COUNTS[workload]),
        dsn,
    ]
    variables = plain_environment() | (server.environment() if server else {})
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, timeout=300)
    if done.returncode:
        raise SystemExit(f"{system} failed at {workload}:\n{done.stderr[-3000:]}")
    return round(float(done.stdout.split()[-1]), 2)


def drive_and_count(
    stage: Stage, server: Server, system: str, workload: str
) -> tuple[float, dict[str, float]]:
    """The figure, and the round trips and row writes for each task."""
    tasks, before = stage.sql(server.dsn, _TASKS), server.steps()
    figure = drive(system, workload, server.dsn, server)
    tasks = stage.sql(server.dsn, _TASKS) - tasks
    return figure, {name: (count - before[name]) / tasks for name, count in server.steps().items()}


def _run(stage: Stage, shared: Server | None, system: str, workload: str) -> tuple[float, dict[str, float]]:
    """Only one replica of ours has steps to count."""
    if system == "two":
        with stage.fresh_server(processes=2) as server:
            return drive("rest", workload, server.dsn, server), {}
    if system not in ("requal", "rest"):
        with stage.database() as dsn:
            return drive(system, workload, dsn), {}
    with nullcontext(shared) if shared else stage.fresh_server() as server:
        return drive_and_count(stage, server, system, workload)
