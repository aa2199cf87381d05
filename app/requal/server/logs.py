"""Logging to stderr: text for a person at a terminal, JSON lines for a collector."""

import json
import logging
import os
import sys
from datetime import UTC, datetime

from requal.server.errors import SetupError

_LEVELS = ("debug", "info", "warning", "error", "critical")
_FORMATS = ("text", "json")

# At `info` these narrate their own workings, and the HTTP clients print URLs, which may hold secrets.
_QUIET_LIBRARIES = (
    "alembic",
    "apprise",
    "asyncio",
    "authlib",
    "filelock",
    "httpcore",
    "httpx",
    "mcp",
    "urllib3",
    "uvicorn",
)

# Even their errors quote a target's URL or its answers. The SDK's session logs as "client".
_SILENT_LIBRARIES = ("client", "httpx2", "mcp.client", "mcp.shared")

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def configure() -> None:
    """Read REQUAL_LOG_FORMAT and REQUAL_LOG_LEVEL, and replace the root logger's handlers."""
    level = logging.getLevelNamesMapping()[_choice("REQUAL_LOG_LEVEL", _LEVELS, "info").upper()]
    style = _choice("REQUAL_LOG_FORMAT", _FORMATS, "text" if sys.stderr.isatty() else "json")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(TextFormatter() if style == "text" else JsonFormatter())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _QUIET_LIBRARIES:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))
    for name in _SILENT_LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # It warns with a traceback at each try to reconnect, which would bury our own line about the outage.
    logging.getLogger("asyncpg.pool").setLevel(max(level, logging.ERROR))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        entry |= {name: value for name, value in _extra(record).items() if name not in entry}
        try:
            return json.dumps(entry, default=str, allow_nan=False)
        except (TypeError, ValueError):
            return json.dumps({name: str(value) for name, value in entry.items()})


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={_word(value)}" for name, value in _extra(record).items())
        line = _printable(f"{_time(record)} {record.levelname:<7} {record.getMessage()}{fields}")
        if not record.exc_info:
            return line
        trace = self.formatException(record.exc_info).split("\n")
        return "\n    ".join([line, *map(_printable, trace)])


def _choice(variable: str, choices: tuple[str, ...], default: str) -> str:
    value = os.environ.get(variable, "").strip().lower() or default
    value = "warning" if value == "warn" else value
    if value not in choices:
        raise SetupError(f"{variable} must be one of {', '.join(choices)}.")
    return value


def _time(record: logging.LogRecord) -> str:
    return (
        datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )


def _extra(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}


def _word(value: object) -> str:
    text = str(value)
    return json.dumps(text, ensure_ascii=False) if not text or " " in text or '"' in text else text


def _printable(text: str) -> str:
    """A caller's text must not start a line of its own, or steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
