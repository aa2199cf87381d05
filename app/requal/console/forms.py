"""Reading a form within its limit, and telling ours from one that another site forged."""

import hmac
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import Request

from requal.contract import limits
from requal.contract.errors import Refused, refusal

_FORM_BYTES = 256 * limits.KIB  # the longest reason, in four-byte characters, percent-encoded
_FORM_FIELDS = 120  # a page of ticked rows, and the fields around them


class Form(dict[str, str]):
    """The fields that were filled in."""

    def __init__(self, fields: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__(fields)
        self.fields = fields

    def all(self, name: str) -> list[str]:
        """Of a name that several checkboxes share."""
        return [value for given, value in self.fields if given == name]

    def only(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names if name in self}


async def read(request: Request) -> Form:
    if not _is_same_origin(request):
        raise _forged("This form was sent from another site, so nothing was done.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _FORM_BYTES:
            raise refusal("body_too_large", f"A form may have {_FORM_BYTES} bytes. Shorten what you wrote.")
    try:
        fields = parse_qsl(body.decode(errors="replace"), max_num_fields=_FORM_FIELDS)
    except ValueError:
        raise refusal("invalid_request", f"A form may have {_FORM_FIELDS} fields.") from None
    return Form([(name, value.replace("\r\n", "\n")) for name, value in fields if not value.isspace()])


def new_ticket(token: str) -> str:
    """Proves that a form came from a page that this token was shown. It is also its Idempotency-Key."""
    return _ticket(token, secrets.token_hex(16))


def require_ticket(form: Form, token: str) -> str:
    ticket = form.get("ticket", "")
    if not hmac.compare_digest(ticket.encode(), _ticket(token, ticket.partition(".")[0]).encode()):
        raise _forged("This form is not from your present sign-in, so nothing was done. Reload the page.")
    return ticket


def _ticket(token: str, nonce: str) -> str:
    return f"{nonce}.{hmac.digest(token.encode(), f'console form {nonce}'.encode(), 'sha256').hex()}"


def _is_same_origin(request: Request) -> bool:
    """Browsers send one of these headers with every POST, and no page can alter them."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


def _forged(detail: str) -> Refused:
    refused = refusal("no_access", detail)
    refused.problem.code, refused.problem.title = "forged_form", "The form was refused"
    return refused
