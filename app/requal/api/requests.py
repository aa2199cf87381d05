"""Reading a request's credential, key and body, each within its limit."""

import asyncio
import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.types import Receive, Scope

from requal.contract import documents, limits
from requal.contract.base import NAME_PATTERN
from requal.contract.errors import Refused, invalid_request, refusal

M = TypeVar("M", bound=BaseModel)

_NAME = re.compile(NAME_PATTERN)
_KEY = re.compile(rf"[ -~]{{1,{limits.IDEMPOTENCY_KEY_CHARS}}}")
# Pydantic describes all of a body's errors or none, and each description takes a kilobyte.
_ERRORS_DESCRIBED = 20_000
# Large bodies are parsed one at a time, to bound memory. A checkpoint must not wait for the largest.
_MEDIUM_BODY_BYTES = 2 * limits.VALUE_BYTES
_MEDIUM_PARSER, _LARGE_PARSER = ThreadPoolExecutor(1), ThreadPoolExecutor(1)


class JsonRequest(Request):
    """Its body is JSON whatever the Content-Type says, since a bare `curl -d` calls it a form."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self._parsed: Any = None
        self._first_headers: dict[bytes, bytes] = dict(reversed(scope["headers"]))

    def _header(self, name: bytes) -> str:
        return self._first_headers.get(name, b"").decode("latin-1")

    def bearer_token(self) -> str:
        scheme, _, token = self._header(b"authorization").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise refusal("unauthenticated", "Send a token in the header Authorization: Bearer TOKEN.")
        return token.strip()

    def workspace(self) -> str | None:
        name = self._header(b"requal-workspace") or None
        if name is not None and not (len(name) <= limits.NAME_CHARS and _NAME.fullmatch(name)):
            raise refusal(
                "invalid_request",
                f"Requal-Workspace takes up to {limits.NAME_CHARS} letters, digits and . _ : @ -",
            )
        return name

    def idempotency_key(self) -> str | None:
        if b"idempotency-key" not in self._first_headers:
            return None
        given = self._header(b"idempotency-key")
        key = given[1:-1] if len(given) >= 2 and given[0] == given[-1] == '"' else given
        if not _KEY.fullmatch(key):
            raise refusal(
                "invalid_request",
                f"Idempotency-Key takes 1 to {limits.IDEMPOTENCY_KEY_CHARS} printable ASCII characters.",
            )
        return key

    async def fingerprint(self) -> str:
        where = f"{self.workspace() or 'default'} {self.scope['path']} ".encode(errors="replace")
        return hashlib.sha256(where + await self.body()).hexdigest()

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = (await self.exact_body()).strip() or b"{}"
        return self._body

    async def exact_body(self) -> bytes:
        declared = self._header(b"content-length")
        if declared.isdecimal() and int(declared) > limits.BODY_BYTES:
            raise _too_large()
        received = bytearray()
        async for chunk in self.stream():
            received += chunk
            if len(received) > limits.BODY_BYTES:
                raise _too_large()
        return bytes(received)

    async def parse(self) -> None:
        body = await self.body()
        if len(body) <= limits.LARGE_BODY_BYTES:
            self._parsed = _object_in(body)
        else:
            field = getattr(self.scope.get("route"), "body_field", None)
            parser = _MEDIUM_PARSER if len(body) <= _MEDIUM_BODY_BYTES else _LARGE_PARSER
            self._parsed = await asyncio.get_running_loop().run_in_executor(
                parser, _read_large, body, field and field.field_info.annotation
            )

    def declare_json(self) -> Self:
        headers = [pair for pair in self.scope["headers"] if pair[0] != b"content-type"]
        self.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        return self

    async def json(self) -> Any:
        return self._parsed


def _object_in(body: bytes) -> dict[str, Any]:
    try:
        parsed = documents.parse(body)
    except ValueError as error:
        reason = documents.clean_text(str(error)).partition(";")[0]
        raise refusal("invalid_request", f"The body is not JSON that Requal can read: {reason}.") from None
    if not isinstance(parsed, dict):
        raise refusal("invalid_request", "The body must be a JSON object.")
    return parsed


def _read_large(body: bytes, model: type[BaseModel] | None) -> BaseModel | dict[str, Any]:
    """Runs on a thread, so that heartbeats are answered meanwhile. The route takes a model as it is."""
    if documents.has_more_values(body, limits.BODY_VALUES):
        raise refusal(
            "body_too_large",
            f"A request may hold {limits.BODY_VALUES} JSON values. Split the batch, or link to the data.",
        )
    return validated(model, _object_in(body)) if model else _object_in(body)


def validated(model: type[M], given: Any) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        if (count := error.error_count()) <= _ERRORS_DESCRIBED:
            refused = invalid_request(error.errors(include_url=False, include_input=False))
        else:
            detail = f"{count} fields are unknown or invalid. Send a small part to learn which."
            refused = refusal("invalid_request", detail)
    raise refused  # out here, it does not keep the errors alive as its context


def _too_large() -> Refused:
    return refusal(
        "body_too_large",
        f"A request may have {limits.BODY_BYTES} bytes. Split the batch, or link to large data.",
    )
