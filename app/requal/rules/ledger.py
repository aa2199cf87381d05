"""The ledger's canonical form and its hash. Stored ledgers depend on both: change them by version only."""

import hashlib
from datetime import UTC, datetime
from typing import Any

import msgspec

from requal.contract.documents import canonical, clean
from requal.contract.tokens import mask_tokens

VERSION = 1
# What the first event of a chain takes for its predecessor's hash.
GENESIS = "0" * 64
BODY_FIELDS = ("v", "workspace", "subject", "seq", "at", "actor", "kind", "data", "payload_digest")
# The actor of what the service observes or does by itself. No principal can have this name.
SERVICE = "(requal)"

# The same bytes as `canonical`, six times as fast. They differ only on floats, and no body has one.
_encode_body = msgspec.json.Encoder(order="sorted").encode


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def payload_text(written: dict[str, Any]) -> str:
    """Every role reads the ledger, so a token in an input or a checkpoint is masked there."""
    text = canonical(written)
    return text if mask_tokens(text) == text else canonical(clean(written))


def event_body(event: dict[str, Any]) -> str:
    return _encode_body({field: event[field] for field in BODY_FIELDS}).decode()


def event_hash(previous_hash: str, body: str) -> str:
    return hashlib.sha256(f"{previous_hash}\n{body}".encode()).hexdigest()
