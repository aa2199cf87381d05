"""What follows for a task once the outcome of one of its operations is known."""

from requal.services.monitoring.details import OperationDetails

SENTENCES = {
    "settle_others": "Its task has another unsettled operation, which comes first.",
    "recover": "Its task does not go on by itself: a coordinator must recover it.",
    "review": "Its task's report can now be reviewed.",
    "send_again": "Its task may send it again, with no new approval.",
    "ask_again": "Its task may propose it again, and it then needs a new approval.",
    "go_on": "Its task goes on by itself, with this outcome.",
    "nothing": "Its task has ended, so nothing more follows.",
}


def after(details: OperationDetails) -> str:
    """A key of `SENTENCES`."""
    operation, state = details.operation, details.task.state
    if state in ("done", "stopping", "stopped"):
        return "nothing"
    if details.others_unsettled:
        return "settle_others"
    if state in ("failed", "interrupted"):
        return "recover"
    if state == "review":
        return "review"
    if operation.state in ("succeeded", "failed", "denied"):
        return "go_on"
    return "send_again" if operation.approval == "approved" else "ask_again"
