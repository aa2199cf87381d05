"""Holds a real ledger against the model. Spin is the judge, by the same service.pml that is searched."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from model import spin
from model.steps import Json, Step, histories_of

_MOST = 223  # attempts or sends, since replay.pml reads a byte for each


class Replay(NamedTuple):
    strays: list[str]
    """For each history that the model cannot follow, where and why."""
    moves: Counter[str]
    histories: int


def replay(export: list[Json]) -> Replay:
    """`export` is the lines of /v1/export. Histories that are alike go through Spin once."""
    alike: defaultdict[tuple[Step, ...], list[list[Json]]] = defaultdict(list)
    for history in histories_of(export):
        alike[tuple(step for step, _ in history)].append([event for _, event in history])
    distinct = list(alike.items())
    found = []
    for number, at, why in _judge(list(alike)):
        steps, sources = distinct[number]
        for event in (events[at] for events in sources):
            found.append(
                f"{event['kind']} ({event['subject']}, event {event['seq']}) is {steps[at].move}, and {why}"
            )
    moves = Counter(step.move for steps, sources in distinct for step in steps * len(sources))
    del moves["TARGET"]
    return Replay(found, moves, sum(map(len, alike.values())))


def _judge(histories: list[tuple[Step, ...]]) -> Iterator[tuple[int, int, str]]:
    steps = [step for history in histories for step in (Step("NEXT_HISTORY"), *history)]
    steps.append(Step("NO_MORE"))
    numbers = spin.numbers("replay.pml")
    given = bytes(32 + (numbers[each] if isinstance(each, str) else each) for step in steps for each in step)
    with TemporaryDirectory() as directory:
        said = spin.spin("replay.pml", "-T", attempts=_MOST, sends=_MOST, cwd=Path(directory), given=given)
    if f"replayed {len(histories)}\n" not in said or "Error" in said:
        raise RuntimeError(f"Spin did not replay every history:\n{said[-2000:]}")
    for line in said.splitlines():
        if line.startswith("stray "):
            _, history, step, why = line.split(" ", 3)
            yield int(history) - 1, int(step) - 1, why
