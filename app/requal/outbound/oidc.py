"""An OpenID Connect provider, by the authorization code flow with PKCE. Authlib checks what it says."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from requal.contract.documents import clean_text
from requal.contract.errors import Refused, refusal
from requal.outbound.http import SECONDS

if TYPE_CHECKING:
    from authlib.integrations.starlette_client import StarletteOAuth2App

_CLOCK_SKEW_SECONDS = 60


@dataclass
class Provider:
    """A browser keeps one `secret` between the two steps, so any replica can take the second."""

    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)
    scopes: str

    async def address(self, secret: str, redirect_uri: str) -> str:
        """Where the person signs in."""
        derived = {name: _derive(secret, name) for name in ("state", "nonce", "code_verifier")}
        async with _explained():
            return str((await self._app.create_authorization_url(redirect_uri, **derived))["url"])

    async def claims(
        self, secret: str, redirect_uri: str, answer: dict[str, str], wanted: Collection[str]
    ) -> dict[str, Any]:
        """From the query with which the browser came back."""
        state = answer.get("state", "").encode()
        if not (secret and hmac.compare_digest(state, _derive(secret, "state").encode())):
            raise _refused("its state is not from a sign-on that this browser has just begun. Try again")
        if "error" in answer:
            raise _refused(f"the provider answered {answer['error']}")
        async with _explained():
            token = await self._app.fetch_access_token(
                redirect_uri, code=answer.get("code", ""), code_verifier=_derive(secret, "code_verifier")
            )
            claims = await self._app.parse_id_token(
                token, _derive(secret, "nonce"), leeway=_CLOCK_SKEW_SECONDS
            )
            if claims is None:
                raise _refused("the provider gave no ID token")
            # Many providers keep the ID token small, and say the rest only when they are asked.
            if set(wanted) - claims.keys() and "userinfo_endpoint" in self._app.server_metadata:
                return {**await self._app.userinfo(token={**token, "userinfo": claims}), **claims}
            return dict(claims)

    @cached_property
    def _app(self) -> "StarletteOAuth2App":
        from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App

        return StarletteOAuth2App(
            StarletteIntegration("requal"),
            client_id=self.client_id,
            client_secret=self.client_secret,
            issuer=self.issuer,
            server_metadata_url=f"{self.issuer.removesuffix('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": self.scopes, "code_challenge_method": "S256", "timeout": SECONDS},
        )


def _derive(secret: str, purpose: str) -> str:
    return hmac.digest(secret.encode(), purpose.encode(), "sha256").hex()


@asynccontextmanager
async def _explained() -> AsyncIterator[None]:
    from authlib.common.errors import AuthlibBaseError

    try:
        async with asyncio.timeout(SECONDS):
            yield
    except Refused:
        raise
    except AuthlibBaseError as error:
        raise _refused(str(error)) from None
    except Exception as error:  # Authlib passes on whatever a connection or a malformed answer raises
        why = f"The provider cannot be reached, or its answer cannot be read ({type(error).__name__})."
        raise refusal("target_failed", f"{why} Try again, or sign in with a token.") from None


def _refused(why: str) -> Refused:
    return refusal("unauthenticated", f"The sign-on was refused: {clean_text(why[:300]).rstrip('.')}.")
