"""What hooks tell the launcher that started their runtime: JSON lines, in a file that it names."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VARIABLE = "REQUAL_JOURNAL"

Note = dict[str, Any]


def is_enabled() -> bool:
    return bool(os.environ.get(VARIABLE))


def write(kind: str, **fields: Any) -> None:
    if is_enabled():
        # One appending write, so that the notes of parallel hooks do not mix.
        with Path(os.environ[VARIABLE]).open("ab", buffering=0) as file:
            file.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0

    def read_new(self) -> list[Note]:
        with self.path.open("rb") as file:
            file.seek(self._offset)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole_lines + newline)
        return [json.loads(line) for line in whole_lines.splitlines()]


@contextmanager
def temporary() -> Iterator[Reader]:
    import tempfile

    with tempfile.TemporaryDirectory(prefix="requal-gate-") as folder:
        (path := Path(folder, "journal")).touch()
        yield Reader(path)
