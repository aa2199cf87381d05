"""What the evidence says of an operation's sends. It is `not_applied` only when every one is disproved."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from requal.contract.operations import Send
from requal.contract.states import SendOutcome, SendState

UNSETTLED: tuple[SendState, ...] = ("received", "in_flight", "unknown")
# Strongest first. A failure speaks for the replays of its own key, and not for a send under another.
_UNDER_ONE_KEY: tuple[SendState, ...] = ("succeeded", "failed", *UNSETTLED, "not_applied")
_ACROSS_KEYS: tuple[SendState, ...] = ("succeeded", *UNSETTLED, "failed", "not_applied")


class SendRecord(Send):
    answered: bool = False
    """Its sender has given a result. Having said "unknown", it cannot go on to say "never sent"."""
    barred: bool = False
    """The target has promised to refuse its key."""
    awaited_by: str | None = None
    """The attempt that was told to wait for it, and has not been told since how it ended."""
    due_at: datetime | None = None
    """Set if Requal itself is the sender. With no result by then, the replica that sent it has died."""
    destination: str | None = None
    """Likewise: a digest of where it was sent, as whom, and in which header its key went."""


def effect_of(sends: Sequence[SendRecord]) -> SendState | None:
    by_key: defaultdict[str, list[SendState]] = defaultdict(list)
    for send in sends:
        by_key[send.idempotency_key].append(send.state)
    effects = (min(states, key=_UNDER_ONE_KEY.index) for states in by_key.values())
    return min(effects, key=_ACROSS_KEYS.index, default=None)


def undisproved_keys(sends: Sequence[SendRecord]) -> list[str]:
    """One for each effect that there may have been."""
    return sorted({send.idempotency_key for send in sends if send.state != "not_applied"})


def retry_at(sends: Sequence[SendRecord], now: datetime) -> datetime | None:
    """The end of the pause that the target asked for, while that still holds up a send."""
    at = sends[-1].retry_at if effect_of(sends) in ("not_applied", "unknown") else None
    return at if at and at > now else None


def after_exit(exit_code: int) -> SendOutcome:
    """A command that `timeout` (124) or a signal (129 to 192) cut off may have had its effect first."""
    if exit_code < 0 or exit_code == 124 or 129 <= exit_code <= 192:
        return "unknown"
    return "failed" if exit_code else "succeeded"


def may_replay(sends: Sequence[SendRecord], window_seconds: int | None, now: datetime) -> bool:
    if window_seconds is None or effect_of(sends) != "unknown" or any_erased(sends):
        return False
    first = next(send for send in sends if send.idempotency_key == sends[-1].idempotency_key)
    return now < first.begun_at + timedelta(seconds=window_seconds)


def next_send(
    operation_id: str, sends: Sequence[SendRecord], attempt_id: str | None, now: datetime
) -> SendRecord:
    """A replay keeps its key, for the target to recognise. A disproved key may be barred there for ever."""
    number = len(sends) + 1
    is_fresh = effect_of(sends) in (None, "not_applied")
    key = f"{operation_id}-{number}" if is_fresh else sends[-1].idempotency_key
    return SendRecord(
        number=number, state="in_flight", attempt_id=attempt_id, idempotency_key=key, begun_at=now
    )


def after_result(send: SendRecord, outcome: SendOutcome) -> SendState | None:
    """The send's state once its sender says `outcome`; None if that contradicts a settled record."""
    if send.state in ("succeeded", "failed"):
        return send.state if outcome in (send.state, "received", "unknown") else None
    if outcome == "failed" and send.barred:
        return send.state  # a late request has met the refusal that the target promised
    if outcome in ("succeeded", "failed", "received"):
        return outcome  # word of an effect outranks any earlier disproof
    if outcome == "unknown":
        return "unknown" if send.state == "in_flight" else send.state
    unspoken = send.state in ("in_flight", "unknown") and not send.answered
    # No one sender can speak for all that a restore may have erased.
    return "not_applied" if (unspoken and send.attempt_id) or send.state == "not_applied" else None


def open_with_key(sends: Sequence[SendRecord], asked: SendRecord) -> list[SendRecord]:
    """A target knows a send only by its key, so a lookup speaks of every send that has it."""
    return [
        send
        for send in sends
        if send.idempotency_key == asked.idempotency_key and send.state in ("unknown", "received")
    ]


def disproved_by_final_absence(sends: Sequence[SendRecord], asked: SendRecord) -> list[SendRecord]:
    """The target has barred the key that was asked about, so no send with that key can ever be applied."""
    return [] if any_erased(sends) else open_with_key(sends, asked)


def any_erased(sends: Sequence[SendRecord]) -> bool:
    # A restore may have erased any number of sends, under keys that we can no longer name.
    return any(send.attempt_id is None and send.state != "not_applied" for send in sends)
