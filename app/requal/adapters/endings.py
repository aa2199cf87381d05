"""Whether an agent's run may count as a success. A model that gives up on a call ends its turn as usual."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from requal.client.client import Client
from requal.client.errors import EffectNotApplied, Yielded
from requal.client.handles import AttemptHandle
from requal.contract.attempts import AttemptRecord
from requal.contract.operations import Operation
from requal.rules.operations import GATEWAY_KEY_PREFIX, TOOL_CALL_KEY
from requal.worker.jobs import AsyncJob, Job

# Work that is done is worth outlasting a restart for.
_RETRY_SECONDS = 300


@contextmanager
def client_of(attempt: AttemptHandle[Any]) -> Iterator[Client]:
    """A blocking one, whichever kind the attempt's is."""
    found = attempt.environment()
    url, token, workspace = found["REQUAL_URL"], found["REQUAL_TOKEN"], found["REQUAL_WORKSPACE"]
    with Client(url, token, workspace, agent=True, retry_seconds=_RETRY_SECONDS) as client:
        yield client


def handed_back(client: Client) -> list[AttemptRecord]:
    """The attempts whose work the client's own goes on with, the latest first."""
    own = client.attempts.current().read()

    def is_continued(earlier: AttemptRecord) -> bool:
        then, now = earlier.release, own.release
        return earlier.ending == "yielded" and (then.revision, then.bindings) == (now.revision, now.bindings)

    return list(takewhile(is_continued, (a for a in client.tasks.attempts(own.task_id) if a.id != own.id)))


def conclude(attempt: AttemptHandle[Any]) -> None:
    """After a run. Raise `Yielded` if the gateway holds one of its calls.

    An approved call that the task was handed back for, and that the model did not make again, is a failure.
    A worker reports that only when the handler returns, since a later run may still make the call.
    """
    with client_of(attempt) as client:
        calls = _calls(client)
        _yield_for_gateway(attempt, client, calls)
        forgotten = _forgotten(client, calls)
    if isinstance(attempt, Job | AsyncJob):
        attempt._state.left_undone = forgotten
    elif forgotten:
        raise forgotten


def yield_if_unsent(attempt: AttemptHandle[Any]) -> None:
    """During a run. Raise `Yielded` if the gateway holds a call for a person."""
    with client_of(attempt) as client:
        calls = _calls(client)
        if all(each.state != "in_flight" for each in calls):  # which the attempt's end would make unknown
            _yield_for_gateway(attempt, client, calls)


def _calls(client: Client) -> list[Operation]:
    operations = client.operations.list(task_id=client.attempts.current().read().task_id)
    return [o for o in operations if o.key.startswith(GATEWAY_KEY_PREFIX) or TOOL_CALL_KEY.fullmatch(o.key)]


def _forgotten(client: Client, calls: list[Operation]) -> EffectNotApplied | None:
    """A later call of the same action makes up for one."""
    latest = {(each.target, each.action): each for each in sorted(calls, key=lambda o: o.updated_at)}
    approved = [each for each in latest.values() if each.state == "approved"]
    earlier = {each.id for each in handed_back(client)} if approved else set()
    return next((EffectNotApplied(each) for each in approved if each.attempt_id in earlier), None)


def _yield_for_gateway(attempt: AttemptHandle[Any], client: Client, calls: list[Operation]) -> None:
    """One that is approved got its approval after the model's last try."""
    unsent = (each for each in calls if each.state in ("awaiting_approval", "approved"))
    for call in unsent:
        if call.key.startswith(GATEWAY_KEY_PREFIX) and call.attempt_id == attempt.id:
            client.attempts.current().yield_(until_operation=call.id)
            if isinstance(attempt, Job | AsyncJob):
                attempt._state.closed = True
            raise Yielded(f"The operation {call.id} was never sent, so the task was handed back for it.")
