"""The keys under which secrets are stored.

A stored value reads `encrypted KEY_ID FERNET_TOKEN`. One that was stored with no key stands as it is, and
cannot be mistaken for that, since no URL, token or signing secret holds a space.
"""

import base64
import hmac
from collections.abc import Sequence

from cryptography.fernet import Fernet, InvalidToken

from requal.contract.errors import refusal
from requal.store.tables.secrets import ENCRYPTED


class Keyring:
    """The first key encrypts, and any decrypts. With none, values are stored as they are."""

    def __init__(self, keys: Sequence[str] = ()) -> None:
        self._ciphers = {
            _derive(key, b"id")[:4].hex(): Fernet(base64.urlsafe_b64encode(_derive(key, b"fernet")))
            for key in keys
        }
        self.ids = list(self._ciphers)
        self.current_id = next(iter(self._ciphers), None)

    def encrypt(self, text: str) -> str:
        if self.current_id is None:
            return text
        return (
            f"{ENCRYPTED}{self.current_id} {self._ciphers[self.current_id].encrypt(text.encode()).decode()}"
        )

    def read(self, stored: str | None) -> str | None:
        """None also if no key here opens it."""
        if stored is None or not stored.startswith(ENCRYPTED):
            return stored
        key_id, _, token = stored.removeprefix(ENCRYPTED).partition(" ")
        try:
            return self._ciphers[key_id].decrypt(token).decode()
        except (KeyError, InvalidToken):
            return None

    def opens(self, *stored: str | None) -> bool:
        return all(value is None or self.read(value) is not None for value in stored)

    def decrypt(self, stored: str, what: str) -> str:
        if (text := self.read(stored)) is None:
            raise refusal(
                "secret_key_required",
                f"This server lacks the key to {what}. An admin must add it to REQUAL_SECRET_KEY, "
                "or set that again.",
            )
        return text


def _derive(key: str, purpose: bytes) -> bytes:
    return hmac.digest(key.encode(), b"requal " + purpose, "sha256")
