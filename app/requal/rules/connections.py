"""What a connected target's settings mean, and which of them make no sense together."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote, urlsplit

from requal.contract.config import KEPT
from requal.contract.connections import ConnectionRequest
from requal.contract.documents import canonical, digest
from requal.contract.errors import refusal
from requal.contract.targets import TargetRequest
from requal.rules import addresses, secrets
from requal.rules.patterns import matches

# These say where a request goes, where it ends, or how it is read, and so are Requal's to set.
_FRAMING = {
    *("host", "connection", "keep-alive", "upgrade", "expect", "te", "trailer", "transfer-encoding"),
    *("content-length", "content-type", "content-encoding", "accept-encoding"),
    *("x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url"),
}
_CREDENTIALS = {"authorization", "proxy-authorization", "x-api-key", "cookie"}
# A field of a query, or an option of a command, with a value that is neither a secret's name nor a path.
_WRITTEN_OUT = re.compile(
    r"(?:[?&]| --?)([\w-]*(?:key|token|secret|password))[= ](?![-/&]|\$\{|$)", re.IGNORECASE
)
_STORE_IT = "Run `requal secrets set NAME`, and write ${NAME} in its place."

# Stands, in a plan of changes, for a value that is never shown and is not the one that is stored.
NEW = "(new value)"


def covers(patterns: Sequence[str] | None, action: str, by_default: bool) -> bool:
    return by_default if patterns is None else any(matches(action, pattern) for pattern in patterns)


def destination(connection: ConnectionRequest | None, idempotency_header: str) -> str | None:
    """Another service, account or header would not know the key of an earlier send."""
    if connection is None:
        return None
    settings = [connection.url, connection.headers, connection.command, connection.env]
    return digest(canonical([*settings, idempotency_header.lower()]))[-32:]


def secret_names(connection: ConnectionRequest) -> set[str]:
    return secrets.names_in(
        [
            connection.url or "",
            *connection.headers.values(),
            *connection.env.values(),
            *(connection.command or ()),
        ]
    )


def filled(connection: ConnectionRequest, values: Mapping[str, str]) -> ConnectionRequest:
    headers = {name: secrets.fill(text, values) for name, text in connection.headers.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable() and value == value.strip()):
            raise refusal("invalid_request", f"The secret in the header {name} is not printable ASCII.")
    in_url = {name: quote(value, safe="/:@") for name, value in values.items()}
    return connection.model_copy(
        update={
            "url": connection.url and secrets.fill(connection.url, in_url),
            "headers": headers,
            "env": {name: secrets.fill(text, values) for name, text in connection.env.items()},
            "command": connection.command and [secrets.fill(word, values) for word in connection.command],
        }
    )


def masked(connection: ConnectionRequest, stored: ConnectionRequest | None) -> ConnectionRequest:
    """For an answer. Any header or variable may be a credential, so only those that name a secret show."""

    def mask(part: str) -> dict[str, str]:
        old = getattr(stored, part, {})
        return {
            name: value if secrets.names_in([value]) else KEPT if value == old.get(name) else NEW
            for name, value in getattr(connection, part).items()
        }

    return connection.model_copy(update={"headers": mask("headers"), "env": mask("env")})


def unmasked(connection: ConnectionRequest, stored: ConnectionRequest | None) -> ConnectionRequest:
    """So that what was read can be set again."""

    def unmask(part: str) -> dict[str, str]:
        given, old = getattr(connection, part), getattr(stored, part, {})
        kept = {name for name, value in given.items() if value == KEPT}
        if missing := kept - old.keys():
            detail = f"connection.{part}.{min(missing)}: there is none to keep here. Give its value."
            raise refusal("invalid_request", detail)
        return {name: old[name] if name in kept else value for name, value in given.items()}

    return connection.model_copy(update={"headers": unmask("headers"), "env": unmask("env")})


def check(target: TargetRequest, connection: ConnectionRequest) -> None:
    if connection.url:
        addresses.check_url(connection.url)
        if "#" in connection.url or "${" in urlsplit(connection.url).netloc:
            raise refusal("invalid_request", "connection.url takes no fragment, and no secret in its host.")
    taken = set(_FRAMING)
    for name in (*connection.headers, target.idempotency_header, *target.pass_headers):
        if (plain := _plain(name)) in taken:
            raise refusal("invalid_request", f"The header {name} is named twice, or is Requal's own to set.")
        taken.add(plain)
    for name in target.pass_headers:
        if _plain(name) in _CREDENTIALS:
            raise refusal("invalid_request", f"{name} holds a credential, and cannot be in pass_headers.")
    for name, value in connection.headers.items():
        if _plain(name) in _CREDENTIALS and not secrets.names_in([value]):
            raise refusal("invalid_request", f"The header {name} would be stored in the clear. {_STORE_IT}")
    if found := _WRITTEN_OUT.search(connection.url or " ".join(connection.command or ())):
        raise refusal("invalid_request", f"The value of {found[1]} would be stored in the clear. {_STORE_IT}")


def _plain(header: str) -> str:
    return header.lower().replace("_", "-")
