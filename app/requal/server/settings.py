"""The server's `REQUAL_*` environment variables. docs/reference.md quotes their docstrings."""

import re
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from requal.contract import limits
from requal.rules.sign_on import GroupAccess


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="REQUAL_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr | None = None
    """A Postgres of your own, in place of the embedded one."""
    admin_token: SecretStr | None = None
    """The first admin's token: 16 to 256 ASCII characters, no spaces. Only the first start reads it."""
    secret_key: SecretStr | None = None
    """Encrypts secrets. Give several, with commas, during a rotation."""
    lost_secret_keys: str = ""
    """The ids of lost keys to start without."""
    target_commands: bool = False
    """Whether a target may be a command on the server's machine."""
    pool_size: int = Field(10, ge=2, le=200)
    """Each replica's database connections. A running export takes one more."""
    poll_seconds: float = Field(1.0, ge=0.05, le=60)
    """How often waiting requests and deliveries look again without a signal."""
    watchdog: bool = True
    """Whether this replica runs timeouts, schedules and deliveries. At least one must."""
    listen_url: SecretStr | None = None
    """A direct database URL for `LISTEN`, behind PgBouncer. Without it, replicas there poll."""
    public_url: str | None = Field(None, pattern=r"^https?://[^\s?#]+$", max_length=200)
    """Where people reach the server, for links in messages and for ping URLs."""
    requests_per_second: int = Field(2_000, ge=0)
    """For each token on each replica, with bursts of two seconds' worth. 0 is no limit."""
    parked_requests: int = Field(1_000, ge=1)
    """Long polls that one token may have waiting on a replica."""
    tracing: bool = False
    """Whether to export traces, to where the `OTEL_*` variables say."""
    retention_days: int | None = Field(None, ge=1, le=3_650)
    """Delete what is settled and older than this. Unset, everything is kept."""
    oidc_issuer: str | None = Field(None, max_length=limits.URL_CHARS)
    """The provider for single sign-on, exactly as it spells itself."""
    oidc_client_id: str | None = None
    """From the provider."""
    oidc_client_secret: SecretStr | None = None
    """From the provider, unless the client is public."""
    oidc_access: list[GroupAccess] = Field([], max_length=limits.GROUPS)
    """What each group may do, as a JSON list."""
    oidc_scopes: str = Field("openid email profile", pattern=r"(^| )openid( |$)")
    """Add `groups` if your provider needs it."""
    oidc_name_claim: str = "email"
    """The claim that names a person."""
    oidc_groups_claim: str = "groups"
    """The claim that lists their groups."""
    oidc_session_seconds: int = Field(limits.HOUR, ge=limits.MINUTE, le=limits.SESSION_SECONDS)
    """How long a sign-on lasts."""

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
