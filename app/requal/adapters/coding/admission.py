"""Whether a gated call may run, now and once. The reasons for a no are written for the model."""

import json
import os
import time
from collections.abc import Callable

from requal.adapters.coding import journal
from requal.adapters.coding.calls import Call, Effect, Key
from requal.client.client import Client
from requal.client.effects import Permit
from requal.client.errors import EffectDenied, Undecided, Unreachable, Yielded
from requal.client.outcomes import Outcome
from requal.contract.errors import RequalError
from requal.contract.operations import Operation

WAIT_VARIABLE = "REQUAL_APPROVAL_SECONDS"
WAIT_SECONDS = 60
# Well within the time that the runtime gives a hook.
LONGEST_WAIT_SECONDS = 600
# A waiting hook looks this often whether its runtime still wants the answer.
_SLICE_SECONDS = 2


class Blocked(Exception):
    def __init__(self, reason: str, operation_id: str | None = None, *, undecided: bool = False) -> None:
        super().__init__(reason)
        self.operation_id = operation_id
        self.undecided = undecided


def agent_client() -> Client:
    return Client(agent=True, timeout=10, retry_seconds=5)


def admit(
    call: Call, effects: list[Effect], abandoned: Callable[[], bool], *, defers: bool = False
) -> Permit:
    """Return only if the call may run. Whatever else becomes of it, the launcher hears.

    `defers` says that the runtime will keep an undecided call, and leave.
    """
    try:
        with agent_client() as client:
            return _Admission(client, call, _only(effects), abandoned).permit()
    except Blocked as error:
        blocked = error
    except EffectDenied as error:
        why = f": {reason}" if (reason := error.operation.decision_reason) else "."
        blocked = Blocked(f"It was denied{why} Do not look for another way to do it.", error.operation.id)
    except Unreachable as error:
        blocked = Blocked(f"Requal is unreachable, so it did not run. Try again later. ({error})")
    except RequalError as error:
        blocked = Blocked(str(error))
    kind = ("deferred" if defers else "undecided") if blocked.undecided else "blocked"
    for effect in effects:
        journal.write(kind, action=effect.action, operation=blocked.operation_id, reason=str(blocked))
    raise blocked


def record(operation_id: str, send: int, outcome: Outcome) -> None:
    with agent_client() as client:
        client.attempts.current().record(operation_id, send, **outcome._asdict())


def _only(effects: list[Effect]) -> Effect:
    # A policy that allows one would carry the others, and one exit code would speak for all.
    if len(effects) > 1:
        actions = ", ".join(f"`{effect.action}`" for effect in effects)
        raise Blocked(f"It holds several gated commands ({actions}). Run each in a call of its own.")
    return effects[0]


class _Admission:
    def __init__(self, client: Client, call: Call, effect: Effect, abandoned: Callable[[], bool]) -> None:
        self._client, self._call, self._effect, self._abandoned = client, call, effect, abandoned
        self._attempt = client.attempts.current()
        self._task_id = self._attempt.read().task_id
        self._key = Key.of(call, effect)

    def permit(self) -> Permit:
        self._refuse_repeat(self._operations())
        permit = self._wait()
        try:
            # Another spelling may have begun, or the runtime have given up, during the wait.
            self._refuse_repeat([each for each in self._operations() if each.id != permit.operation_id])
            self._refuse_abandoned()
        except (Blocked, RequalError) as error:
            self._attempt.record(permit.operation_id, permit.send, "not_applied", error=str(error))
            raise
        return permit

    def _wait(self) -> Permit:
        ends_at = time.monotonic() + _wait_seconds()
        while True:
            self._refuse_abandoned()
            left = ends_at - time.monotonic()
            try:
                return self._attempt.permit(
                    key=str(self._key),
                    target=self._effect.target,
                    action=self._effect.action,
                    arguments=self._call.proposed(),
                    wait_seconds=max(0, min(left, _SLICE_SECONDS)),
                    # A launcher yields by itself, once it has ended the runtime.
                    then_yield=left <= 0 and not journal.is_enabled(),
                )
            except (Undecided, Yielded):
                if left <= 0:
                    own = next(each.id for each in self._operations() if each.key == str(self._key))
                    advice = "End your turn: the task goes on when somebody has decided."
                    raise Blocked(
                        f"It awaits approval, as operation {own}. {advice}", own, undecided=True
                    ) from None

    def _operations(self) -> list[Operation]:
        return self._client.operations.list(task_id=self._task_id).all()

    def _refuse_abandoned(self) -> None:
        if self._abandoned():
            raise Blocked("The runtime gave up on it before it could run.")

    def _refuse_repeat(self, operations: list[Operation]) -> None:
        alike = {
            key: each
            for each in operations
            if (key := Key.parse(each.key)) and key.effect == self._key.effect
        }
        # An unknown `git push` may be the very thing that `git push origin main` would do again.
        unknown = [each for each in operations if each.state == "unknown" and self._has_action(each)]
        running = [each for each in alike.values() if each.state in ("in_flight", "received")]
        for each in (*unknown, *running):
            advice = "Do not repeat it: its result is still due, or an approver has to settle it."
            raise Blocked(
                f"It may already have happened, as operation {each.id} ({each.state}). {advice}", each.id
            )
        ran = {key.repeat: each for key, each in alike.items() if each.state in ("succeeded", "failed")}
        if earlier := ran.get(self._key.repeat):
            raise Blocked(self._already_ran(earlier, max(ran) + 1), earlier.id)

    def _has_action(self, operation: Operation) -> bool:
        return (operation.target, operation.action) == (self._effect.target, self._effect.action)

    def _already_ran(self, earlier: Operation, next_repeat: int) -> str:
        told = (
            f"It has already run in this task, and {earlier.state}. Its result: {json.dumps(earlier.result)}."
        )
        if self._call.command is None:
            return told
        mark = f"# requal: repeat {next_repeat}"
        return (
            f"{told} Only if the task needs it to happen once more, start the command with the line `{mark}`."
        )


def _wait_seconds() -> int:
    text = os.environ.get(WAIT_VARIABLE) or str(WAIT_SECONDS)
    if not text.isdecimal() or int(text) > LONGEST_WAIT_SECONDS:
        raise Blocked(f"{WAIT_VARIABLE} must be a whole number from 0 to {LONGEST_WAIT_SECONDS}.")
    return int(text)
