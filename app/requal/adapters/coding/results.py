"""What the end of a call proves. Only an exit code or the tool's own answer counts, never "completed"."""

from typing import Any

from requal.client.outcomes import Outcome
from requal.contract.reports import ErrorReport
from requal.rules.sends import after_exit

OUTPUT_CHARS = 2_000


def of_command(exit_code: object, output: object) -> Outcome:
    result = {"exit_code": exit_code, "output": tail(output)}
    if not isinstance(exit_code, int) or after_exit(exit_code) == "unknown":
        return Outcome("unknown", result, ErrorReport(kind="timeout", message="The command was cut off."))
    if exit_code:
        return Outcome("failed", result, ErrorReport(kind="exit", message=f"It exited with {exit_code}."))
    return Outcome("succeeded", result)


def of_answer(content: Any, *, is_error: bool) -> Outcome:
    result = {"output": tail(text_of(content))}
    if is_error:
        return Outcome(
            "failed", result, ErrorReport(kind="refusal", message="The tool answered with an error.")
        )
    return Outcome("succeeded", result)


def of_refusal(message: str) -> Outcome:
    """The runtime itself turned the call down, after the gate had let it through."""
    return Outcome("not_applied", None, ErrorReport(kind="refusal", message=message))


def of_no_answer(message: str) -> Outcome:
    return Outcome("unknown", None, ErrorReport(message=message))


def text_of(content: Any) -> str:
    """`content` is a text, or MCP's list of blocks."""
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return str(content or "")


def tail(output: object) -> str:
    text = str(output or "")
    return text if len(text) <= OUTPUT_CHARS else f"[cut] {text[-OUTPUT_CHARS:]}"
