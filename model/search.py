"""Exhaustive searches of world.pml, by the verifier that Spin generates."""

import os
import re
import subprocess
from itertools import product
from pathlib import Path
from typing import NamedTuple

from model import spin

_DEPTH = 100_000


class Bounds(NamedTuple):
    """The settings that world.pml reads."""

    attempts: int
    sends: int
    supervised: bool = False
    connected: bool = False
    replay_safe: bool = False
    rejects_late: bool = False


class Guard(NamedTuple):
    name: str
    promise: str
    function: str


class Result(NamedTuple):
    broken: str | None
    """The promise to which there is a counterexample. With none, every state was visited."""
    states: int
    unreached: set[str]
    """The statements that never ran."""


def every_target(attempts: int, sends: int, *, supervised: bool = False) -> list[Bounds]:
    return [Bounds(attempts, sends, supervised, *target) for target in product((False, True), repeat=3)]


QUICK = [Bounds(2, 2, supervised=True), *every_target(2, 2), Bounds(1, 2, supervised=True, replay_safe=True)]

GUARDS = {
    name: Guard(name, promise, function)
    for name, promise, function in re.findall(
        r"^  ([A-Z_]+),? +// (\w+) +(\S+)$", (spin.FOLDER / "guards.pml").read_text(), re.M
    )
}


class Verifier:
    """Compiled once: the bounds and the removed guard are chosen as it starts."""

    def __init__(self, directory: Path, *, shortest: bool = False) -> None:
        """With `shortest` it goes breadth first, which takes more memory."""
        self._directory = directory
        spin.spin("world.pml", "-a", attempts=3, sends=4, cwd=directory)
        order = ["-DBFS"] if shortest else []
        spin.run("gcc", "-O1", "-w", "-DSAFETY", "-DNOREDUCE", *order, "-o", "pan", "pan.c", cwd=directory)

    def search(self, bounds: Bounds, without: str | None = None, depth: int = _DEPTH) -> Result:
        said = self._run(bounds, without, f"-m{depth}", "-w22")
        broken = re.search(r"assertion violated (\w+) \(at depth", said)
        states = re.search(r"(\S+) states, stored", said)
        is_cut_short = re.search(r"Search not completed|depth too small|out of memory|MEMLIM", said)
        if not states or not (broken or ("errors: 0" in said and not is_cut_short)):
            raise RuntimeError(f"The search of {bounds} is not complete:\n{said[:2000]}")
        unreached = set(re.findall(r"(\w+\.pml:\d+, state \d+), (?!\"-end-\")", said))
        return Result(broken[1] if broken else None, int(float(states[1])), unreached)

    def counterexample(self, guard: str) -> tuple[Bounds, Result] | None:
        """The first bounds within which a promise is broken without this guard."""
        # These promises need a person or a stop, and "once" does not.
        order = sorted(QUICK, key=lambda bounds: bounds.supervised == (GUARDS[guard].promise == "once"))
        searches = ((bounds, self.search(bounds, guard)) for bounds in order)
        return next((search for search in searches if search[1].broken), None)

    def story(self, bounds: Bounds, without: str | None) -> str:
        """The moves of the counterexample that was last found."""
        return self._run(bounds, without, "-r", "-S").partition("pan:")[0]

    def _run(self, bounds: Bounds, without: str | None, *flags: str) -> str:
        removed = spin.numbers("world.pml")[without] if without else 0
        settings = {name: str(int(value)) for name, value in bounds._asdict().items()}
        return subprocess.run(
            [self._directory / "pan", *flags],
            cwd=self._directory,
            env={**os.environ, **settings, "removed": str(removed)},
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        ).stdout
