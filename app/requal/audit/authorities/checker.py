"""Follows each chain as it is read, and then checks what one chain says of another.

Chains have no order among them, so an access or a delegation counts at the widest that it ever was.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from requal.audit.authorities.events import Event
from requal.audit.authorities.grants import Grant
from requal.audit.authorities.tasks import Recovery, Task
from requal.contract import limits
from requal.rules import permissions

_Fault = tuple[str, int, str]


class AuthorityChecker:
    def __init__(self) -> None:
        self._tasks: dict[str, Task] = {}
        self._grants: dict[str, Grant] = {}
        self._principals: dict[str, str] = {}  # by access
        self._roles: defaultdict[str, set[str]] = defaultdict(set)
        self._has_pruned = False
        self._releases: dict[str, Event] = {}
        self._descendants: Counter[str] = Counter()
        self._faults: list[_Fault] = []

    def take(self, record: dict[str, Any]) -> None:
        event = Event(*(record[name] for name in Event._fields))
        match event.kind:
            case "task.created":
                self._tasks[event.subject] = Task(event)
            case "task.released":
                self._releases[event.data["release_id"]] = event
            case "grant.requested":
                self._grants[event.subject] = Grant(event)
            case "access.set":
                self._principals[event.data["access_id"]] = event.data["principal"]
                self._roles[event.data["access_id"]].update(event.data["roles"])
            case "ledger.pruned":
                self._has_pruned = True
        if chain := self._tasks.get(event.subject) or self._grants.get(event.subject):
            self._faults += [(event.subject, event.seq, flaw) for flaw in chain.follow(event)]

    def unproven(self) -> Iterator[_Fault]:
        yield from self._faults
        for task in self._tasks.values():
            is_child = task.creation.data.get("parent") is not None
            yield from _at(task.creation, self._child(task) if is_child else self._creator(task.creation))
            for recovery in task.recoveries:
                yield from _at(recovery.event, self._recovery(task, recovery))
            for verdict in task.verdicts:
                yield from _at(verdict, self._verdict(verdict))

    def _creator(self, creation: Event) -> Iterator[str]:
        # A worker may declare a schedule of its own.
        roles = ("coordinator", "worker") if creation.data.get("schedule") else ("coordinator",)
        yield from self._access(creation.data["access_id"], creation.actor, *roles)

    def _access(self, access_id: str, principal: str | None, *roles: str) -> Iterator[str]:
        """An admin's access may have been given in another workspace, and so in another ledger."""
        if access_id not in self._principals:
            return
        if principal not in (None, self._principals[access_id]):
            yield f"Access {access_id} is not {principal}'s."
        if not self._roles[access_id] & {"admin", *roles}:
            yield f"Access {access_id} never had the role {roles[0]}."

    def _recovery(self, task: Task, recovery: Recovery) -> Iterator[str]:
        event, data = recovery.event, recovery.event.data
        grant = self._grants.get(f"grant/{data['grant_id']}")
        if grant is None or (use := grant.uses.pop(data["grant_hash"], None)) is None:
            yield f"Grant {data['grant_id']} has no use of its own for this recovery."
            return
        before = data["revision"] - (data["action"] == "reopen")
        spent = use.actor, f"task/{use.data['task_id']}", use.data["revision"], use.data.get("automatic")
        if spent != (event.actor, event.subject, before, data.get("automatic")):
            yield "It says otherwise than the use of the grant that it quotes."
        terms = grant.request.data
        if (scope := terms.get("scope")) and not (
            recovery.queue in scope["queues"] or task.creation.data.get("schedule") in scope["schedules"]
        ):
            yield "The task is outside the grant's scope."
        if recovery.number > (terms.get("max_uses_per_task") or recovery.number):
            yield "It goes beyond the grant's max_uses_per_task."
        if "automatic" not in data:
            yield from self._access(data["access_id"], event.actor, "coordinator")

    def _child(self, child: Task) -> Iterator[str]:
        creation, data = child.creation, child.creation.data
        ancestors = list(self._ancestors(child))
        release = self._release_of(f"task/{data['parent']}", data["delegated"], creation.actor)
        if release is None or not ancestors:
            yield "No attempt of its parent created it."
            return
        if data["access_id"] != release.data["access_id"]:
            yield "It stands on another access than its parent did."
        if not permissions.covers(ancestors[0].creation.data["permission"], data["permission"]):
            yield "It has a higher permission than its parent."
        if not ancestors[-1].delegations or ancestors[-1].creation.data.get("parent"):
            yield "The task at the top of its tree has no delegation."
        for depth, ancestor in enumerate(ancestors, 1):
            self._descendants[name := ancestor.creation.subject] += 1
            if given := ancestor.delegations:
                if self._descendants[name] > max(one["max_tasks"] for one in given):
                    yield f"It goes beyond the max_tasks of {name}."
                if depth > max(one["max_depth"] for one in given):
                    yield f"It goes beyond the max_depth of {name}."
                if not any(data["queue"] in (one["queues"] or ancestor.queues) for one in given):
                    yield f"It is in a queue to which {name} does not delegate."

    def _ancestors(self, task: Task) -> Iterator[Task]:
        """The nearest first. A forged cycle ends at the greatest depth that there can be."""
        for _ in range(limits.TREE_DEPTH):
            parent = task.creation.data.get("parent")
            if parent is None or f"task/{parent}" not in self._tasks:
                return
            yield (task := self._tasks[f"task/{parent}"])

    def _verdict(self, verdict: Event) -> Iterator[str]:
        said = verdict.data["judge"]
        yield from self._access(said["access_id"], None, "reviewer")
        if self._has_pruned and said["release_id"] not in self._releases:  # a judge may be pruned first
            return
        if (release := self._release_of(f"task/{said['task']}", said, verdict.actor)) is None:
            yield "No attempt of the judge that it names gave it."
            return
        judge = self._tasks[release.subject].creation.data
        if (f"task/{judge['judges']}", judge["access_id"]) != (verdict.subject, said["access_id"]):
            yield "Nobody set that task to judge this one."
        if verdict.data["report_id"] not in (binding["report_id"] for binding in release.data["bindings"]):
            yield "Its judge was not bound to the report that it judged."

    def _release_of(self, subject: str, quoted: dict[str, Any], claimant: str) -> Event | None:
        release = self._releases.get(quoted["release_id"])
        found = release and (release.subject, release.data["attempt_id"], release.actor)
        return release if found == (subject, quoted["attempt_id"], claimant) else None


def _at(event: Event, flaws: Iterable[str]) -> Iterator[_Fault]:
    try:
        yield from ((event.subject, event.seq, flaw) for flaw in flaws)
    except (KeyError, TypeError, AttributeError):
        yield event.subject, event.seq, "It, or an event that it rests on, lacks a field."
