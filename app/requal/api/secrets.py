from typing import Annotated

from fastapi import Path

from requal.api.routing import Call, Paged, new_router, refuses
from requal.contract.base import Page
from requal.contract.secrets import Secret, SecretName, SecretRequest
from requal.services.access import secrets

router = new_router("Secrets")

Named = Annotated[SecretName, Path()]


@router.get("/secrets")
async def list_secrets(call: Call, paging: Paged) -> Page[Secret]:
    """Their names. No route gives a value."""
    return await call.read(secrets.search, paging)


# Not a POST, whose Idempotency-Key would store a digest of the value.
@router.put("/secrets/{name}", openapi_extra=refuses("secret_key_required", "limit_reached"))
async def set_secret(call: Call, name: Named, given: SecretRequest) -> Secret:
    """Create it, or replace its value. A target uses it as `${NAME}`."""
    return await call.write(secrets.put, name, given)


@router.delete("/secrets/{name}")
async def remove_secret(call: Call, name: Named) -> Secret:
    return await call.write(secrets.remove, name)
