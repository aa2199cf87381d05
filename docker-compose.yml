# Requal and Postgres. There is no default password: see docs/deployment.md.
name: requal

services:
  requal:
    build: .
    init: true
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      REQUAL_DATABASE_URL: postgresql://requal@postgres:5432/requal
      # Outside the URL, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env or the environment}
      # Without it, the first start writes a new token to /var/lib/requal/admin-token.
      REQUAL_ADMIN_TOKEN: ${REQUAL_ADMIN_TOKEN:-}
      # Without it, no secret can be set. Make one with `openssl rand -hex 32`: see docs/secrets.md.
      REQUAL_SECRET_KEY: ${REQUAL_SECRET_KEY:-}
      REQUAL_LOST_SECRET_KEYS: ${REQUAL_LOST_SECRET_KEYS:-}
      # The rest of docs/reference.md. An empty one counts as unset.
      REQUAL_TARGET_COMMANDS: ${REQUAL_TARGET_COMMANDS:-}
      REQUAL_PUBLIC_URL: ${REQUAL_PUBLIC_URL:-}
      REQUAL_POOL_SIZE: ${REQUAL_POOL_SIZE:-}
      REQUAL_LISTEN_URL: ${REQUAL_LISTEN_URL:-}
      REQUAL_POLL_SECONDS: ${REQUAL_POLL_SECONDS:-}
      REQUAL_WATCHDOG: ${REQUAL_WATCHDOG:-}
      REQUAL_REQUESTS_PER_SECOND: ${REQUAL_REQUESTS_PER_SECOND:-}
      REQUAL_PARKED_REQUESTS: ${REQUAL_PARKED_REQUESTS:-}
      REQUAL_RETENTION_DAYS: ${REQUAL_RETENTION_DAYS:-}
      REQUAL_LOG_FORMAT: ${REQUAL_LOG_FORMAT:-}
      REQUAL_LOG_LEVEL: ${REQUAL_LOG_LEVEL:-}
      REQUAL_OIDC_ISSUER: ${REQUAL_OIDC_ISSUER:-}
      REQUAL_OIDC_CLIENT_ID: ${REQUAL_OIDC_CLIENT_ID:-}
      REQUAL_OIDC_CLIENT_SECRET: ${REQUAL_OIDC_CLIENT_SECRET:-}
      REQUAL_OIDC_ACCESS: ${REQUAL_OIDC_ACCESS:-}
      REQUAL_OIDC_SCOPES: ${REQUAL_OIDC_SCOPES:-}
      REQUAL_OIDC_NAME_CLAIM: ${REQUAL_OIDC_NAME_CLAIM:-}
      REQUAL_OIDC_GROUPS_CLAIM: ${REQUAL_OIDC_GROUPS_CLAIM:-}
      REQUAL_OIDC_SESSION_SECONDS: ${REQUAL_OIDC_SESSION_SECONDS:-}
      REQUAL_TRACING: ${REQUAL_TRACING:-}
      # These are passed on only if they are set.
      OTEL_EXPORTER_OTLP_ENDPOINT:
      OTEL_EXPORTER_OTLP_HEADERS:
    ports:
      - 127.0.0.1:8420:8420
    volumes:
      - requal:/var/lib/requal
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    stop_grace_period: 15s

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: requal
      POSTGRES_DB: requal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env or the environment}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, which the temporary server of the image's first start does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=requal]
      interval: 5s
      timeout: 5s
      retries: 24

volumes:
  requal:
  postgres:
