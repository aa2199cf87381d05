"""The rules of policy, and what they would make of a request."""

from typing import Any

from pydantic import field_validator
from starlette.responses import Response

from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract import documents
from requal.contract.base import Label, Request
from requal.contract.errors import NotFound, invalid_request
from requal.contract.policies import PolicyExplanation, PolicyTest
from requal.services.monitoring import policy_use
from requal.services.operations import policy_tests

_PAGE_ITEMS = 25


class _Filter(Request):
    target: Label | None = None


class _Typed(PolicyTest):
    @field_validator("arguments", mode="before")
    @classmethod
    def _from_json(cls, text: str) -> Any:
        try:
            return documents.parse(text)
        except ValueError as error:
            raise ValueError(f"is not JSON: {error}") from None


async def search(visit: Visit) -> Response:
    target = parse(_Filter, visit.query("target")).target
    rules = await visit.read(policy_use.search, target, visit.paging(_PAGE_ITEMS))
    typed = visit.sent("trial/policy")
    explanation = await _explain(visit, typed) if typed else None
    return visit.render("policies.html", rules=rules, explanation=explanation)


async def _explain(visit: Visit, typed: Form) -> PolicyExplanation | None:
    given = visit.filters(_Typed, typed.only("target", "action", "arguments", "task_id", "principal"))
    try:
        return await visit.read(policy_tests.explain, given) if given else None
    except NotFound:
        mistake = {"loc": ["task_id"], "type": "value_error", "msg": "there is no such task"}
        visit.refusal = invalid_request([mistake]).problem
        return None
