from tests.services.gateway.conftest import connect, target
from tests.services.operations.conftest import register, start, successor

__all__ = ["connect", "register", "start", "successor", "target"]
