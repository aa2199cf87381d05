"""How a command ended, from Codex's transcript, for when its events do not say.

They leave out a command that fails at once with words such as "permission denied", and show one that seems to
hold a secret in a form that cannot be matched. The transcript has both under the id that the hook saw. Codex
does not promise its format, so whatever is not understood here proves nothing.
"""

import re
from pathlib import Path
from typing import Any

from requal.adapters.coding import results
from requal.adapters.coding.runtime import as_event
from requal.client.outcomes import Outcome

_EXIT = re.compile(r"^Process exited with code (-?[0-9]{1,10})$", re.MULTILINE)
# Another hook, or one of the user's rules, kept the call from starting.
_REFUSAL = re.compile(
    r"(Command|Tool call) blocked by PreToolUse hook"
    r'|exec_command failed: CreateProcess \{ message: "Rejected\('
)


def outcome(path: str, call_id: str) -> Outcome | None:
    try:
        with Path(path).open(encoding="utf-8", errors="replace") as transcript:
            entries = (as_event(line).get("payload") for line in transcript if call_id in line)
            return next(filter(None, (_ending(entry, call_id) for entry in entries)), None)
    except OSError:
        return None


def _ending(entry: Any, call_id: str) -> Outcome | None:
    match entry:
        case {"type": "item_completed", "item": {"exit_code": int(code)} as item} if (
            item.get("id") == call_id
        ):
            return results.of_command(code, item.get("aggregated_output"))
        case {"type": "function_call_output", "output": str(text)} if entry.get("call_id") == call_id:
            # Only Codex's own heading counts: the command may print anything.
            if _REFUSAL.match(text):
                return results.of_refusal(text)
            heading, divider, output = text.partition("\nOutput:\n")
            if divider and (found := _EXIT.search(heading)):
                return results.of_command(int(found[1]), output)
    return None
