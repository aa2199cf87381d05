"""Reading a request's credential, key and body, each within its limit."""

import hashlib
import re
from typing import Any

from fastapi import Request

from requal.contract import documents, limits
from requal.contract.base import NAME_PATTERN
from requal.contract.errors import Refused, refusal

_NAME = re.compile(NAME_PATTERN)
_KEY = re.compile(rf"[ -~]{{1,{limits.IDEMPOTENCY_KEY_CHARS}}}")


class JsonRequest(Request):
    """Its body is JSON whatever the Content-Type says, since a bare `curl -d` calls it a form."""

    _parsed: Any = None

    def bearer_token(self) -> str:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise refusal("unauthenticated", "Send a token in the header Authorization: Bearer TOKEN.")
        return token.strip()

    def workspace(self) -> str | None:
        name = self.headers.get("requal-workspace") or None
        if name is not None and not (len(name) <= limits.NAME_CHARS and _NAME.fullmatch(name)):
            raise refusal(
                "invalid_request",
                f"Requal-Workspace takes up to {limits.NAME_CHARS} letters, digits and . _ : @ -",
            )
        return name

    def idempotency_key(self) -> str | None:
        if (given := self.headers.get("idempotency-key")) is None:
            return None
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
            declared = self.headers.get("content-length", "")
            if declared.isdecimal() and int(declared) > limits.BODY_BYTES:
                raise _too_large()
            received = bytearray()
            async for chunk in self.stream():
                received += chunk
                if len(received) > limits.BODY_BYTES:
                    raise _too_large()
            self._body = bytes(received).strip() or b"{}"
        return self._body

    async def parse(self) -> None:
        try:
            self._parsed = documents.parse(await self.body())
        except ValueError as error:
            reason = documents.clean_text(str(error)).partition(";")[0]
            raise refusal(
                "invalid_request", f"The body is not JSON that Requal can read: {reason}."
            ) from None
        if not isinstance(self._parsed, dict):
            raise refusal("invalid_request", "The body must be a JSON object.")
        headers = [pair for pair in self.scope["headers"] if pair[0] != b"content-type"]
        self.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        del self._headers

    async def json(self) -> Any:
        return self._parsed


def _too_large() -> Refused:
    return refusal(
        "body_too_large",
        f"A request may have {limits.BODY_BYTES} bytes. Split the batch, or link to large data.",
    )
