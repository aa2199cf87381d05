"""Rewrite the generated parts of the docs from the code. A test fails until you do.

Run it with the project's Python. A page calls the functions here between cog's markers, and any arguments,
such as `--check`, go to cog.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module
from inspect import cleandoc
from pathlib import Path
from typing import get_args

from cogapp import Cog  # type: ignore[import-untyped]
from docstring_parser.attrdoc import AttributeDocstrings
from pydantic.fields import FieldInfo

from requal.cli.errors import Exit
from requal.contract import limits, states
from requal.rules import blockers
from requal.server.settings import Settings

ROOT = Path(__file__).parents[1]
# By the last word of a limit's name. The first unit that divides the limit is used.
_UNITS = {
    "BYTES": {"MiB": limits.MIB, "KiB": limits.KIB},
    "CHARS": {"characters": 1},
    "SECONDS": {"days": limits.DAY, "s": 1},
}


def settings_table() -> None:
    words = _docstrings(Settings)
    rows = []
    for name, field in Settings.model_fields.items():
        default = "" if field.default in (None, "", []) else f"`{str(field.default).lower()}`"
        rows.append((f"`REQUAL_{name.upper()}`", default, words[name] + _range(field)))
    _table(("Variable", "Default", "Meaning"), rows)


def limits_table() -> None:
    rows = [(words.removesuffix("."), _amount(name)) for name, words in _docstrings(limits).items()]
    _table(("What", "At most"), rows)


def exit_codes() -> None:
    words = _docstrings(Exit)
    for code in Exit:
        print(f"- `{code.value}`: {words[code.name]}")


def blocker_codes() -> None:
    print(", ".join(f"`{code}`" for code in get_args(blockers.Code)) + ".")


def route_callers() -> None:
    """From the access matrix, whose test tries each route with every kind of token."""
    matrix = import_module("tests.api.access.world")
    callers = {
        "An admin": matrix.ADMIN,
        "An approver": matrix.APPROVERS,
        "A coordinator": matrix.COORDINATORS,
        "An approver or a coordinator": matrix.APPROVERS | matrix.COORDINATORS,
        "A reviewer": matrix.REVIEWERS,
        "A worker": matrix.WORKERS,
        "The attempt's token, or its worker's": matrix.OWN_ATTEMPT,
        "The holder of the grant": {"coordinator"},
        "Every role": matrix.READERS,
        "Every token": matrix.ANY_TOKEN,
    }
    names = {frozenset(allowed): name for name, allowed in callers.items()}
    routes = defaultdict(list)
    for table in import_module("tests.api.access.test_every_route").TABLES.values():
        for route, case in table.items():
            is_open_read = route.startswith("GET") and case.allowed >= matrix.READERS
            if not is_open_read and "/batch/" not in route:
                short = re.sub(r"{\w+_id}", "{id}", route).replace("/v1", "").removeprefix("POST ")
                routes[names[frozenset(case.allowed)]].append(f"`{short}`")
    for name in callers:
        print(f"- **{name}:** {', '.join(routes[name])}")


def vocabulary(name: str) -> None:
    words = _docstrings(states)[name]
    if missing := set(get_args(getattr(states, name))) - set(re.findall(r"`(\w+)`", words)):
        raise ValueError(f"The docstring of {name} leaves out {missing}.")
    print(words)


def _docstrings(owner: object) -> dict[str, str]:
    found = AttributeDocstrings().get_attr_docs(owner)
    return {name: cleandoc(words) for name, (words, _, _) in found.items()}


def _range(field: FieldInfo) -> str:
    bounds = [getattr(rule, end) for end in ("ge", "le") for rule in field.metadata if hasattr(rule, end)]
    return " From {:,} to {:,}.".format(*bounds) if len(bounds) == 2 else ""


def _amount(name: str) -> str:
    value = getattr(limits, name)
    for unit, size in _UNITS.get(name.rpartition("_")[2], {}).items():
        if value % size == 0:
            return f"{value // size:,} {unit}"
    return f"{value:,}"


def _table(headers: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def main(options: list[str]) -> int:
    pages = [str(page) for page in ROOT.glob("docs/*.md") if "[[[cog" in page.read_text(encoding="utf-8")]
    prologue = "from scripts.reference import *"
    return int(Cog().main(["cog", "-P", "-I", str(ROOT), "-p", prologue, *options, *pages]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["-r"]))
