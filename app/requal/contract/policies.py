"""Policy: which operations may go ahead, need people, or are forbidden."""

from datetime import datetime

from requal.contract.base import Answer, Label, Request, example
from requal.contract.states import PolicyDecision


class PolicyRequest(Request):
    model_config = example(target="staging*", action="deploy", decision="allow")

    target: Label = "*"
    """A name, in which `*` stands for any text."""
    action: Label = "*"
    decision: PolicyDecision


class Policy(Answer):
    id: str
    target: str
    action: str
    decision: PolicyDecision
    set_by: str
    set_at: datetime
