"""The gateway's calls to a target of the kind `http`."""

import json
import math
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, quote, urljoin, urlsplit

from requal.contract import _statuses, limits
from requal.contract._headers import retry_after_seconds
from requal.contract.errors import refusal
from requal.contract.reports import ErrorReport
from requal.outbound import http
from requal.outbound.http import CallFailed, Outbound
from requal.outbound.transports import Endpoint, Outgoing, Reply, Sent
from requal.rules import http_requests
from requal.rules.http_requests import root_of
from requal.rules.secrets import Scrubber

# They speak of the connection or of the bytes as they came, hold a credential, or would act on our origin.
_DROPPED = {
    *("connection", "keep-alive", "upgrade", "trailer", "transfer-encoding", "date", "server", "alt-svc"),
    *("content-length", "content-encoding", "content-md5", "content-digest", "digest"),
    *("set-cookie", "authorization", "www-authenticate", "proxy-authenticate"),
    *("strict-transport-security", "content-security-policy", "x-content-type-options", "clear-site-data"),
}
_DROPPED_PREFIXES = ("requal-", "access-control-")
_LAST_STATUS = 599
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class HttpTransport:
    def __init__(self, outbound: Outbound) -> None:
        self._outbound = outbound

    def check(self, endpoint: Endpoint, outgoing: Outgoing) -> None:
        _prepare(endpoint, outgoing)

    async def send(self, endpoint: Endpoint, outgoing: Outgoing) -> Sent:
        method, url, headers, body = _prepare(endpoint, outgoing)
        seconds = endpoint.connection.timeout_seconds
        try:
            raw = await self._outbound.request(
                method, url, body, headers, seconds, limits.TARGET_ANSWER_BYTES
            )
            if raw.status > _LAST_STATUS:
                raise CallFailed(f"it answered {raw.status}, which is no HTTP status", may_have_arrived=True)
            reply = Reply(raw.status, _headers(endpoint, url, raw), _scrubbed(endpoint.scrubber, raw))
            if method == "HEAD" and (size := raw.header("content-length")).isdecimal():
                reply.headers.append(("content-length", size))
        except CallFailed as failure:
            error = ErrorReport(kind="timeout" if failure.timed_out else "exception", message=str(failure))
            if failure.status:  # the answer is of no use, but its status still says what happened
                return Sent(_statuses.outcome_of(failure.status, replay=outgoing.is_replay), error=error)
            return Sent("unknown" if failure.may_have_arrived else "not_applied", error=error)
        return _sent(reply, outgoing)


def _prepare(endpoint: Endpoint, outgoing: Outgoing) -> tuple[str, str, dict[str, str], bytes]:
    built = http_requests.build(outgoing.action, outgoing.arguments, outgoing.content, endpoint.pass_headers)
    base, _, own_query = (endpoint.connection.url or "").partition("?")
    if own_query and {root_of(name) for name, _ in parse_qsl(own_query, True)} & built.variables:
        raise refusal("invalid_request", "The request names a field that the target's own URL sets.")
    query = "&".join(filter(None, [own_query, built.query]))
    url = (base if built.path == "/" else base.rstrip("/") + built.path) + (f"?{query}" if query else "")
    headers = {"Accept-Encoding": "identity", **built.headers, **endpoint.connection.headers}
    if outgoing.key:
        headers[endpoint.idempotency_header] = outgoing.key
    return built.method, url, headers, built.body


def _sent(reply: Reply, outgoing: Outgoing) -> Sent:
    outcome, content = _statuses.outcome_of(reply.status, replay=outgoing.is_replay), _content(reply.body)
    if outcome in ("succeeded", "received"):
        return Sent(outcome, reply, content)
    asked = retry_after_seconds(dict(reply.headers).get("retry-after", ""), datetime.now(UTC))
    pause = math.ceil(min(asked, limits.DAY)) or None
    if outcome == "not_applied":
        pause = pause or _statuses.backoff_seconds(outgoing.send)
    message = f"The target answered {reply.status}"
    error = ErrorReport(kind="exception" if outcome == "unknown" else "refusal", message=message)
    return Sent(outcome, reply, content, error, None if outcome == "failed" else pause)


def _content(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return body.decode(errors="replace") or None


def _headers(endpoint: Endpoint, url: str, raw: http.Reply) -> list[tuple[str, str]]:
    kept = []
    for given, value in raw.headers:
        name = given.lower()
        if name in _DROPPED or name.startswith(_DROPPED_PREFIXES) or endpoint.scrubber.text(given) != given:
            continue
        if name == "location":
            value = _through_gateway(endpoint, url, value)
        if (value := endpoint.scrubber.text(value)).isprintable():
            kept.append((name, value))
    return kept


def _through_gateway(endpoint: Endpoint, url: str, location: str) -> str:
    """So that a client that follows it takes its token neither to the target nor to our other routes."""
    base = (endpoint.connection.url or "").partition("?")[0].rstrip("/") + "/"
    try:
        location = urljoin(urlsplit(url)._replace(query="").geturl(), location)
    except ValueError:
        return ""
    if not location.startswith(base):
        return location
    return f"/gateway/{quote(endpoint.name, safe='')}/{location.removeprefix(base)}"


def _scrubbed(scrubber: Scrubber, raw: http.Reply) -> bytes:
    """Raises `CallFailed` for a body that cannot be cleared of secrets."""
    body = raw.body
    try:
        for coding in reversed(raw.header("content-encoding").lower().replace(",", " ").split()):
            body = _inflated(body) if body and coding != "identity" else body
    except zlib.error as error:
        why = f"its answer is neither plain, gzip nor deflate of at most {limits.TARGET_ANSWER_BYTES} bytes"
        raise CallFailed(why, status=raw.status) from error
    body = scrubber.data(body)
    if b"\\u" in body:  # JSON may escape any character
        with suppress(ValueError, RecursionError):
            parsed = json.loads(body)
            if (masked := scrubber.value(parsed)) != parsed:
                body = json.dumps(masked).encode()
    if _hides_secret(scrubber, body):
        raise CallFailed("its answer holds a secret in a form that cannot be masked", status=raw.status)
    return body


def _hides_secret(scrubber: Scrubber, body: bytes) -> bool:
    """In a gzip file, or in UTF-16 or UTF-32."""
    if body.startswith(_GZIP_MAGIC):
        with suppress(zlib.error):
            body = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, limits.BODY_BYTES)
    elif b"\0" not in body:
        return False
    narrow = body.replace(b"\0", b"")
    return scrubber.data(narrow) != narrow


def _inflated(body: bytes) -> bytes:
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    inflated = inflater.decompress(body, limits.TARGET_ANSWER_BYTES + 1)
    if not inflater.eof or inflater.unused_data or len(inflated) > limits.TARGET_ANSWER_BYTES:
        raise zlib.error
    return inflated
