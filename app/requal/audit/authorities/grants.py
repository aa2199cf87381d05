"""A grant's own chain: it was approved, and each use was within its terms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from requal.audit.authorities.events import Event
from requal.rules.ledger import SERVICE


@dataclass(slots=True)
class Grant:
    request: Event
    state: str = "pending"
    expires_at: datetime | None = None
    is_suspended: bool = False
    uses: dict[str, Event] = field(default_factory=dict)  # by hash
    revisions: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        self.revisions = {pin["task"]: pin["revision"] for pin in self.request.data["tasks"]}

    def follow(self, event: Event) -> Iterator[str]:
        """Yields what is wrong with the event."""
        match event.kind:
            case "grant.approved":
                yield from self._approval(event)
            case "grant.used":
                yield from self._use(event)
            case "grant.denied" | "grant.revoked" | "grant.expired":
                self.state = event.kind.removeprefix("grant.")
            case "grant.suspended":
                self.is_suspended = True
            case "grant.resumed":
                self.is_suspended = False
                if event.actor == SERVICE:
                    yield "No person resumed the grant."

    def _approval(self, event: Event) -> Iterator[str]:
        # Only an admin's own grant takes effect in the transaction that requests it.
        if event.actor == SERVICE or (event.actor == self.request.actor and event.at != self.request.at):
            yield "No person but its requester approved the grant."
        if self.state != "pending":
            yield f"The grant was already {self.state}."
        self.state = "effective"
        self.expires_at = datetime.fromisoformat(event.at) + timedelta(
            seconds=self.request.data["ttl_seconds"]
        )

    def _use(self, event: Event) -> Iterator[str]:
        terms, use = self.request.data, event.data
        self.uses[event.hash] = event
        if self.state != "effective":
            yield f"The grant was {self.state} when it was spent."
        elif self.expires_at and self.expires_at <= datetime.fromisoformat(event.at):
            yield "The grant's time was up when it was spent."
        if len(self.uses) > terms["max_uses"]:
            yield "The grant was spent more often than its max_uses."
        if use["action"] not in terms["actions"]:
            yield f"The grant does not allow {use['action']}."
        if event.actor == SERVICE:
            if use.get("automatic") not in terms.get("automatic", ()) or use["action"] != "redispatch":
                yield "The grant is not automatic for this."
            if self.is_suspended:
                yield "The grant was spent automatically while it was suspended."
        elif event.actor != terms["grantee"]:
            yield "The grant was spent by another than its grantee."
        if not terms.get("scope"):
            if self.revisions.get(use["task_id"]) != use["revision"]:
                yield "The grant does not cover that task at that revision."
            elif use["action"] == "reopen":
                self.revisions[use["task_id"]] += 1
