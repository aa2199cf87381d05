"""Whether an HTTP request carries a field that an expression reads, but not where it looks.

Many servers merge the query with the body, ignore letter case, nest `a[b]` or parse any body. So
`has(arguments.body.force)` would be false of `?force=1`, though the target obeys it.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from requal.contract import limits
from requal.rules.http_requests import folded, is_opaque, root_of

_PARTS = ("query", "body")
_PART = r"""arguments\s*(?:\.\s*|\[\s*['"])(?P<part>query|body)\b(?:['"]\s*\])?"""
_TEXT = r"""['"](?P<name>[^'"]+)['"]"""
_READS = [
    re.compile(rf"{_PART}\s*\.\s*(?P<name>\w+)\b(?!\s*\()"),
    re.compile(rf"{_PART}\s*\[\s*{_TEXT}"),
    re.compile(rf"{_TEXT}\s*in\s+{_PART}(?!\s*[.\[])"),
]


class _Field(NamedTuple):
    part: str
    name: str

    def __str__(self) -> str:
        return f"{self.name[:80]!r} in the {self.part}"

    def overlaps(self, other: "_Field") -> bool:
        shorter, longer = sorted((f"{folded(self.name)}[", f"{folded(other.name)}["), key=len)
        return longer.startswith(shorter)


class Fields:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments
        self._by_root: defaultdict[str, list[_Field]] = defaultdict(list)
        for part in _PARTS:
            for name in found if isinstance(found := arguments.get(part), dict) else ():
                self._by_root[root_of(name)].append(_Field(part, name))

    def missed_by(self, source: str) -> str | None:
        """Why the expression may not see what the target will, if that is so."""
        reads = _read_by(source)
        for read in reads:
            if is_opaque(self._arguments) and read.part == "body" and read.name not in ("digest", "bytes"):
                return f"it reads {read}, which is neither JSON nor a form"
            for given in self._by_root.get(root_of(read.name), ()):
                if given not in reads and given.overlaps(read):
                    return f"it reads {read}, and the request has {given}"
        return None


@lru_cache(10 * limits.POLICIES)
def _read_by(source: str) -> list[_Field]:
    return [_Field(found["part"], found["name"]) for read in _READS for found in read.finditer(source)]
