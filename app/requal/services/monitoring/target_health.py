"""How each target has answered its latest sends. Nothing is asked of the target itself."""

from collections import defaultdict
from typing import Any, Literal, NamedTuple

from requal.contract.base import Answer, Page
from requal.contract.operations import Send
from requal.contract.states import OperationState
from requal.contract.targets import Target
from requal.rules import connections
from requal.services.operations import targets
from requal.services.paging import Paging, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import secrets
from requal.store.queries import targets as store

_SENDS_JUDGED = 20
_FAILING_AFTER = 3

Verdict = Literal["unusable", "unused", "healthy", "degraded", "failing"]


class Sent(Answer):
    id: str
    uid: str
    task_id: str
    target: str
    action: str
    state: OperationState
    sends: list[Send]


class Health(NamedTuple):
    target: Target
    sends: list[Send]
    """The latest that have ended, oldest first."""
    unknown: int
    """How many operations, of any age, may have been applied."""
    missing_secrets: list[str]

    @property
    def taken(self) -> list[bool]:
        return [send.state in ("succeeded", "received") for send in self.sends]

    @property
    def verdict(self) -> Verdict:
        if self.missing_secrets:
            return "unusable"
        if not self.sends:
            return "unused"
        if not any(self.taken[-_FAILING_AFTER:]):
            return "failing"
        return "healthy" if all(self.taken) and not self.unknown else "degraded"


class Listing(NamedTuple):
    items: list[Health]
    next_cursor: str | None


async def search(work: Work, caller: Caller, paging: Paging) -> Listing:
    page = await targets.search(work, caller, paging)
    return Listing(await _healths(work, page.items), page.next_cursor)


async def get(work: Work, caller: Caller, name: str) -> Health:
    (health,) = await _healths(work, [await targets.get(work, caller, name)])
    return health


async def sent(work: Work, caller: Caller, name: str, paging: Paging) -> Page[Sent]:
    """The latest proposed first."""
    caller.require_reader()
    found = await store.latest_sent(work.db, [name], paging.limit + 1, paging.cursor)
    return page_of(_shown(found), paging, lambda one: one.uid)


async def _healths(work: Work, shown: list[Target]) -> list[Health]:
    names = [target.name for target in shown]
    ended: defaultdict[str, list[Send]] = defaultdict(list)
    for operation in _shown(await store.latest_sent(work.db, names, _SENDS_JUDGED)):
        ended[operation.target] += [send for send in operation.sends if send.state != "in_flight"]
    unknown = await store.unknown_counts(work.db)
    rows = await store.by_name(work.db, names)
    used = {name: connections.secret_names(row.connection) for name, row in rows.items() if row.connection}
    stored = await secrets.by_name(work.db, set().union(*used.values()))
    return [
        Health(
            target,
            sorted(ended[target.name], key=lambda send: send.begun_at)[-_SENDS_JUDGED:],
            unknown.get(target.name, 0),
            sorted(used.get(target.name, set()) - stored.keys()),
        )
        for target in shown
    ]


def _shown(records: list[Any]) -> list[Sent]:
    return [Sent.model_validate(dict(record)) for record in records]
