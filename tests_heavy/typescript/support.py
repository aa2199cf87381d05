import itertools
import json
from pathlib import Path

from tests.harness.server import eventually
from tests.worker.support import attempts_of

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "clients" / "typescript"
_NUMBERS = itertools.count()


class Gate:
    """Holds a handler in another process until the test opens it."""

    def __init__(self, folder):
        self._folder = folder

    async def reached(self):
        await eventually((self._folder / "reached").exists)

    def open(self):
        (self._folder / "opened").touch()


def saved(project, source):
    """A program that has all the package's names, and those of support.js."""
    path = project / f"program-{next(_NUMBERS)}.js"
    path.write_text(f'import "./support.js";\n{source}')
    return path


async def said(program, after_signal=None):
    """All that it gave to `say`, once it has ended well."""
    assert await program.exit_code(after_signal) == 0, program.stderr
    return [json.loads(line) for line in program.stdout.splitlines()]


async def endings(actor, task):
    return [(attempt.ending, attempt.confirmed) for attempt in await attempts_of(actor, task)]
