"""How the gateway reaches a target, and how it can tell what became of a send."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from requal.contract import limits
from requal.contract.base import Answer, Expression, Label, Request
from requal.contract.documents import exact_text

Url = Annotated[str, Field(max_length=limits.URL_CHARS, pattern=r"^https?://[!-~]+$")]
HeaderName = Annotated[str, Field(max_length=limits.NAME_CHARS, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
Patterns = Annotated[list[Label], Field(max_length=limits.TARGET_ITEMS)]

_HeaderValue = Annotated[str, Field(max_length=limits.URL_CHARS, pattern=r"^[!-~]([ -~]*[!-~])?$")]
_Variable = Annotated[str, Field(max_length=limits.NAME_CHARS, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Text = Annotated[
    str,
    Field(max_length=limits.URL_CHARS),
    BeforeValidator(lambda value: exact_text(value) if isinstance(value, str) else value),
]


class ConnectionRequest(Request):
    """In `url`, `headers`, `command` and `env`, `${NAME}` stands for a secret.

    In `headers` and `env`, `(kept)` stands for the value that the target has.
    """

    kind: Literal["http", "mcp"]
    url: Url | None = None
    """For `http`, the base that no request can leave."""
    headers: dict[HeaderName, _HeaderValue] = Field(default={}, max_length=limits.TARGET_ITEMS)
    command: list[_Text] | None = Field(default=None, min_length=1, max_length=limits.TARGET_ITEMS)
    """For `mcp`, in place of `url`: a server to run on Requal's machine."""
    env: dict[_Variable, _Text] = Field(default={}, max_length=limits.TARGET_ITEMS)
    """The command's whole environment."""
    timeout_seconds: int = Field(default=30, ge=1, le=limits.SEND_SECONDS)
    """For one call, to the last byte of its answer."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if self.kind == "http" and (self.url is None or self.command):
            raise ValueError("the kind http takes a url, and no command")
        if (self.url is None) == (self.command is None):
            raise ValueError("give either a url or a command")
        if self.env if self.url else self.headers:
            raise ValueError("headers go with a url, and env with a command")
        return self


class Connection(Answer):
    """An admin sees it as it was set, but `(kept)` for each header or variable that names no secret.

    Others see its kind, its time limit and its URL's scheme and host.
    """

    kind: Literal["http", "mcp"]
    url: str | None = None
    headers: dict[str, str] = {}
    command: list[str] | None = None
    env: dict[str, str] = {}
    timeout_seconds: int


class EvidenceRequest(Request):
    """A read that can prove that a send was applied. It never proves that one was not.

    Its CEL sees the operation's `action`, `arguments` and `idempotency_key`, and then the read's `answer`.
    """

    action: Label
    """The operations that it speaks of. `*` stands for any text."""
    read: Label
    """The action to read. CEL in braces is filled in: `GET /v1/refunds?charge={arguments.body.charge}`."""
    arguments: Expression | None = None
    """CEL for the read's arguments."""
    applied: Expression
    """CEL that is true only if the answer shows this very operation's effect."""
    result: Expression | None = None
    """CEL for what the target would have answered."""


class Evidence(Answer):
    action: str
    read: str
    arguments: str | None = None
    applied: str
    result: str | None = None
