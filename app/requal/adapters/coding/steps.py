"""An agent's steps, as they read in the attempt's log."""

import json
import textwrap
from typing import Any

from requal.adapters.coding import results


def call(tool: str, arguments: Any, command: str | None = None) -> str:
    return f"$ {command}" if command else f"> {tool} {json.dumps(arguments, ensure_ascii=False)}"


def answer(content: Any) -> str:
    return textwrap.indent(results.tail(results.text_of(content)).rstrip() or "(no output)", "  ")
