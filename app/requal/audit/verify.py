"""Checks a ledger export with no server: every chain, every release, and every authority."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from requal.audit.authorities.checker import AuthorityChecker
from requal.audit.releases import ReleaseChecker
from requal.contract.documents import canonical, digest
from requal.rules import ledger

# What reading a line raises if it lacks a field, or has one of the wrong type.
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class UnreadableExport(Exception):
    """The file is not an export that this version can check."""


@dataclass(frozen=True, slots=True)
class Fault:
    code: str
    subject: str
    seq: int
    detail: str
    line: int | None = None


@dataclass(slots=True)
class Verification:
    workspace: str = ""
    redacted: bool = False
    events: int = 0
    chains: int = 0
    releases: int = 0
    faults: list[Fault] = field(default_factory=list)


@dataclass(slots=True)
class _Chain:
    seq: int = 0
    hash: str = ledger.GENESIS
    skipped: set[int] = field(default_factory=set)
    has_head: bool = False
    # Of a chain that does not start at 1: its first event, until a later one vouches for the cut.
    unanchored: dict[str, Any] | None = None


def verify(lines: Iterable[str]) -> Verification:
    records = _records(lines)
    checker = _Checker(_start(records))
    for number, record in records:
        try:
            checker.take(number, record)
        except _MALFORMED:
            subject, seq = str(record.get("subject", "")), record.get("seq")
            detail = "The line lacks a field, or has one of the wrong type."
            checker.fault("event_changed", subject, seq if isinstance(seq, int) else 0, detail, number)
    return checker.finish()


def _records(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise UnreadableExport(
                    f"Line {number} is not a JSON object. Is this a whole `requal export`?"
                )
            yield number, record


def _start(records: Iterator[tuple[int, dict[str, Any]]]) -> Verification:
    _, start = next(records, (0, dict[str, Any]()))
    if start.get("format") != "requal-ledger":
        raise UnreadableExport("It does not start as the output of `requal export` does.")
    if start.get("v") != ledger.VERSION:
        raise UnreadableExport(f"Its format is version {start.get('v')!r}. Check it with a newer Requal.")
    return Verification(workspace=str(start.get("workspace")), redacted=start.get("redacted") is True)


class _Checker:
    def __init__(self, result: Verification) -> None:
        self._result = result
        self._chains: dict[str, _Chain] = {}
        self._releases = ReleaseChecker()
        self._authorities = AuthorityChecker()
        self._end: dict[str, Any] | None = None

    def fault(self, code: str, subject: str, seq: int, detail: str, line: int | None = None) -> None:
        self._result.faults.append(Fault(code, subject, seq, detail, line))

    def take(self, line: int, record: dict[str, Any]) -> None:
        match record["type"]:
            case "event":
                self._event(line, record)
            case "head":
                self._head(line, record)
            case "end":
                self._end = record
            case _:
                raise ValueError("an unknown type of line")

    def finish(self) -> Verification:
        result = self._result
        result.chains, result.releases = len(self._chains), self._releases.count
        for subject, chain in self._chains.items():
            for seq in sorted(chain.skipped):
                self.fault("event_missing", subject, seq, "It has been removed from the chain.")
            if self._end and not chain.has_head:
                self.fault("head_missing", subject, chain.seq, "Nothing says that the chain ends here.")
        self._add_unproven("release_unproven", self._releases.unproven())
        self._add_unproven("authority_unproven", self._authorities.unproven())
        counts = result.events, result.chains
        if self._end is None:
            self.fault("export_incomplete", "", 0, "The file has no last line, so it was cut short.")
        elif not result.faults and (self._end.get("events"), self._end.get("chains")) != counts:
            self.fault("export_incomplete", "", 0, "The last line counts other events than the file has.")
        return result

    def _add_unproven(self, code: str, found: Iterator[tuple[str, int, str]]) -> None:
        try:
            for subject, seq, detail in found:
                self.fault(code, subject, seq, detail)
        except _MALFORMED:
            self.fault(code, "", 0, "An event has a field of the wrong type, so the rest were not checked.")

    def _event(self, line: int, event: dict[str, Any]) -> None:
        subject, seq = str(event["subject"]), int(event["seq"])
        chain = self._chains.setdefault(subject, _Chain())
        self._result.events += 1
        if seq <= chain.seq:
            code = "event_out_of_order" if seq in chain.skipped else "event_repeated"
            chain.skipped.discard(seq)
            self.fault(code, subject, seq, f"It comes after event {chain.seq} of its chain.", line)
            return
        # After a gap its predecessor's hash is unknown, and the gap is the fault to name.
        follows_on, previous_hash = seq == chain.seq + 1, chain.hash
        if chain.seq == 0 and seq > 1:
            chain.unanchored = event
        self._skip_to(chain, seq)
        if event["kind"] == "ledger.trimmed":
            self._anchor(chain, event["data"])
        chain.seq, chain.hash = seq, str(event["hash"])
        if follows_on and ledger.event_hash(previous_hash, ledger.event_body(event)) != chain.hash:
            self.fault("event_changed", subject, seq, "Its contents do not give its hash.", line)
        elif event.keys() - {*ledger.BODY_FIELDS, "type", "hash", "payload"}:
            self.fault("event_changed", subject, seq, "It has a field that no hash covers.", line)
        elif not self._payload_fits(event):
            self.fault("payload_changed", subject, seq, "Its payload does not give its digest.", line)
        self._releases.take(event)
        self._authorities.take(event)

    def _anchor(self, chain: _Chain, cut: dict[str, Any]) -> None:
        first = chain.unanchored
        if first is None or cut["seq"] >= first["seq"]:
            return
        # If events are missing after the cut, those are the ones to name.
        chain.skipped = {seq for seq in chain.skipped if seq > first["seq"]}
        chain.skipped.update(range(max(cut["seq"] + 1, first["seq"] - 100), first["seq"]))
        if cut["seq"] + 1 == first["seq"]:
            chain.unanchored = None
            if ledger.event_hash(cut["hash"], ledger.event_body(first)) != first["hash"]:
                self.fault(
                    "event_changed", first["subject"], first["seq"], "It does not follow on from the cut."
                )

    def _payload_fits(self, event: dict[str, Any]) -> bool:
        if "payload" not in event:
            return event["payload_digest"] is None or self._result.redacted
        return bool(digest(canonical(event["payload"])) == event["payload_digest"])

    def _head(self, line: int, head: dict[str, Any]) -> None:
        subject, seq = str(head["subject"]), int(head["seq"])
        chain = self._chains.setdefault(subject, _Chain())
        chain.has_head = True
        if seq > chain.seq:
            self._skip_to(chain, seq + 1)
        elif (seq, head["hash"]) != (chain.seq, chain.hash):
            self.fault(
                "head_mismatch", subject, chain.seq, "The chain's recorded end is another event.", line
            )

    @staticmethod
    def _skip_to(chain: _Chain, seq: int) -> None:
        chain.skipped.update(range(chain.seq + 1, min(seq, chain.seq + 100)))  # `seq` may be any number
