"""What a target's HTTP status says of a send, to the client and to the gateway alike."""

from requal.contract.states import SendOutcome

# Somebody gave up waiting (499 and 460 are proxies' codes for it), perhaps while the target went on.
TIMED_OUT = {408, 460, 499, 504}
# A target's usual answer while it still works on a request with the same key.
_CONFLICT = 409
# The target has turned the request away unread, and invites it again.
_TRY_LATER = {425, 429}
_LONGEST_BACKOFF_SECONDS = 300


def outcome_of(status: int, *, replay: bool) -> SendOutcome:
    """A refusal of a replay says nothing of the earlier send, which may be the very reason for it."""
    if 200 <= status < 300:
        return "received" if status == 202 else "succeeded"
    if status in _TRY_LATER:
        return "not_applied"
    is_refusal = 400 <= status < 500 and status not in (_CONFLICT, *TIMED_OUT)
    return "failed" if is_refusal and not replay else "unknown"


def backoff_seconds(send: int) -> int:
    """After a send that was turned away with no word of how long to wait."""
    return min(1 << max(send - 1, 0), _LONGEST_BACKOFF_SECONDS)
