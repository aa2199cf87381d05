"""Whether a finished run reached anyone and, if not, whether that was meant."""

from enum import Enum

from requal.audit.hermes.database import Run
from requal.audit.hermes.jobs import Job, Outputs


class Fate(Enum):
    """What became of a run's message: a verdict, and the reason for it."""

    DELIVERED = "delivered", "Hermes recorded the delivery"
    LOCAL = "intended", "the job is set to deliver: local"
    SILENT = "intended", "the run asked for silence"
    ACKNOWLEDGED = "intended", "the failure was already known"
    FAILED = "lost", "the delivery failed"
    NO_TARGET = "lost", "no delivery target was configured"
    WITHHELD = "lost", "suppressed, despite a target and something to say"
    QUEUED = "undetermined", "queued, and never confirmed"
    SUPPRESSED = "undetermined", "suppressed; the records cannot tell intended silence from loss"
    UNRECORDED = "unrecorded", "Hermes recorded no delivery outcome"

    def __init__(self, verdict: str, reason: str) -> None:
        self.verdict = verdict
        self.reason = reason
        self.reached_nobody = verdict not in ("delivered", "unrecorded")


_EXPLICIT = {
    "delivered": Fate.DELIVERED,
    "failed": Fate.FAILED,
    "not_configured": Fate.NO_TARGET,
    "queued": Fate.QUEUED,
    "suppressed_acked": Fate.ACKNOWLEDGED,
}
KNOWN_OUTCOMES = {*_EXPLICIT, "suppressed", ""}


def fate_of(run: Run, job: Job, outputs: Outputs, *, latest: bool) -> Fate:
    if fate := _EXPLICIT.get(run.delivery_outcome):
        return fate
    if latest and job.last_delivery_error:
        return Fate.FAILED
    if job.deliver == "local":
        return Fate.LOCAL
    output = outputs.of(run)
    if output and output.silent:
        return Fate.SILENT
    if run.delivery_outcome != "suppressed":
        return Fate.UNRECORDED
    # "Suppressed" is Hermes's fall-through. A failure always has something to say.
    return Fate.WITHHELD if job.deliver and (output or run.status == "failed") else Fate.SUPPRESSED
