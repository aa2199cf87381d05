"""An export, indexed. It orders the events of one subject, and says nothing of the order of two."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from chaos.checker.evidence import Json

_HASHED = ("v", "workspace", "subject", "seq", "at", "actor", "kind", "data", "payload_digest")


class Event(NamedTuple):
    subject: str
    seq: int
    kind: str
    at: float
    """When its transaction began: before its locks were taken, and so only a bound on its commit."""
    data: Json
    payload: Json
    hash: str
    actor: str

    @property
    def id(self) -> str:
        """Its subject's."""
        return self.subject.partition("/")[2]

    def __str__(self) -> str:
        return f"{self.kind} ({self.subject}, event {self.seq})"

    def says(self, **facts: Any) -> bool:
        return all(self.data.get(name) == value for name, value in facts.items())


class Ledger:
    def __init__(self, export: list[Json]) -> None:
        self._export = export
        self._chains: defaultdict[str, list[Event]] = defaultdict(list)
        self._by_kind: defaultdict[str, list[Event]] = defaultdict(list)
        for event in (_event(line) for line in export if line["type"] == "event"):
            self._chains[event.subject].append(event)
            self._by_kind[event.kind].append(event)

    def chain(self, subject: str) -> list[Event]:
        return self._chains.get(subject, [])

    def chains(self, noun: str) -> dict[str, list[Event]]:
        """By id, those of `task`, `grant` or `incident`."""
        found = ((subject.partition("/"), chain) for subject, chain in self._chains.items())
        return {id_: chain for (of, _, id_), chain in found if of == noun}

    def of_kind(self, kind: str) -> list[Event]:
        return self._by_kind.get(kind, [])

    def find(self, subject: str, kind: str, **facts: Any) -> list[Event]:
        return [event for event in self.chain(subject) if event.kind == kind and event.says(**facts)]

    def event(self, subject: str, seq: int) -> Event | None:
        return next((event for event in self.chain(subject) if event.seq == seq), None)

    def after(self, event: Event) -> list[Event]:
        return [later for later in self.chain(event.subject) if later.seq > event.seq]

    def before(self, event: Event) -> list[Event]:
        return [earlier for earlier in self.chain(event.subject) if earlier.seq < event.seq]

    def was_stale(self, event: Event) -> bool:
        marks = [one.kind for one in self.before(event) if one.kind in ("task.released", "task.stale")]
        return marks[-1:] == ["task.stale"]

    def queue(self, task: str) -> str | None:
        return self._created(task).get("queue")

    def lineage(self, task: str) -> list[str]:
        """The task, its parent, and so on."""
        parent = self._created(task).get("parent")
        return [task, *(self.lineage(parent) if parent else [])]

    def breaks(self) -> Iterator[str]:
        ends: dict[str, tuple[int, str]] = {}
        for line in (line for line in self._export if line["type"] in ("event", "head")):
            subject, end = line["subject"], (line["seq"], line["hash"])
            seq, previous = ends.get(subject, (0, "0" * 64))
            if end != ((seq, previous) if line["type"] == "head" else (seq + 1, _hash(previous, line))):
                yield f"the chain of {subject} is broken at its {line['type']} {line['seq']}"
            ends[subject] = end

    def _created(self, task: str) -> Json:
        return next((event.data for event in self.chain(f"task/{task}")), {})


def _event(line: Json) -> Event:
    at, payload = datetime.fromisoformat(line["at"]).timestamp(), line.get("payload") or {}
    return Event(
        line["subject"], line["seq"], line["kind"], at, line["data"], payload, line["hash"], line["actor"]
    )


def _hash(previous: str, line: Json) -> str:
    fields = {name: line[name] for name in _HASHED}
    body = json.dumps(fields, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(f"{previous}\n{body}".encode()).hexdigest()
