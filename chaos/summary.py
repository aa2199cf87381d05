"""The figures of some runs, as Markdown. The counts of work show that there was something to judge."""

from collections import Counter
from collections.abc import Iterable, Mapping

from chaos.checker import INVARIANTS
from chaos.checker.acknowledged import promised
from chaos.checker.case import Case
from chaos.checker.convergence import fates
from chaos.run import Outcome

_FATES = {
    "done": "Done",
    "stopped": "Stopped",
    "incident": "Has an open incident",
    "behind": "Waits for a task that has one",
    "stuck": "None of these",
}


class Summary:
    def __init__(self) -> None:
        self.violations = Counter[str]()
        self._seeds: list[int] = []
        self._faults, self._work, self._fates = Counter[str](), Counter[str](), Counter[str]()
        self._settle_seconds = 0.0

    def add(self, seed: int, outcome: Outcome) -> None:
        self._seeds.append(seed)
        self._faults.update(outcome.faults)
        self._work.update(_work(outcome.case))
        self.violations.update(violation.invariant for violation in outcome.violations)
        if outcome.case.evidence.is_final:
            self._fates.update(fates(outcome.case.ledger).values())
            self._settle_seconds = max(self._settle_seconds, outcome.settle_seconds)

    def render(self, seconds: float) -> str:
        seeds = f"Seed{'s' * (len(self._seeds) > 1)} {', '.join(map(str, self._seeds))}"
        promises = ((rule.promise, self.violations[name]) for name, rule in INVARIANTS.items())
        parts = [
            f"{seeds}: {self._faults.total():,} faults in {seconds:.0f} s, "
            f"and {self.violations.total():,} violations.",
            _table("Fault", "Times", self._faults.most_common()),
            _table("What was checked", "Count", self._work.items()),
            _table("Invariant", "Violations", promises),
        ]
        if self._fates:
            heading = f"Task, at most {self._settle_seconds:.0f} s after the last fault"
            parts.append(
                _table(heading, "Count", ((text, self._fates[fate]) for fate, text in _FATES.items()))
            )
        return "\n\n".join(parts)


def _work(case: Case) -> Mapping[str, int]:
    events = case.ledger.of_kind
    refused = Counter(call.answer.get("code") for call in case.calls if not call.ok)
    doubted = [*events("operation.result"), *events("operation.orphaned")]
    return {
        "Acknowledged writes": sum(call.ok and promised(call) is not None for call in case.calls),
        "Ledger events": sum(line["type"] == "event" for line in case.evidence.export),
        "Attempts": len(events("task.released")),
        "Attempts that lost their lease": sum(event.says(ending="lost") for event in events("attempt.ended")),
        "Calls refused for an ended attempt": refused["lease_lost"],
        "Bindings": sum(len(event.data["bindings"]) for event in events("task.released")),
        "Releases that went stale": len(events("task.stale")),
        "Effects at the target": sum(arrival.applied for arrival in case.evidence.arrivals),
        "Operations that became unknown": len(
            {event.data["operation_id"] for event in doubted if event.says(operation_state="unknown")}
        ),
        "Reviews": len(events("task.accepted")) + len(events("task.rejected")),
        "Recoveries under a grant": len(events("task.recovered")),
        "Recoveries refused for a spent or revoked grant": refused["grant_not_effective"],
        "Stops": len(events("task.stopping")),
        "Calls refused for a stop": refused["task_stopping"],
    }


def _table(label: str, figure: str, rows: Iterable[tuple[str, int]]) -> str:
    return "\n".join([f"| {label} | {figure} |", "|---|--:|", *(f"| {name} | {n:,} |" for name, n in rows)])
