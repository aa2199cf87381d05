"""Reads free text for what happened, and to whom."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import lru_cache

from requal.audit.timeline import vocabulary

CACHED_TEXTS = 4096
TEXT_CHARACTERS = 500


class Kind(StrEnum):
    RELEASE = "release"
    DISPATCH = "dispatch"
    REPORT = "report"
    OTHER = "other"


class Unclear(Exception):
    """A row that could mean more than one thing, or nothing. The message says why."""


@lru_cache(CACHED_TEXTS)
def _normal(text: str) -> str:
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", text[:TEXT_CHARACTERS]))
    return " ".join(text.casefold().replace("_", " ").split())


class Interpreter:
    def __init__(self, requires: Mapping[str, Sequence[str]], phrases: Sequence[tuple[str, str]]) -> None:
        self._gated = set(requires)
        self._names = {
            _normal(name): name for gated, upstream in requires.items() for name in (gated, *upstream)
        }
        names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        # `DEV-01` is DEV. `DEVOPS` and `dev-tools` are not.
        self._name = re.compile(rf"(?<![a-z0-9])({names})(?![a-z0-9]|-(?!task|agent|worker|report)[a-z])")
        self._phrases = [(Kind(kind), _normal(phrase)) for kind, phrase in phrases]
        self.interpret = lru_cache(CACHED_TEXTS)(self._interpret)
        self._actor = lru_cache(CACHED_TEXTS)(self._read_actor)

    def _interpret(self, actor: str, event: str, result: str) -> tuple[Kind, tuple[str, ...]]:
        """The event's kind, and those of the required actors that it happened to."""
        event = _normal(event)
        kind = next((kind for kind, phrase in self._phrases if phrase in event), None) or _kind(
            event, _normal(result)
        )
        return kind, () if kind is Kind.OTHER else self._subjects(kind, actor, event)

    def _subjects(self, kind: Kind, actor: str, event: str) -> tuple[str, ...]:
        named, is_machinery = self._actor(actor)
        # Anyone may dispatch another, but a report is its author's, whoever else it mentions.
        if not named and (kind is not Kind.REPORT or is_machinery):
            named = self._named_in(event)
        if len(named) > 1:
            gated = tuple(name for name in named if name in self._gated)
            if kind is Kind.RELEASE and len(gated) == 1:
                return gated
            if kind is not Kind.DISPATCH or gated:
                raise Unclear(f"a {kind} that names several actors")
        return named

    def _read_actor(self, actor: str) -> tuple[tuple[str, ...], bool]:
        actor = _normal(actor)
        return self._named_in(actor), bool(vocabulary.MACHINERY.search(actor))

    def _named_in(self, text: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._names[name] for name in self._name.findall(text)))


def _kind(event: str, result: str) -> Kind:
    """The first keyword decides, unless the words around it say that the thing did not happen."""
    keyword = vocabulary.KEYWORD.search(event)
    if keyword is None:
        return _kind_without_keyword(event, result)
    kind, before, after = Kind(keyword.lastgroup or ""), event[: keyword.start()], event[keyword.end() :]
    denial = vocabulary.NO_REPORT if kind is Kind.REPORT else vocabulary.NO_START
    if _holds_back(before) or denial.match(after) or denial.match(result):
        kind = Kind.OTHER
    start = vocabulary.STATED_START.search(after) if kind in (Kind.REPORT, Kind.OTHER) else None
    if start and not _holds_back(after[: start.start()]):
        raise Unclear("two events in one row; split it, or name it with --event KIND=TEXT")
    return kind


def _kind_without_keyword(event: str, result: str) -> Kind:
    if vocabulary.BYSTANDER.search(event):
        return Kind.OTHER
    if vocabulary.ACTIVE_RESULT.search(result):
        return Kind.RELEASE
    raise Unclear("an unknown kind of event; name it with --event KIND=TEXT")


def _holds_back(words: str) -> bool:
    """Whether the clause that leads up to a keyword negates or postpones it."""
    return bool(words and vocabulary.NOT_YET.search(re.split("[,;:.]", words)[-1]))
