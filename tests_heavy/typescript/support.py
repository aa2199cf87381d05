import json
from pathlib import Path

from tests.harness.server import eventually
from tests.worker.support import attempts_of

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "clients" / "typescript"


class Gate:
    """Holds a handler in another process until the test opens it."""

    def __init__(self, folder):
        self._folder = folder

    async def reached(self):
        await eventually((self._folder / "reached").exists)

    def open(self):
        (self._folder / "opened").touch()


async def said(program, after_signal=None):
    """All that it gave to `say`, once it has ended well."""
    assert await program.exit_code(after_signal) == 0, program.stderr
    return [json.loads(line) for line in program.stdout.splitlines()]


async def endings(actor, task):
    return [(attempt.ending, attempt.confirmed) for attempt in await attempts_of(actor, task)]
