from contextlib import contextmanager

from requal.store.database import steps
from tests.harness.actors import Json
from tests.harness.server import eventually


@contextmanager
def counted():
    """Round trips to Postgres and rows written, by all requests within the block."""

    def totals():
        return steps.round_trips["requests"], steps.row_writes["requests"]

    before, cost = totals(), Json()
    yield cost
    cost["trips"], cost["rows"] = (now - then for now, then in zip(totals(), before, strict=True))


async def peer_of(server):
    """Another replica, once both listen. A signal before that is lost, and tests do not poll."""
    other = await server.another()
    await eventually(lambda: all(one.replica.core.signals.listening for one in (server, other)))
    return other
