"""One live attempt at a time, and none that is woken before its release has committed."""

from collections import Counter
from collections.abc import Iterator

from chaos.checker.case import Case, attempt_of
from chaos.checker.ledger import Event

_ENDINGS = ("task.reported", "task.yielded", "attempt.ended")
_NEED_A_LIVE_ATTEMPT = (*_ENDINGS, "operation.proposed", "operation.begun")


def overlaps(case: Case) -> Iterator[str]:
    for chain in case.ledger.chains("task").values():
        yield from _overlaps_in(chain)
    yield from _unfenced(case)


def early_wakes(case: Case) -> Iterator[str]:
    released = {event.data["attempt_id"] for event in case.ledger.of_kind("task.released")}
    woken = Counter(wake.attempt_id for wake in case.evidence.wakes if wake.at < case.evidence.exported)
    for attempt_id, times in woken.items():
        if attempt_id not in released:
            yield f"{attempt_id} was woken, and has no release"
        if times > 1:
            yield f"{attempt_id} was woken {times} times on one release"
    # Some handlers read their attempt as they wake, so a release that commits late shows, like a lost one.
    for call in case.calls:
        if call.status in (401, 404) and attempt_of(call) in case.claims:
            yield f"{attempt_of(call)} had been handed out, yet {call.route} did not know it"


def _overlaps_in(chain: list[Event]) -> Iterator[str]:
    live: str | None = None
    for event in chain:
        if event.kind == "task.released":
            if live:
                yield f"{event} came while {live} was live"
            live = event.data["attempt_id"]
        elif event.kind in _NEED_A_LIVE_ATTEMPT and event.data["attempt_id"] != live:
            yield f"{event} is of {event.data['attempt_id']}, which was not the live attempt"
        elif event.kind in _ENDINGS:
            live = None


def _unfenced(case: Case) -> Iterator[str]:
    handed_out = {
        (claim.answer["task"]["id"], claim.answer["attempt"]["number"]): claim.answered
        for claim in case.claims.values()
    }
    for call, task, number in case.work():
        if call.sent > handed_out.get((task, number + 1), float("inf")):
            yield f"{call.route} succeeded for attempt {number} of {task}, after the next had been handed out"
