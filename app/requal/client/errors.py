"""What the client raises besides the server's refusals, which are in `requal.contract.errors`."""

from requal.contract.errors import RequalError
from requal.contract.operations import Operation


class Unreachable(RequalError):
    """No answer came from Requal, retries included."""

    def __init__(self, message: str, may_have_arrived: bool = True) -> None:
        super().__init__(message)
        self.may_have_arrived = may_have_arrived
        """Whether the call may have taken effect all the same."""


class Undecided(RequalError):
    """Nobody decided the operation or answered the question in time. The attempt goes on."""


class Yielded(RequalError):
    """The task was handed back until a decision, or its children's end. Report nothing."""


class EffectError(RequalError):
    """An effect has no result to give, or no send to permit. `operation` is what Requal knows of it."""

    _what = "did not succeed"

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation)
        self.operation = operation

    def __str__(self) -> str:
        operation = self.operation
        cause = f" ({why})" if (why := self._why()) else ""
        return f"The operation {operation.key!r} ({operation.id}) {self._what}{cause}."

    def _why(self) -> str | None:
        operation = self.operation
        return operation.error.message if operation.error else operation.resolution_reason


class EffectDenied(EffectError):
    """Policy or an approver refused it."""

    _what = "was denied"

    def _why(self) -> str | None:
        return self.operation.decision_reason


class EffectNotApplied(EffectError):
    """It provably had no effect, so it may be tried again under the same key."""

    _what = "was not applied, and may be tried again"


class EffectFailed(EffectError):
    """It ran and failed. It may have had effects, and is not sent again."""

    _what = "failed, and will not be sent again"


class EffectPending(EffectError):
    """It has been sent, and is queued or running. Follow it up with a lookup."""

    _what = "has been sent, and its result is still due"


class EffectDone(EffectError):
    """It has already succeeded, so `permit` gives no second send. Use `operation.result`."""

    _what = "has already succeeded"
