"""How symptoms group into incidents."""

import re
from dataclasses import dataclass
from datetime import timedelta

from requal.contract.documents import digest
from requal.contract.states import IncidentKind, Severity

SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")

# After this long, trouble that strikes one more task is a new event, though its incident is still open.
QUIET = timedelta(hours=1)

# Ids, counts, addresses and times differ between runs of one and the same failure.
_VARYING = re.compile(r"(?:0x)?[0-9a-f]{8,}(?:-[0-9a-f]{4,})*|\d+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Symptom:
    kind: IncidentKind
    severity: Severity
    cause: str
    """Symptoms of one kind with one cause are one incident."""
    title: str
    task_id: str | None = None
    attempt_id: str | None = None
    operation_id: str | None = None
    about: str | None = None
    """The schedule, channel, grant or delegating task that is its cause."""

    @property
    def signature(self) -> str:
        return f"{self.kind}:{digest(self.cause)[-16:]}"


def gist(message: str) -> str:
    """The last line that says anything, which is where a traceback or a shell names the cause."""
    lines = message.strip().splitlines()
    return lines[-1].strip()[:200] if lines else ""


def failure_cause(scope: str, kind: str, exit_code: int | None, message: str) -> str:
    return f"{scope} {kind} {exit_code} {_VARYING.sub('#', gist(message))}"
