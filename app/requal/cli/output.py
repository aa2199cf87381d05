"""All that commands print: lines, fields and tables for people, or JSON for programs."""

import json
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

import click
from pydantic_core import to_jsonable_python
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from requal.cli.text import exact, moment, printable

T = TypeVar("T")

_GAP = 2
_NARROWEST_WRAP = 24
_COLOURS = {
    "green": "pass progressing eligible satisfied delivered accepted done succeeded effective approved"
    " ran working green",
    "yellow": "warn warning waiting pending stopping awaiting_approval in_flight received open detected"
    " suppressed skipped yellow",
    "red": "fail failed stalled lost stale unknown rejected interrupted denied critical gone"
    " missed broken red",
}
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words.split()}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Output:
    """Text is never read as markup, and reaches the terminal only through `printable` or `exact`."""

    def __init__(self, *, as_json: bool = False, flags: Sequence[str] = (), stderr: bool = False) -> None:
        self.as_json = as_json
        self._flags = flags
        stream = sys.stderr if stderr else sys.stdout
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
        self._console = _Console(stderr=stderr, soft_wrap=True)

    @property
    def aside(self) -> "Output":
        """Standard error, for what a program that reads the output should not meet."""
        return Output(flags=self._flags, stderr=True)

    def show(self, answer: T, render: Callable[["Output", T], None] | str) -> None:
        """The answer as JSON, or else as `render` draws it, or the sentence that stands for it."""
        if self.as_json:
            self.json(answer)
        elif isinstance(render, str):
            self.line(render)
        else:
            render(self, answer)

    def json(self, value: Any, *, indent: int | None = 2) -> None:
        # In ASCII, so that it is safe on a terminal too.
        click.echo(json.dumps(to_jsonable_python(value), indent=indent))

    def line(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(printable(text), style))

    def heading(self, text: str) -> None:
        self.line()
        self.line(text, "bold")

    def quotation(self, text: str) -> None:
        """Text of several lines, marked so that none can pass for ours."""
        for line in text.replace("\r\n", "\n").expandtabs(4).split("\n"):
            self.line(f"  | {line}")

    def document(self, value: Any) -> None:
        self._console.print(Text("\n".join(f"  {line}" for line in exact(value, indent=2).split("\n"))))

    def fields(self, fields: Mapping[str, object]) -> None:
        """Names and values, but for those that have no value."""
        rows = [(Text(name, "dim"), value) for name, value in fields.items() if value not in (None, "", [])]
        self.table((), rows)

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]], *, indent: int = 0) -> None:
        """Nothing is cut, so that an id can be copied. On a terminal the last column wraps."""
        cells = [[self._cell(value) for value in row] for row in rows]
        if headers:
            cells.insert(0, [Text(header.upper(), "bold") for header in headers])
        widths = [max(cell_len(cell.plain) for cell in column) + _GAP for column in zip(*cells, strict=True)]
        with self._console:
            for row in cells:
                self._console.print(self._row(row, widths[:-1], indent))

    def command(self, *words: str) -> str:
        """A command that can be pasted, and that reaches the same server and workspace as this one."""
        return shlex.join(["requal", *words, *self._flags])

    def next_steps(self, steps: Iterable[tuple[str, Sequence[str]]], heading: str = "Next") -> None:
        """Each is a sentence, and the words of the command that goes with it, if one does."""
        if unique := list(dict.fromkeys((why, tuple(words)) for why, words in steps)):
            self.heading(heading)
        for why, words in unique:
            self.line(f"  {why}")
            if words:
                self.line(f"    {self.command(*words)}", "cyan")

    @staticmethod
    def verdict(word: str) -> Text:
        """A state or a verdict, in the colour of its news."""
        return Text(printable(word), _COLOUR_OF.get(word, ""))

    def _row(self, row: Sequence[Text], widths: Sequence[int], indent: int) -> Text:
        line = Text(" " * indent)
        for cell, width in zip(row, widths, strict=False):
            line.append(cell).append(" " * (width - cell_len(cell.plain)))
        margin = indent + sum(widths)
        room = self._console.width - margin
        wraps = self._console.is_terminal and room >= _NARROWEST_WRAP and " " in row[-1].plain
        line.append(Text("\n" + " " * margin).join(row[-1].wrap(self._console, room)) if wraps else row[-1])
        line.rstrip()
        return line

    def _cell(self, value: object) -> Text:
        match value:
            case Text():
                return value
            case None | []:
                return Text("-", "dim")
            case bool():
                return Text("yes" if value else "no")
            case datetime():
                return Text(moment(value))
            case list():
                return Text(printable(", ".join(map(str, value))))
        return Text(printable(str(value)))
