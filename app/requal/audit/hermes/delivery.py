"""Whether a finished run reached anyone and, if not, whether that was meant."""

from enum import Enum

from requal.audit.hermes.database import Run
from requal.audit.hermes.jobs import Job, Outputs


class Delivery(Enum):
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
    "delivered": Delivery.DELIVERED,
    "failed": Delivery.FAILED,
    "not_configured": Delivery.NO_TARGET,
    "queued": Delivery.QUEUED,
    "suppressed_acked": Delivery.ACKNOWLEDGED,
}
KNOWN_OUTCOMES = {*_EXPLICIT, "suppressed", ""}


def delivery_of(run: Run, job: Job, outputs: Outputs, *, latest: bool) -> Delivery:
    if delivery := _EXPLICIT.get(run.delivery_outcome):
        return delivery
    if latest and job.last_delivery_error:
        return Delivery.FAILED
    if job.deliver == "local":
        return Delivery.LOCAL
    output = outputs.of(run)
    if output and output.silent:
        return Delivery.SILENT
    if run.delivery_outcome != "suppressed":
        return Delivery.UNRECORDED
    # "Suppressed" is Hermes's fall-through. A failure always has something to say.
    return Delivery.WITHHELD if job.deliver and (output or run.status == "failed") else Delivery.SUPPRESSED
