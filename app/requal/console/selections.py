"""Incidents that a person has ticked. Each is sent as its id, a colon, and the count that they saw."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from requal.console.visits import parse
from requal.contract.base import Name, Request

MOST = 50


class _Selection(Request):
    incidents: dict[Name, Annotated[int, Field(ge=1, lt=2**63)]] = Field(max_length=MOST)


def counts(ticked: Iterable[str]) -> dict[str, int]:
    return parse(_Selection, {"incidents": dict(one.rpartition(":")[::2] for one in ticked)}).incidents
