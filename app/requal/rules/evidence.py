"""The CEL in a target's `evidence`."""

import re
from collections.abc import Sequence

from requal.contract.connections import EvidenceRequest
from requal.contract.errors import refusal
from requal.rules.expressions import ANY, TEXT, ExpressionError, Language
from requal.rules.patterns import matches

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

_OPERATION = {"action": TEXT, "arguments": ANY, "idempotency_key": TEXT}
BEFORE_READ, AFTER_READ = Language(_OPERATION), Language({**_OPERATION, "answer": ANY})


def about(listed: Sequence[EvidenceRequest], action: str) -> EvidenceRequest | None:
    return next((evidence for evidence in listed if matches(action, evidence.action)), None)


def check(listed: Sequence[EvidenceRequest]) -> None:
    for number, evidence in enumerate(listed):
        field = "read"
        try:
            for source in PLACEHOLDER.findall(evidence.read):
                BEFORE_READ.check(source, "string", "int")
            field = "arguments"
            BEFORE_READ.compile(evidence.arguments or "{}")
            field = "applied"
            AFTER_READ.check(evidence.applied, "bool")
            field = "result"
            AFTER_READ.compile(evidence.result or "null")
        except ExpressionError as error:
            raise refusal("invalid_request", f"evidence.{number}.{field} does not compile: {error}") from None
