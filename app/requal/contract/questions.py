"""Questions that an attempt puts to a person."""

from datetime import datetime

from pydantic import Field

from requal.contract import limits
from requal.contract.base import Answer, Label, Reason, Request, example
from requal.contract.states import QuestionState


class QuestionRequest(Request):
    model_config = example(text="Which region goes first?", options=["eu", "us"])

    text: Reason
    key: Label | None = None
    """The same key returns the same question, with its answer, in any attempt. Defaults to the text."""
    options: list[Label] = Field(default=[], max_length=limits.QUESTION_OPTIONS)
    """If given, the answer must be one of them."""


class Reply(Request):
    model_config = example(answer="eu")

    answer: Reason


class Question(Answer):
    id: str
    task_id: str
    attempt_id: str
    state: QuestionState
    key: str | None
    text: str
    options: list[str]
    asked_by: str
    created_at: datetime
    answer: str | None
    answered_by: str | None
    answered_at: datetime | None
