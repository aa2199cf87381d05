"""Everything that can be configured, read from `REQUAL_*` environment variables."""

import re
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from requal.contract import limits
from requal.rules.sign_on import GroupAccess


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="REQUAL_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    secret_key: SecretStr | None = None
    lost_secret_keys: str = ""
    target_commands: bool = False
    pool_size: int = Field(10, ge=2, le=200)
    poll_seconds: float = Field(1.0, ge=0.05, le=60)
    watchdog: bool = True
    listen_url: SecretStr | None = None
    public_url: str | None = Field(None, pattern=r"^https?://[^\s?#]+$", max_length=200)
    requests_per_second: int = Field(2_000, ge=0)
    parked_requests: int = Field(1_000, ge=1)
    tracing: bool = False
    retention_days: int | None = Field(None, ge=1, le=3_650)
    oidc_issuer: str | None = Field(None, max_length=limits.URL_CHARS)
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_access: list[GroupAccess] = Field([], max_length=limits.GROUPS)
    oidc_scopes: str = Field("openid email profile", pattern=r"(^| )openid( |$)")
    oidc_name_claim: str = "email"
    oidc_groups_claim: str = "groups"
    oidc_session_seconds: int = Field(limits.HOUR, ge=limits.MINUTE, le=limits.SESSION_SECONDS)

    @field_validator("oidc_issuer")
    @classmethod
    def _issuer_is_safe_to_ask(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(
            r"(https://[^\s/?#@]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/[^\s?#]*)?", url
        ):
            raise ValueError("it must be an https URL with no query, or an http one on localhost")
        return url

    @model_validator(mode="after")
    def _sign_on_is_whole(self) -> Self:
        needed = {name: getattr(self, f"oidc_{name}") for name in ("issuer", "client_id", "access")}
        missing = [f"REQUAL_OIDC_{name.upper()}" for name, value in needed.items() if not value]
        if 0 < len(missing) < len(needed):
            raise ValueError(f"Single sign-on also needs {' and '.join(missing)}")
        return self
