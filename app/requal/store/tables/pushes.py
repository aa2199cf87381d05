from sqlalchemy import PrimaryKeyConstraint

from requal.store.tables.base import Str, Strs
from requal.store.tables.channels import EndpointRow


class PushWorkerRow(EndpointRow):
    queues: Strs[list[str]]
    max_tasks: int
    token_key: Str[str]  # its attempts' tokens derive from this, so that no wake has to store one


class PushWorkerTable(PushWorkerRow, table=True):
    __tablename__ = "push_workers"
    __table_args__ = (PrimaryKeyConstraint("workspace", "name"),)
