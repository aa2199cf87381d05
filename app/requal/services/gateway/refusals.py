"""Why a request has no answer from its target, worded so that a model knows what to do next."""

from requal.contract.errors import Refused, error_for, refusal
from requal.outbound.transports import Sent
from requal.rules.operations import quote
from requal.services.gateway.steps import Write


def of_read(target: str, sent: Sent) -> Refused:
    return refusal("target_failed", f"The read of {target} failed: {_why(sent)}. It is safe to try again.")


def of_write(write: Write) -> Refused:
    return error_for(_explain(write).problem.model_copy(update={"operation_id": write.operation.id}))


def _explain(write: Write) -> Refused:
    operation, code = write.operation, write.refused and write.refused.code
    name = f"Operation {operation.id}"
    if code == "approval_required":
        return refusal(
            code,
            f"{name} awaits approval, and was not sent. Make exactly the same request again later, "
            "or yield until it is decided. A changed request needs another approval.",
        )
    if code == "operation_in_flight":
        return refusal(code, f"{name} is being sent. Make exactly the same request again for its answer.")
    if write.refused and code != "operation_unknown":
        return write.refused
    if operation.state == "unknown":
        why = f" ({error.message})" if (error := operation.sends[-1].error) else ""
        return refusal(
            "operation_unknown",
            f"{name} may have been applied{why}. Do not try to get the same effect in another way. "
            "Make exactly the same request again later, or yield until it is settled.",
        )
    if operation.state == "not_applied" and write.sent:
        return refusal(
            "target_failed", f"{name} was not applied: {_why(write.sent)}. It is safe to try again."
        )
    why = f" ({operation.error.message})" if operation.error else ""
    return refusal(
        "operation_settled",
        f"{name} is recorded as {operation.state}, but Requal does not have the target's answer{why}. "
        f"Do not send it again: read the target to see its effect.{quote(operation.resolution_reason)}",
    )


def _why(sent: Sent) -> str:
    return sent.error.message if sent.error else "it gave no answer"
