"""The last word on a run: the checker's, and that of the Spin model on the ledger's histories."""

from typing import NamedTuple

from chaos.checker import INVARIANTS, Violation, check, exercise
from chaos.checker.case import Case
from chaos.checker.evidence import Evidence
from model.histories import replay

PROMISES = {name: invariant.promise for name, invariant in INVARIANTS.items()} | {
    "model": "The model can make every move"
}


class Verdict(NamedTuple):
    violations: list[Violation]
    exercised: dict[str, dict[str, int]]
    """By promise, how often the run put it to the test."""


def judge(evidence: Evidence) -> Verdict:
    case, replayed = Case(evidence), replay(evidence.export)
    return Verdict(
        [*check(case), *(Violation("model", stray) for stray in replayed.strays)],
        exercise.counts(case) | {"model": {"histories": replayed.histories, "moves": replayed.moves.total()}},
    )
