"""The files by which any program, even a shell script, sends progress, usage, a checkpoint and an output."""

import json
import os
from pathlib import Path
from typing import Any

from requal.contract import documents, limits

VARIABLES = ("REQUAL_OUTPUT_FILE", "REQUAL_PROGRESS_FILE", "REQUAL_CHECKPOINT_FILE", "REQUAL_USAGE_FILE")


class Files:
    def __init__(self, folder: Path) -> None:
        self.output = folder / "output.json"
        self._progress = folder / "progress"
        self._checkpoint = folder / "checkpoint.json"
        self._usage = folder / "usage.json"
        self._seen: dict[Path, tuple[int, int, int]] = {}

    def environment(self) -> dict[str, str]:
        paths = [self.output, self._progress, self._checkpoint, self._usage]
        return dict(zip(VARIABLES, map(str, paths), strict=True))

    def new_progress(self) -> str | None:
        """The last line, if the file has changed."""
        return _last_line(self._progress) if self._has_changed(self._progress) else None

    def new_usage(self) -> Any:
        """The JSON on the last line; or in the whole file, where it takes several. Raises ValueError."""
        if not self._has_changed(self._usage) or (line := _last_line(self._usage)) is None:
            return None
        return documents.parse(line) if line.startswith("{") else _read_json(self._usage)

    def new_checkpoint(self) -> Any:
        """Raises ValueError for one that is not JSON, as it may be while half written."""
        return _read_json(self._checkpoint) if self._has_changed(self._checkpoint) else None

    def read_output(self) -> Any:
        return _read_json(self.output) if self.output.is_file() else None

    def _has_changed(self, path: Path) -> bool:
        if not path.is_file():  # reading a pipe could block for ever
            return False
        status = path.stat()
        before, self._seen[path] = self._seen.get(path), (status.st_ino, status.st_mtime_ns, status.st_size)
        return before != self._seen[path]


def _last_line(path: Path) -> str | None:
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))  # Windows PowerShell writes UTF-16
        file.seek(max(0, file.seek(0, os.SEEK_END) - limits.PROGRESS_BYTES))
        text = file.read(limits.PROGRESS_BYTES).decode(encoding, errors="replace")
    lines = text.strip().splitlines()
    return lines[-1].strip() if lines else None


def _read_json(path: Path) -> Any:
    """In UTF-8, -16 or -32. An empty file holds nothing."""
    if (size := path.stat().st_size) > limits.BODY_BYTES:
        raise ValueError(f"takes {size} bytes, and the limit is {limits.VALUE_BYTES}")
    content = path.read_bytes()
    try:
        return documents.parse(content) if content.strip() else None
    except ValueError as error:
        raise ValueError(f"is not JSON: {error}") from None
