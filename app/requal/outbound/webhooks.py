"""Standard Webhooks: a signed POST, whose id stays the same on every try."""

import base64
import hmac
import time
from collections.abc import Sequence
from typing import NamedTuple

from requal.outbound.http import CallFailed, Outbound
from requal.rules import deliveries as rules

SECRET_PREFIX = "whsec_"
_GONE = 410


class Failure(NamedTuple):
    """Why a try failed, in words of our own: a receiver's or a library's may repeat a secret."""

    error: str
    may_have_arrived: bool = False
    final: bool = False
    retry_after: str = ""
    """The answer's header of that name."""

    @classmethod
    def of_answer(cls, status: int, retry_after: str) -> "Failure":
        error = f"it answered {status}" + (", and redirects are not followed" if 300 <= status < 400 else "")
        return cls(error, rules.may_have_arrived(status), retry_after=retry_after)


async def send(outbound: Outbound, url: str, secrets: Sequence[str], id_: str, body: bytes) -> Failure | None:
    # The receiver compares this with its own clock, so it is the time of sending and not the database's.
    sent_at = str(int(time.time()))
    signed = f"{id_}.{sent_at}.".encode() + body
    headers = {
        "webhook-id": id_,
        "webhook-timestamp": sent_at,
        "webhook-signature": " ".join(_signature(secret, signed) for secret in secrets),
    }
    try:
        reply = await outbound.post(url, body, headers, wants_body=False)
    except CallFailed as failed:
        return Failure(str(failed), failed.may_have_arrived)
    if 200 <= reply.status < 300:
        return None
    return Failure.of_answer(reply.status, reply.header("retry-after"))._replace(final=reply.status == _GONE)


def _signature(secret: str, signed: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    return f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
