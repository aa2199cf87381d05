"""Checks that each release in a ledger had authority, and bound an earlier fact for every prerequisite."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_QUOTABLE = {"task.reported", "task.accepted", "grant.used"}
_QUOTED_FIELDS = ("report_id", "review_id", "revision", "attempt")


class _Quoted(NamedTuple):
    subject: str
    seq: int
    kind: str
    data: dict[str, Any]


class _Quote(NamedTuple):
    """What a release says of another chain's event, to be checked once all chains have been read."""

    subject: str
    seq: int
    claim: dict[str, Any]


@dataclass(slots=True)
class _Task:
    """A task, as its chain has told it so far."""

    authority: dict[str, Any] | None = None
    recovery: dict[str, Any] | None = None
    # By the grant whose hold they are; the task's own are under None.
    prerequisites: dict[str | None, list[dict[str, Any]]] = field(default_factory=dict)
    children: list[str] = field(default_factory=list)  # those that it has yielded for


class ReleaseChecker:
    def __init__(self) -> None:
        self.count = 0
        self._tasks: dict[str, _Task] = {}
        self._by_hash: dict[str, _Quoted] = {}
        self._bindings: list[_Quote] = []
        self._grant_uses: list[_Quote] = []
        self._faults: list[tuple[str, int, str]] = []

    def take(self, event: dict[str, Any]) -> None:
        subject, seq, kind, data = event["subject"], event["seq"], event["kind"], event["data"]
        if kind in _QUOTABLE:
            self._by_hash[event["hash"]] = _Quoted(subject, seq, kind, data)
        if not kind.startswith("task."):
            return
        task = self._tasks.setdefault(subject, _Task())
        if kind == "task.released":
            self._check_release(subject, seq, data, task)
        else:
            _follow(task, kind, data)

    def unproven(self) -> Iterator[tuple[str, int, str]]:
        yield from self._faults
        for subject, seq, binding in self._bindings:
            if why := self._binding_flaw(binding):
                yield subject, seq, f"Its binding to {binding.get('task')!r} {why}."
        for subject, seq, recovery in self._grant_uses:
            use = self._by_hash.get(str(recovery.get("grant_hash")))
            found = use and (use.subject, f"task/{use.data.get('task_id')}", use.data.get("action"))
            if found != (f"grant/{recovery.get('grant_id')}", subject, recovery.get("action")):
                detail = f"Grant {recovery.get('grant_id')} has no record of the use that it rests on."
                yield subject, seq, detail

    def _check_release(self, subject: str, seq: int, release: dict[str, Any], task: _Task) -> None:
        self.count += 1
        if release["authority"] != task.authority:
            self._faults.append(
                (subject, seq, "Its authority is not the one that returned the task to the inbox.")
            )
        elif release["authority"]["kind"] == "grant" and task.recovery:
            self._grant_uses.append(_Quote(subject, seq, task.recovery))
            if task.recovery["revision"] != release["revision"]:
                self._faults.append((subject, seq, "It is for another revision than was recovered."))
        task.authority = None  # each is good for one dispatch

        needed = {(p["task"], grant): p for grant, own in task.prerequisites.items() for p in own}
        for child in set(task.children) - set(release.get("unreported_children", ())):
            needed[child, None] = {"condition": "reported"}
        if Counter((b["task"], b["grant_id"]) for b in release["bindings"]) != Counter(needed.keys()):
            self._faults.append((subject, seq, "It does not have exactly one binding for each prerequisite."))
            return
        for binding in release["bindings"]:
            self._bindings.append(
                _Quote(subject, seq, binding | needed[binding["task"], binding["grant_id"]])
            )

    def _binding_flaw(self, binding: dict[str, Any]) -> str | None:
        quoted = self._by_hash.get(str(binding.get("event_hash")))
        place = f"task/{binding['task']}", binding.get("event_seq")
        if quoted is None or (quoted.subject, quoted.seq) != place:
            return "quotes an event that the export does not have"
        if any(quoted.data.get(key) != binding.get(key) for key in _QUOTED_FIELDS):
            return "says otherwise than the event that it quotes"
        accepted = quoted.kind == "task.accepted"
        met = {
            "reported": True,
            "succeeded": accepted or quoted.data.get("outcome") == "succeeded",
            "accepted": accepted,
        }
        too_early = quoted.data.get("attempt", 0) <= binding.get("after_attempt", 0)
        if too_early or not met.get(str(binding.get("condition"))):
            return "quotes a report that does not meet the prerequisite"
        return None


def _follow(task: _Task, kind: str, data: dict[str, Any]) -> None:
    match kind:
        case "task.created" | "task.rerun":
            task.authority = {"kind": "creation", "id": data["access_id"]}
        case "task.retried":
            task.authority = {"kind": "retry_policy", "id": data["attempt_id"]}
        case "task.yielded" | "task.resumed":
            task.authority = {"kind": "continuation", "id": data["attempt_id"]}
            task.children += data.get("children", ())
        case "task.rejected" | "task.limits_raised" if data["state"] == "inbox" and "review_id" in data:
            task.authority = {"kind": "review", "id": data["review_id"]}
        case "task.recovered":
            task.authority, task.recovery = {"kind": "grant", "id": data["grant_id"]}, data
        case "task.withdrawn" | "task.stopping":
            task.authority = None
        case "task.hold_lifted":
            task.prerequisites.pop(data["grant_id"], None)
    if "prerequisites" in data:
        task.prerequisites[data.get("grant_id")] = data["prerequisites"]
