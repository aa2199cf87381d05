"""Secrets, which admins set and targets use as `${NAME}`. No answer holds a value."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from requal.contract import documents, limits
from requal.contract.base import Answer, Request, example

SecretName = Annotated[str, Field(max_length=limits.NAME_CHARS, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class SecretRequest(Request):
    model_config = example(value="sk_test_example")

    value: Annotated[
        str,
        Field(min_length=1, max_length=limits.SECRET_CHARS, repr=False),
        AfterValidator(documents.exact_text),
    ]
    """Stored encrypted, and never shown again."""


class Secret(Answer):
    name: str
    set_by: str
    set_at: datetime
