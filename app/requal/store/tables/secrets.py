from datetime import datetime

from sqlalchemy import CheckConstraint, PrimaryKeyConstraint

from requal.store.tables.base import Row, Str, Time

# How an encrypted value starts, in any column. Its key's id comes next.
ENCRYPTED = "encrypted "


class SecretRow(Row):
    workspace: Str[str]
    name: Str[str]
    value: Str[str]
    set_by: Str[str]
    set_at: Time[datetime]


class SecretTable(SecretRow, table=True):
    __tablename__ = "secrets"
    __table_args__ = (
        PrimaryKeyConstraint("workspace", "name"),
        CheckConstraint(f"starts_with(value, '{ENCRYPTED}')", name="encrypted"),
    )
