"""Workers that Requal wakes at a URL."""

from collections.abc import Iterable

from requal.client.bodies import given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import DEFAULT, Page
from requal.contract.channels import SecretRotation
from requal.contract.pushes import PushWorker, PushWorkerRequest


def _path(principal: str) -> str:
    return f"/v1/push-workers/{name(principal, 'principal')}"


class PushWorkers(Resource[M]):
    def list(self) -> Listing[M, PushWorker]:
        return Listing(self._api, "/v1/push-workers", Page[PushWorker])

    @method
    async def set(
        self, principal: str, url: str, *, queues: str | Iterable[str] = DEFAULT, max_tasks: int = 1
    ) -> PushWorker:
        """Replaces all its settings. A new one's `secret` is in this answer only."""
        body = given(PushWorkerRequest, url=url, queues=listed(queues), max_tasks=max_tasks)
        return await self._api.put(_path(principal), body, PushWorker)

    @method
    async def delete(self, principal: str) -> PushWorker:
        return await self._api.delete(_path(principal), PushWorker)

    @method
    async def rotate(self, principal: str, *, grace_seconds: int | None = None) -> PushWorker:
        body = given(SecretRotation, grace_seconds=grace_seconds)
        return await self._api.post(f"{_path(principal)}/rotate", body, PushWorker)
