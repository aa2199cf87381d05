"""Channels' URLs, and targets' lookup URLs and tokens: values that are stored and never shown."""

from typing import Self

from requal.contract.config import KEPT
from requal.contract.errors import refusal
from requal.rules.connections import NEW
from requal.rules.secrets import fill, names_in
from requal.services.access import secrets
from requal.services.runtime.work import Work
from requal.store.queries import config as store


class Hidden:
    def __init__(self, work: Work, references: dict[str, str]) -> None:
        self._work = work
        self._references = references

    @classmethod
    async def load(cls, work: Work) -> Self:
        values = [(work.keyring.read(row.value), row.name) for row in await store.secrets(work.db)]
        return cls(work, {value: f"${{{name}}}" for value, name in values if value})

    def shown(self, stored: str | None) -> str | None:
        """The name of a secret that has this value, if one does."""
        return stored and self._references.get(self._work.keyring.read(stored) or "", KEPT)

    async def shown_after(self, field: str, given: str | None, stored: str | None) -> str | None:
        """What is shown now, if the value stays the same, however it is spelled."""
        if given is None:
            return None
        if (given == KEPT and stored) or await self.value(field, given, stored) == self._work.keyring.read(
            stored
        ):
            return self.shown(stored)
        return given if given in (f"${{{name}}}" for name in names_in([given])) else NEW

    async def value(self, field: str, given: str | None, stored: str | None) -> str | None:
        if given != KEPT:
            names = names_in([given or ""])
            return given and fill(given, await secrets.values(self._work, names) if names else {})
        if stored is None:
            raise refusal(
                "invalid_request",
                f"{field}: there is none to keep here. Run `requal secrets set NAME`, and write ${{NAME}}.",
            )
        return self._work.keyring.decrypt(stored, f"this {field}")
