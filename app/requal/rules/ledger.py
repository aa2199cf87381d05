"""The ledger's canonical form and its hash. Stored ledgers depend on both: change them by version only."""

import hashlib
from typing import Any

import msgspec

VERSION = 1
# What the first event of a chain takes for its predecessor's hash.
GENESIS = "0" * 64
BODY_FIELDS = ("v", "workspace", "subject", "seq", "at", "actor", "kind", "data", "payload_digest")
# The actor of what the service observes or does by itself. No principal can have this name.
SERVICE = "(requal)"

# The same bytes as `documents.canonical`, six times as fast. They differ only on floats, and no body has one.
_canonical = msgspec.json.Encoder(order="sorted").encode


def event_body(event: dict[str, Any]) -> str:
    return _canonical({field: event[field] for field in BODY_FIELDS}).decode()


def event_hash(previous_hash: str, body: str) -> str:
    return hashlib.sha256(f"{previous_hash}\n{body}".encode()).hexdigest()
