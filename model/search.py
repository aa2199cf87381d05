"""Exhaustive searches of world.pml, by the verifier that Spin generates."""

import re
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from model import spin

_DEPTH = 20_000


class Bounds(NamedTuple):
    """The settings that world.pml reads."""

    attempts: int
    sends: int
    supervised: bool = False
    connected: bool = False
    replay_safe: bool = False
    rejects_late: bool = False


class Guard(NamedTuple):
    promise: str
    function: str
    bounds: Bounds
    """Within which that promise is broken without it."""


class Result(NamedTuple):
    broken: str | None
    """The promise to which there is a counterexample. With none, every state was visited."""
    states: int
    reached: set[tuple[str, str | None]]
    """Each move that was asked for, with its word if it was made, or else why it was refused."""


def every_target(attempts: int, sends: int, *, supervised: bool = False) -> list[Bounds]:
    return [Bounds(attempts, sends, supervised, *target) for target in product((False, True), repeat=3)]


def _guards() -> Iterator[tuple[str, Guard]]:
    listed = (spin.FOLDER / "guards.pml").read_text()
    for name, promise, function, rest in re.findall(r"^  ([A-Z_]+),? +// (\w+) +(\S+)(.*)", listed, re.M):
        settings = dict.fromkeys(rest.split(), True)
        attempts, sends = (1, 3) if settings.pop("three_sends", False) else (2, 2)
        yield name, Guard(promise, function, Bounds(attempts, sends, **settings))


GUARDS = dict(_guards())
MOST = Bounds(attempts=3, sends=4)
# A counterexample is a guard's doing only if there is none with it, within the same bounds.
QUICK = sorted({*every_target(2, 2), *(guard.bounds for guard in GUARDS.values())})


class Verifier:
    """Compiled once: the bounds and the removed guard are chosen as it starts."""

    def __init__(self, directory: Path, *, shortest: bool = False) -> None:
        """With `shortest` it goes breadth first, which takes more memory."""
        self._directory = directory
        spin.spin("world.pml", "-a", attempts=MOST.attempts, sends=MOST.sends, cwd=directory)
        order = ["-DBFS"] if shortest else []
        spin.run("gcc", "-O1", "-w", "-DSAFETY", "-DNOREDUCE", *order, "-o", "pan", "pan.c", cwd=directory)

    def search(self, bounds: Bounds, without: str | None = None, depth: int = _DEPTH) -> Result:
        done = self._run(bounds, without, f"-m{depth}", "-w20", "-n")
        broken = re.search(r"assertion violated (\w+) \(at depth", done.stdout)
        states = re.search(r"(\S+) states, stored", done.stdout)
        is_cut_off = re.search(r"Search not completed|depth too small|out of memory", done.stdout)
        if not states or not (broken or ("errors: 0" in done.stdout and not is_cut_off)):
            raise RuntimeError(f"The search of {bounds} is not complete:\n{done.stdout[:2000]}")
        names = {str(number): name for name, number in spin.numbers("world.pml").items()}
        noted = map(str.split, done.stderr.splitlines())
        reached = {(names[move], names.get(answer)) for move, answer in noted}
        return Result(broken[1] if broken else None, int(float(states[1])), reached)

    def story(self, bounds: Bounds, without: str | None = None) -> str:
        """The moves of the counterexample that was last found."""
        return self._run(bounds, without, "-r", "-S").stdout.partition("pan:")[0]

    def _run(self, bounds: Bounds, without: str | None, *flags: str) -> subprocess.CompletedProcess[str]:
        settings = {**bounds._asdict(), "removed": spin.numbers("world.pml")[without] if without else 0}
        return subprocess.run(
            [self._directory / "pan", *flags],
            cwd=self._directory,
            env={name: str(int(value)) for name, value in settings.items()},
            capture_output=True,
            text=True,
            check=False,
        )
