"""How good or bad each state and verdict is. A tone has a shape as well as a colour."""

from requal.console.text import words
from requal.contract._states import Stoppable
from requal.rules import summary
from requal.services.monitoring.slot_history import Cell

_WORDS = {
    "good": "done succeeded accepted accept satisfied eligible delivered effective approved applied",
    "busy": "active progressing busy in_flight received in_progress running",
    "wait": "waiting pending review awaiting_approval open detected",
    "warn": "stalled stale stopping unknown warning paused suspended unconfirmed",
    "bad": "failed lost interrupted rejected reject denied critical gone deadline missed error",
}
_TONES = {word: tone for tone, listed in _WORDS.items() for word in listed.split()}

# Green says that nothing is left to do.
_NOTICES = {
    **dict.fromkeys(("forced", "rejected_finally", "resolved_recover", "resolved_settle_others"), "warn"),
    **dict.fromkeys(("stopping", "requested", "standing_requested", "partly_approved"), "wait"),
}

_REASONS = {
    "lost": "Its worker went silent",
    "stalled": "It has stopped making progress",
    "failed": "It failed",
    "interrupted": "It was interrupted",
    "rejected": "It was rejected, with no rework left",
    "stale": "It rests on a report that no longer holds",
    "undelivered": "Its result reached nobody",
    "stop_failed": "Its worker could not stop it",
    "stop_overdue": "Its stop is overdue",
    "stop_unconfirmed": "Its stop was forced, so it may still be running",
    "prerequisite_stopped": "It waits for a task that was told to stop",
    "hold_unmet": "A hold waits for a new attempt of a task that is done",
    "external_run": "Only the cron that started it can go on with it",
    "budget_spent": "Its budget is spent",
    "access_revoked": "The access behind it was revoked",
    "revision_changed": "It was edited after its recovery",
    "operation_unknown": "An operation's outcome is unknown",
}


def tone(word: str) -> str:
    return _TONES.get(word, "quiet")


def notice_tone(key: str) -> str:
    return _NOTICES.get(key, "good")


def state_tone(task: Stoppable) -> str:
    return "warn" if task.stop and task.stop.is_unchecked else tone(task.state)


def slot_kind(cell: Cell) -> str:
    """Red has several shapes: a run that failed and one that nobody heard of need different remedies."""
    if cell.state != "ran":
        return cell.state
    if (run := cell.run) is None or cell.light != "red":
        return "good" if cell.light == "green" else "open"
    if run.unconfirmed:
        return "unconfirmed"
    otherwise = summary.of_tally(run.model_copy(update={"delivery": "delivered"}))
    return "failed" if otherwise == "red" else "undelivered"


def slot_meaning(cell: Cell) -> str:
    if (run := cell.run) is None:
        return f"{cell.state} ({cell.detail or 'its record has been pruned'})"
    state = run.outcome if run.state == "done" else f"{run.state}, unconfirmed" if cell.forced else run.state
    return f"{state}, {'' if run.delivery == 'delivered' else 'delivery '}{words(run.delivery)}"


def reasons(codes: list[str]) -> str:
    """Why a task needs attention. That it was interrupted goes without saying once the cause is given."""
    explained = {"interrupted"} if {"lost", "stalled"} & set(codes) else set()
    return " ".join(f"{_REASONS.get(code, code)}." for code in codes if code not in explained)
