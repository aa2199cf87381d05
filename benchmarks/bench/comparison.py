"""Runs each system's driver, interleaved, and turns the medians into ratios."""

import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from typing import NamedTuple

from benchmarks.bench.stage import ROOT, Server, Stage, plain_environment
from tests_heavy.environments import environment

_UVLOOP, _ASYNCPG = "uvloop==0.24.0", "asyncpg==0.32.0"
PINS = {
    "pgqueuer": ["pgqueuer==1.6.0", _ASYNCPG, _UVLOOP],
    "procrastinate": ["procrastinate==3.10.0", "psycopg[binary,pool]==3.3.11", _UVLOOP],
    "dbos": ["dbos==3.9.0", _UVLOOP],
    "rest": ["aiohttp==3.14.5", _ASYNCPG, _UVLOOP],
}
COUNTS = {"single": 1_000, "review": 1_000, "batch": 5_000, "start": 60, "hop": 150}


class Target(NamedTuple):
    ours: str
    theirs: str
    bound: float
    higher_is_better: bool = True

    def is_met(self, ratio: float) -> bool:
        return ratio >= self.bound if self.higher_is_better else ratio <= self.bound


# A run is named by its system and its workload.
TARGETS = {
    "sdk": Target("requal.single", "pgqueuer.single", 1.0),
    "rest": Target("rest.single", "procrastinate.single", 1.25),
    "batch": Target("requal.batch", "pgqueuer.batch", 0.5),
    "start": Target("requal.start", "pgqueuer.start", 1.5, higher_is_better=False),
    "hop": Target("requal.hop", "pgqueuer.hop", 2.0, higher_is_better=False),
    "history": Target("history.single", "empty.single", 0.85),
}
FOR_THE_RECORD = (
    "requal.review",
    *(f"procrastinate.{workload}" for workload in ("batch", "start", "hop")),
    *(f"dbos.{workload}" for workload in ("single", "start", "hop")),
)


def interleaved(stage: Stage, runs: Iterable[str], rounds: int, *, quick: bool) -> dict[str, list[float]]:
    """Starting a server takes longer than most runs, so a quick round has one for all of ours."""
    runs, figures = list(runs), defaultdict(list)
    for number in range(rounds):
        with stage.fresh_server() if quick else nullcontext() as shared:
            for run in runs[::-1] if number % 2 else runs:  # so that none always follows the same one
                figures[run].append(_run(stage, shared, *run.split(".")))
                print(f"round {number + 1}: {run} {figures[run][-1]:.1f}", file=sys.stderr)
    return figures


def ratios(figures: dict[str, list[float]]) -> dict[str, float]:
    medians = {run: statistics.median(values) for run, values in figures.items()}
    return {
        key: round(medians[target.ours] / medians[target.theirs], 3)
        for key, target in TARGETS.items()
        if {target.ours, target.theirs} <= medians.keys()
    }


def drive(system: str, workload: str, dsn: str, server: Server | None = None) -> float:
    python = environment(f"bench-{system}", PINS[system]) / "bin/python" if system in PINS else sys.executable
    command = [python, "-m", f"benchmarks.drivers.for_{system}", workload, str(COUNTS[workload]), dsn]
    variables = plain_environment() | (server.environment() if server else {})
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, timeout=300)
    if done.returncode:
        raise SystemExit(f"{system} failed at {workload}:\n{done.stderr[-3000:]}")
    return round(float(done.stdout.split()[-1]), 2)


def _run(stage: Stage, shared: Server | None, system: str, workload: str) -> float:
    if system not in ("requal", "rest"):
        with stage.database() as dsn:
            return drive(system, workload, dsn)
    with nullcontext(shared) if shared else stage.fresh_server() as server:
        return drive(system, workload, server.dsn, server)
