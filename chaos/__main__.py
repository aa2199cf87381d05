"""The command line. The summary goes to standard output, and progress and violations to standard error."""

import asyncio
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import click

from chaos.checker import INVARIANTS, Violation, check
from chaos.checker.case import Case
from chaos.checker.evidence import Evidence
from chaos.plants import PLANTS
from chaos.run import Outcome, Terms, run
from chaos.summary import Summary

_MOST_SEEDS = 1_000
_SHOWN = 5


def _seeds(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[int]:
    seeds: list[int] = []
    for part in ",".join(given).split(","):
        found = re.fullmatch(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= _MOST_SEEDS - len(seeds):
            raise click.BadParameter(f"give up to {_MOST_SEEDS} seeds, as 7, 1-4 or 1,5,9; not {part!r}.")
        seeds += span
    return seeds


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--seed", "seeds", multiple=True, default=["1"], callback=_seeds, help="As 7, 1-4 or 1,5,9.")
@click.option("--faults", type=click.IntRange(1, 5_000), default=250, help="For each seed.")
@click.option("--per-second", type=click.FloatRange(0.1, 20), default=4.0, help="Faults tried, on average.")
@click.option("--settle-seconds", type=click.FloatRange(1, 600), default=90.0, help="The time to converge.")
@click.option(
    "--plant",
    "plants",
    type=click.Choice([*PLANTS, "all"]),
    multiple=True,
    help="Put this bug into the server, and fail unless the checker catches it.",
)
@click.option("--keep", is_flag=True, help="Keep the evidence and the logs of a run that passes, too.")
@click.option(
    "--recheck",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Only judge an evidence.json that was kept.",
)
def main(
    seeds: list[int],
    faults: int,
    per_second: float,
    settle_seconds: float,
    plants: tuple[str, ...],
    keep: bool,
    recheck: Path | None,
) -> None:
    """Run Requal under faults, on loopback, and check its promises. Exits with 3 if the check fails."""
    _isolate()
    terms = Terms(faults, per_second, settle_seconds)
    if recheck:
        passed = _recheck(recheck)
    elif plants:
        passed = _try_plants(PLANTS if "all" in plants else plants, seeds, terms, keep=keep)
    else:
        passed = _campaign(seeds, terms, keep=keep)
    sys.exit(0 if passed else 3)


def _campaign(seeds: list[int], terms: Terms, *, keep: bool) -> bool:
    summary, started = Summary(), time.monotonic()
    for seed in seeds:
        summary.add(seed, _run_seed(seed, terms, keep=keep))
    click.echo(summary.render(time.monotonic() - started))
    return not summary.violations


def _try_plants(names: Iterable[str], seeds: list[int], terms: Terms, *, keep: bool) -> bool:
    click.echo("| Plant | Bug | Caught by | After faults |\n|---|---|---|--:|")
    passed = True
    for name, seed in product(names, seeds):
        outcome, plant = _run_seed(seed, terms.with_plant(name), keep=keep), PLANTS[name]
        caught_by = INVARIANTS[plant.breaks].promise if outcome.is_as_expected else "NOT CAUGHT"
        click.echo(f"| `{name}` | {plant.description} | {caught_by} | {outcome.faults.total()} |")
        passed &= outcome.is_as_expected
    return passed


def _recheck(file: Path) -> bool:
    try:
        evidence = Evidence.load(file)
    except (ValueError, KeyError, TypeError) as error:
        raise click.BadParameter(f"{file} is not the evidence.json of a run.") from error
    _show(violations := check(Case(evidence)))
    click.echo(f"{len(violations)} violations.")
    return not violations


def _isolate() -> None:
    """No setting of the user's own Requal may reach a run, and any request to end is taken as Ctrl-C."""
    for name in [name for name in os.environ if name.upper().startswith("REQUAL_")]:
        del os.environ[name]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts deaf to it
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


def _run_seed(seed: int, terms: Terms, *, keep: bool) -> Outcome:
    directory = Path(tempfile.mkdtemp(prefix=f"requal-chaos-{seed}-"))
    label, started = f"Seed {seed}{f' with {terms.plant}' if terms.plant else ''}", time.monotonic()
    click.echo(f"{label}: running in {directory}", err=True)
    try:
        outcome = asyncio.run(run(seed, terms, directory))
    except KeyboardInterrupt:
        shutil.rmtree(directory, ignore_errors=True)
        raise
    seconds, found = time.monotonic() - started, len(outcome.violations)
    click.echo(f"{label}: {outcome.faults.total()} faults in {seconds:.0f} s, {found} violations", err=True)
    _show(outcome.violations)
    if keep or not outcome.is_as_expected:
        outcome.case.evidence.save(directory / "evidence.json")
        click.echo(f"The evidence, the logs and the database are kept in {directory}", err=True)
    else:
        shutil.rmtree(directory)
    return outcome


def _show(violations: list[Violation]) -> None:
    for name in INVARIANTS:
        details = [violation.detail for violation in violations if violation.invariant == name]
        more = [f"and {len(details) - _SHOWN} more"] if len(details) > _SHOWN else []
        for detail in (*details[:_SHOWN], *more):
            click.echo(f"  {name}: {detail}", err=True)


if __name__ == "__main__":
    main(prog_name="scripts/chaos")
