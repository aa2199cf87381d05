"""Whether a request carries a field that an expression reads, but not as the expression expects it.

Many targets ignore letter case or take "true" for true, and many HTTP servers merge the query with the body,
nest `a[b]` or parse any body. So `has(arguments.body.force)` would be false of `?force=1`, which they obey.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from requal.contract import limits
from requal.rules.http_requests import folded, is_opaque, root_of

_Path = tuple[str, ...]
_Reads = tuple[tuple[_Path, frozenset[str]], ...]

_PARTS = ("query", "body")
_STEP = re.compile(r"""\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*['"]([^'"]+)['"]\s*\])""")
_PATH = rf"\barguments(?P<steps>(?:{_STEP.pattern})*)"
_WHOLE_PATH = rf"{_PATH}(?!\s*[.\[])"
_LITERAL = r"""(?:(?P<boolean>\b(?:true|false)\b)|(?P<number>-?\b\d+)|(?P<string>['"]))"""
_READS = [re.compile(_PATH), re.compile(rf"""['"](?P<member>[^'"]+)['"]\s*in\s+{_WHOLE_PATH}""")]
_COMPARISONS = [
    re.compile(rf"{_PATH}\s*[=!]=\s*{_LITERAL}"),
    re.compile(rf"{_LITERAL}\s*[=!]=\s*{_WHOLE_PATH}"),
]
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


class Fields:
    def __init__(self, arguments: Any, *, is_http: bool) -> None:
        self._arguments, self._is_http = arguments, is_http and isinstance(arguments, dict)
        self._names: dict[_Path, dict[str, list[str]]] = {}
        self._missed: dict[_Reads, str | None] = {}  # many rules read the same few fields

    def missed_by(self, source: str) -> str | None:
        """Why the expression may not see what the target will, if that is so."""
        if (reads := _read_by(source)) not in self._missed:
            types = dict(reads)
            self._missed[reads] = next((why for read in types for why in self._misses(read, types)), None)
        return self._missed[reads]

    def _misses(self, read: _Path, reads: dict[_Path, frozenset[str]]) -> Iterator[str]:
        name, places = read[-1], [read[:-1]]
        if self._is_http and len(read) == 2 and read[0] in _PARTS:
            places = [(part,) for part in _PARTS]
            if is_opaque(self._arguments) and read[0] == "body" and name not in ("digest", "bytes"):
                yield f"it reads {_told(read)}, which is neither JSON nor a form"
        for place in places:
            for given in self._names_in(place).get(root_of(name), ()):
                if (*place, given) not in reads and _overlap(given, name):
                    yield f"it reads {_told(read)}, and the request has {_told((*place, given))}"
        if (
            (types := reads[read])
            and (value := self._at(read)) is not None
            and _TYPES.get(type(value)) not in types
        ):
            yield f"it compares {_told(read)} with a {min(types)}, and the request has another type"

    def _names_in(self, place: _Path) -> dict[str, list[str]]:
        """By the variable that each sets."""
        if place not in self._names:
            self._names[place] = defaultdict(list)
            for name in found if isinstance(found := self._at(place), dict) else ():
                self._names[place][root_of(name)].append(name)
        return self._names[place]

    def _at(self, path: _Path) -> Any:
        value = self._arguments
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value


@lru_cache(10 * limits.POLICIES)
def _read_by(source: str) -> _Reads:
    """Each field that it names or passes through, with the types of the literals that it is compared with."""
    reads: dict[_Path, set[str]] = {}
    for found in (found.groupdict() for one in _READS + _COMPARISONS for found in one.finditer(source)):
        steps = [dotted or quoted for dotted, quoted in _STEP.findall(found["steps"])]
        path = tuple(filter(None, [*steps, found.get("member")]))
        for depth in range(1, len(path) + 1):
            reads.setdefault(path[:depth], set())
        if path:
            reads[path].update(filter(found.get, _TYPES.values()))
    return tuple((path, frozenset(types)) for path, types in reads.items())


def _overlap(one: str, other: str) -> bool:
    shorter, longer = sorted((f"{folded(one)}[", f"{folded(other)}["), key=len)
    return longer.startswith(shorter)


def _told(path: _Path) -> str:
    return f"{path[-1][:80]!r} in the {'.'.join(path[:-1])[:80] or 'arguments'}"
