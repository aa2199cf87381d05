"""Requal: a recovery control plane for AI agents.

Names are loaded when first used, because a hook that must start in a tenth of a second imports this too.
"""

__version__ = "0.2.0"

TYPE_CHECKING = False  # type checkers take this for true, and importing `typing` is not free
if TYPE_CHECKING:
    from requal.client.client import AsyncClient as AsyncClient
    from requal.client.client import Client as Client
    from requal.client.effects import Permit as Permit
    from requal.client.errors import EffectDenied as EffectDenied
    from requal.client.errors import EffectDone as EffectDone
    from requal.client.errors import EffectError as EffectError
    from requal.client.errors import EffectFailed as EffectFailed
    from requal.client.errors import EffectNotApplied as EffectNotApplied
    from requal.client.errors import EffectPending as EffectPending
    from requal.client.errors import Undecided as Undecided
    from requal.client.errors import Unreachable as Unreachable
    from requal.client.errors import Yielded as Yielded
    from requal.client.handles import AsyncAttempt as AsyncAttempt
    from requal.client.handles import Attempt as Attempt
    from requal.client.outcomes import Failed as Failed
    from requal.client.outcomes import NotApplied as NotApplied
    from requal.client.outcomes import Received as Received
    from requal.contract.errors import Conflict as Conflict
    from requal.contract.errors import Forbidden as Forbidden
    from requal.contract.errors import InvalidRequest as InvalidRequest
    from requal.contract.errors import LeaseLost as LeaseLost
    from requal.contract.errors import NotDispatchable as NotDispatchable
    from requal.contract.errors import NotFound as NotFound
    from requal.contract.errors import OperationUnknown as OperationUnknown
    from requal.contract.errors import Refused as Refused
    from requal.contract.errors import RequalError as RequalError
    from requal.contract.errors import TaskStopping as TaskStopping
    from requal.contract.errors import Unauthenticated as Unauthenticated
    from requal.contract.errors import Unavailable as Unavailable
    from requal.worker.worker import Worker as Worker

_EXPORTS = {
    "requal.client.client": ["AsyncClient", "Client"],
    "requal.client.effects": ["Permit"],
    "requal.client.errors": [
        "EffectDenied",
        "EffectDone",
        "EffectError",
        "EffectFailed",
        "EffectNotApplied",
        "EffectPending",
        "Undecided",
        "Unreachable",
        "Yielded",
    ],
    "requal.client.handles": ["AsyncAttempt", "Attempt"],
    "requal.client.outcomes": ["Failed", "NotApplied", "Received"],
    "requal.contract.errors": [
        "Conflict",
        "Forbidden",
        "InvalidRequest",
        "LeaseLost",
        "NotDispatchable",
        "NotFound",
        "OperationUnknown",
        "Refused",
        "RequalError",
        "TaskStopping",
        "Unauthenticated",
        "Unavailable",
    ],
    "requal.worker.worker": ["Worker"],
}

if not TYPE_CHECKING:  # or a misspelt name would pass a type check
    __all__ = sorted(name for names in _EXPORTS.values() for name in names)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _EXPORTS.items():
            if name in names:
                globals()[name] = getattr(import_module(module), name)
                return globals()[name]
        raise AttributeError(f"module 'requal' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
