"""Secrets, which can be set and listed, and never read."""

from requal.client.bodies import given
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page, Request
from requal.contract.secrets import Secret, SecretName, SecretRequest


class _Named(Request):
    name: SecretName


def _path(name: str) -> str:
    given(_Named, name=name)
    return f"/v1/secrets/{name}"


class Secrets(Resource[M]):
    def list(self) -> Listing[M, Secret]:
        return Listing(self._api, "/v1/secrets", Page[Secret])

    @method
    async def set(self, name: str, value: str) -> Secret:
        """A connected target uses it as `${NAME}`, from its next request on."""
        return await self._api.put(_path(name), given(SecretRequest, value=value), Secret)

    @method
    async def delete(self, name: str) -> Secret:
        return await self._api.delete(_path(name), Secret)
