"""What each design gains: the workload that it serves, with it and without it, in turns."""

import statistics
import sys
from typing import NamedTuple

from benchmarks.bench.comparison import drive_and_count
from benchmarks.bench.stage import Stage

# Most gains are smaller than the gap between two rounds.
_ROUNDS_FACTOR = 2


class Trial(NamedTuple):
    design: str
    run: str
    neither_has: tuple[str, ...] = ()


TRIALS = (
    Trial("handover", "requal.start"),
    Trial("handover", "requal.hop"),
    Trial("wake_one", "requal.parked", neither_has=("handover",)),  # which would wake nobody
    Trial("no_look", "requal.hop"),
    Trial("gathering", "requal.review"),
    Trial("direct", "rest.single"),
    Trial("gc", "requal.batch"),
    Trial("turns", "rest.single"),
    Trial("aiohttp", "requal.hop"),
    Trial("msgspec", "requal.batch"),
)


def measure(stage: Stage, rounds: int) -> dict[str, float]:
    figures = {}
    for trial in TRIALS:
        print(f"{trial.run}, with and without {trial.design}", file=sys.stderr)
        found = _compare(stage, trial, _ROUNDS_FACTOR * rounds)
        figures |= {f"{trial.design}.{trial.run}.{name}": figure for name, figure in found.items()}
    return figures


def _compare(stage: Stage, trial: Trial, rounds: int) -> dict[str, float]:
    """The medians, and in how many rounds the figure was the higher with the design."""
    taken: dict[str, list[dict[str, float]]] = {"with": [], "without": []}
    with (
        stage.fresh_server(without=trial.neither_has) as whole,
        stage.fresh_server(without=(*trial.neither_has, trial.design)) as lacking,
    ):
        sides = list(zip(taken.values(), (whole, lacking), strict=True))
        for number in range(rounds):
            for results, server in sides[::-1] if number % 2 else sides:
                figure, each = drive_and_count(stage, server, *trial.run.split("."))
                results.append({"figure": figure, "round_trips": each["round_trips"]})
    medians = {
        f"{name}_{side}": statistics.median(result[name] for result in results)
        for name in ("figure", "round_trips")
        for side, results in taken.items()
    }
    pairs = zip(*taken.values(), strict=True)
    return medians | {"rounds_higher": sum(ours["figure"] > other["figure"] for ours, other in pairs)}
