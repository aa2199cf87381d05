"""Reads free text for what happened, and to whom."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import lru_cache

from requal.audit.timeline import vocabulary
from requal.audit.timeline.columns import Row

CACHED_TEXTS = 4096
TEXT_CHARACTERS = 500
_WORD_BREAK = re.compile(r"[_\0]|(?<=[a-z])(?=[A-Z][a-z])|\x1b\[[\d;]*m")  # The last is a colour code.
_CLAUSE_BREAK = re.compile("[,;:.]")


class Kind(StrEnum):
    RELEASE = "release"
    DISPATCH = "dispatch"
    REPORT = "report"
    OTHER = "other"


class Unclear(Exception):
    """A row that could mean more than one thing, or nothing. The message says why."""


def _normal(text: str) -> str:
    """`QA_TaskReleased` is `qa task released`."""
    return " ".join(_WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", text)).casefold().split())


class Interpreter:
    def __init__(self, requires: Mapping[str, Sequence[str]], phrases: Sequence[tuple[str, str]]) -> None:
        self._gated = set(requires)
        actors = [name for gated, upstream in requires.items() for name in (gated, *upstream)]
        self._names = {_normal(spelling): name for name in actors for spelling in (name, name.lower())}
        names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._name = re.compile(rf"(?<![a-z0-9])({names}){vocabulary.END_OF_NAME}")
        self._phrases = [(Kind(kind), _normal(phrase)) for kind, phrase in phrases]
        self._meaning = lru_cache(CACHED_TEXTS)(self._read_row)
        self._actor = lru_cache(CACHED_TEXTS)(self._read_actor)

    def interpret(self, row: Row) -> tuple[Kind, tuple[str, ...]]:
        """The event's kind, and those of the required actors that it happened to."""
        end = TEXT_CHARACTERS
        return self._meaning(row.actor[:end], row.event[:end], row.result[:end])

    def _read_row(self, actor: str, event: str, result: str) -> tuple[Kind, tuple[str, ...]]:
        event = _normal(event)
        chosen = [kind for kind, phrase in self._phrases if phrase in event]
        kind = chosen[0] if chosen else _kind(event, result and _normal(result))
        subjects = () if kind is Kind.OTHER else self._subjects(kind, actor, event)
        if kind is Kind.DISPATCH and vocabulary.AGAIN.search(event):
            return Kind.RELEASE, subjects  # A second dispatch is never just the wake of the first release.
        return kind, subjects

    def _subjects(self, kind: Kind, actor: str, event: str) -> tuple[str, ...]:
        named, is_system = self._actor(actor)
        # Anyone may dispatch another, but a report is its author's, whoever else it mentions.
        if not named and (kind is not Kind.REPORT or is_system):
            named = self._named_in(event)
        elif kind is Kind.RELEASE and named[0] not in self._gated and self._gated & {*self._named_in(event)}:
            raise Unclear("a release whose actor and text name different actors")
        if len(named) > 1:
            gated = tuple(name for name in named if name in self._gated)
            if kind is Kind.RELEASE and len(gated) == 1:
                return gated
            if kind is not Kind.DISPATCH or gated:
                raise Unclear(f"a {kind} that names several actors")
        return named

    def _read_actor(self, actor: str) -> tuple[tuple[str, ...], bool]:
        actor = _normal(actor.lower())  # Lower case first, or `DevOps` would be DEV and OPS.
        return self._named_in(actor), bool(vocabulary.SYSTEM_ACTOR.search(actor))

    def _named_in(self, text: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._names[name] for name in self._name.findall(text)))


def _kind(event: str, result: str) -> Kind:
    """The first keyword decides, unless the words around it say that the thing did not happen."""
    keyword = vocabulary.KEYWORD.search(event)
    if keyword is None:
        return _kind_without_keyword(event, result)
    kind = Kind(keyword.lastgroup or "")
    denial = vocabulary.NO_REPORT if kind is Kind.REPORT else vocabulary.NO_START
    if not _happened(keyword, denial) or (result and denial.match(result)):
        kind = Kind.OTHER
    if kind in (Kind.REPORT, Kind.OTHER):
        start = vocabulary.STATED_START.search(event, keyword.end())
        if start and _happened(start, vocabulary.NO_START):
            raise Unclear("two events in one row; split it, or name it with --event KIND=TEXT")
    return kind


def _kind_without_keyword(event: str, result: str) -> Kind:
    if vocabulary.UNRELATED.search(event):
        return Kind.OTHER
    if vocabulary.ACTIVE_RESULT.search(result):
        return Kind.RELEASE
    raise Unclear("an unknown kind of event; name it with --event KIND=TEXT")


def _happened(keyword: re.Match[str], denial: re.Pattern[str]) -> bool:
    before = _CLAUSE_BREAK.split(keyword.string[: keyword.start()])[-1]
    if before and vocabulary.NEGATION.search(before):
        return False
    if keyword[0].endswith("ed"):  # "Blocked task released" happened. "Blocked release" did not.
        return True
    return not (vocabulary.UNFULFILLED.search(before) or denial.match(keyword.string, keyword.end()))
