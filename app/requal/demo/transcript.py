"""Prints a scenario, and checks every answer that it shows."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

from rich.text import Text

from requal.cli.output import Output
from requal.cli.text import printable
from requal.contract.errors import Refused
from requal.demo.waiting import DemoFailed

_WIDEST = 100
_LABEL_WIDTH = 44
_MARGINS = 7


class Transcript:
    def __init__(self, out: Output) -> None:
        self.checks = 0
        self._out = out
        self._width = max(min(shutil.get_terminal_size().columns, _WIDEST), 40)
        self._marks = "✓✗" if (sys.stdout.encoding or "").lower().startswith("utf") else "+!"

    def open(self, title: str, history: str) -> None:
        self._out.line()
        self._out.line(title, "bold underline")
        self._paragraph(history, "italic", indent=0)

    def say(self, text: str) -> None:
        self._out.line()
        self._paragraph(text, "", indent=2)

    def check(self, label: str, answer: object, expected: object, quote: str | None = None) -> None:
        """Show the service's answer, with any words of its own, and end the demo unless it is as expected."""
        is_right = answer == expected
        mark = Text(self._marks[0], "green") if is_right else Text(self._marks[1], "bold red")
        shown = self._out.verdict(_spelled(answer))
        shown.stylize("bold")
        label_width = min(_LABEL_WIDTH, self._width - _MARGINS - len(shown))
        row = Text.assemble(mark, " ", printable(label).ljust(label_width), " ", shown)
        self._out.table((), [[row]], indent=4)
        if quote:
            self._paragraph(f'"{quote}"', "dim", indent=8)
        if not is_right:
            raise DemoFailed(f"{label}: expected {_spelled(expected)}, and got {_spelled(answer)}.")
        self.checks += 1

    @contextmanager
    def refusal(self, label: str, code: str, *, quote: bool = False) -> Iterator[None]:
        """The call in the block must be refused with this code."""
        try:
            yield
        except Refused as refused:
            detail = refused.problem.detail if quote or refused.code != code else None
            self.check(label, f"refused: {refused.code}", f"refused: {code}", detail)
        else:
            self.check(label, "allowed", f"refused: {code}")

    def _paragraph(self, text: str, style: str, *, indent: int) -> None:
        margin = " " * indent
        for line in textwrap.wrap(
            text, self._width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
        ):
            self._out.line(line, style)


def _spelled(answer: object) -> str:
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    if isinstance(answer, list):
        return ", ".join(map(_spelled, answer)) or "none"
    return str(answer)
