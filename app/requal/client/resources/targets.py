"""What each target can promise."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from requal.client.bodies import given, listed
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.connections import ConnectionRequest, EvidenceRequest
from requal.contract.policies import PolicyRequest
from requal.contract.targets import Target, TargetRequest


def _path(target: str) -> str:
    # A target's name is free text, checked here as a policy's is. Dots are escaped lest `..` climb.
    given(PolicyRequest, decision="allow", target=target)
    return "/v1/targets/" + quote(target, safe="").replace(".", "%2E")


class Targets(Resource[M]):
    def list(self) -> Listing[M, Target]:
        return Listing(self._api, "/v1/targets", Page[Target])

    @method
    async def set(
        self,
        target: str,
        *,
        lookup_url: str | None = None,
        lookup_token: str | None = None,
        rejects_late_requests: bool = False,
        replay_window_seconds: int | None = None,
        connection: ConnectionRequest | Mapping[str, Any] | None = None,
        pass_headers: Iterable[str] = (),
        idempotency_header: str | None = None,
        reads: Iterable[str] | None = None,
        repeatable: Iterable[str] | None = None,
        evidence: Iterable[EvidenceRequest | Mapping[str, str]] = (),
    ) -> Target:
        """Replaces all that was registered for the target, its `connection` too."""
        body = given(
            TargetRequest,
            lookup_url=lookup_url,
            lookup_token=lookup_token,
            rejects_late_requests=rejects_late_requests,
            replay_window_seconds=replay_window_seconds,
            connection=connection,
            pass_headers=listed(pass_headers) or None,
            idempotency_header=idempotency_header,
            reads=None if reads is None else listed(reads),
            repeatable=None if repeatable is None else listed(repeatable),
            evidence=listed(evidence) or None,
        )
        return await self._api.put(_path(target), body, Target)

    @method
    async def delete(self, target: str) -> Target:
        return await self._api.delete(_path(target), Target)
