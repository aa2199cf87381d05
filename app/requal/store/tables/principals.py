from datetime import datetime

from sqlalchemy import ForeignKeyConstraint, Index, PrimaryKeyConstraint, text

from requal.contract.states import Permission, Role
from requal.store.tables.base import Row, Str, Strs, Time, one_of


class PrincipalRow(Row):
    name: Str[str]
    subject: Str[str | None] = None
    """Of a person who signs on: the provider's issuer, a space, and its id for them."""
    created_at: Time[datetime]


class PrincipalTable(PrincipalRow, table=True):
    __tablename__ = "principals"
    __table_args__ = (PrimaryKeyConstraint("name"), Index("principals_by_subject", "subject", unique=True))


class TokenRow(Row):
    id: Str[str]
    principal: Str[str]
    hash: Str[str]
    created_at: Time[datetime]
    expires_at: Time[datetime | None] = None
    revoked_at: Time[datetime | None] = None
    started_with: Str[str | None] = None
    """Only a session has it: the provider's issuer, or the id of a token, which it cannot outlast."""


class TokenTable(TokenRow, table=True):
    __tablename__ = "tokens"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        ForeignKeyConstraint(["principal"], ["principals.name"]),
        Index("tokens_by_hash", "hash", unique=True),
        Index("tokens_by_principal", "principal"),
    )


class AccessRow(Row):
    """Revoked rows stay, since tasks and releases name them."""

    id: Str[str]
    workspace: Str[str]
    principal: Str[str]
    roles: Strs[list[Role]]
    permission: Str[Permission]
    groups: Strs[list[str]] = []
    created_at: Time[datetime]
    revoked_at: Time[datetime | None] = None


class AccessTable(AccessRow, table=True):
    __tablename__ = "access"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        ForeignKeyConstraint(["principal"], ["principals.name"]),
        one_of("permission", Permission),
        Index(
            "one_live_access",
            "principal",
            "workspace",
            unique=True,
            postgresql_where=text("revoked_at IS NULL"),
        ),
    )
