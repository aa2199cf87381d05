"""Everything that can be configured, read from `REQUAL_*` environment variables."""

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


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
