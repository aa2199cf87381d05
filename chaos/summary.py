"""The figures of some runs, as the Markdown of docs/reliability.md."""

from collections import Counter
from dataclasses import dataclass, field

from chaos.run import Outcome
from chaos.verdict import PROMISES


@dataclass
class Summary:
    faults: Counter[str] = field(default_factory=Counter)
    exercised: Counter[tuple[str, str]] = field(default_factory=Counter)
    violations: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, outcome: Outcome) -> "Summary":
        violations, counts = outcome.verdict
        exercised = Counter({(name, what): n for name, each in counts.items() for what, n in each.items()})
        return cls(outcome.faults, exercised, Counter(found.invariant for found in violations))

    def add(self, other: "Summary") -> None:
        for name, counts in vars(self).items():
            counts.update(getattr(other, name))  # unlike `+`, it keeps a count of zero

    def render(self, seconds: float) -> str:
        lines = [
            f"{self.faults.total():,} faults in {seconds:,.0f} s, "
            f"and {self.violations.total():,} violations.",
            "",
            "| Fault | Times |",
            "|---|--:|",
            *(f"| {fault} | {times:,} |" for fault, times in self.faults.most_common()),
            "",
            "| Invariant | Tested by | Violations |",
            "|---|---|--:|",
        ]
        for name, promise in PROMISES.items():
            tests = ", ".join(f"{n:,} {what}" for (of, what), n in self.exercised.items() if of == name)
            lines.append(f"| {promise} | {tests} | {self.violations[name]:,} |")
        return "\n".join(lines)
