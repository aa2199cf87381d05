"""The command line. The summary goes to standard output, and progress and violations to standard error."""

import os
import re
import shutil
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import click

from chaos.checker.evidence import Evidence
from chaos.jobs import end_as_on_ctrl_c, side_by_side
from chaos.plants import PLANTS
from chaos.run import Terms
from chaos.seeds import run_seed, run_seeds, show
from chaos.summary import Summary
from chaos.verdict import PROMISES, judge

_MOST_SEEDS = 1_000


def _seeds(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[int]:
    seeds: list[int] = []
    for part in ",".join(given).split(","):
        found = re.fullmatch(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= _MOST_SEEDS - len(seeds):
            raise click.BadParameter(f"give up to {_MOST_SEEDS} seeds, as 7, 1-4 or 1,5,9; not {part!r}.")
        seeds += span
    return seeds


def _plants(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Those of each run."""
    runs = [tuple(part.split("+")) for part in (PLANTS if "all" in given else given)]
    if any(name not in PLANTS for names in runs for name in names):
        raise click.BadParameter(f"give all, or some of {', '.join(PLANTS)}.")
    return runs


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--seed", "seeds", multiple=True, default=["1"], callback=_seeds, help="As 7, 1-4 or 1,5,9.")
@click.option("--faults", type=click.IntRange(1, 5_000), default=250, help="For each seed.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, help="How many seeds run side by side.")
@click.option(
    "--per-second", type=click.FloatRange(0.1, 20), default=8.0, help="Faults tried, if work keeps up."
)
@click.option("--work", type=click.FloatRange(0.1, 20), default=1.0, help="Scales the work between faults.")
@click.option("--settle-seconds", type=click.FloatRange(1, 600), default=180.0, help="The time to converge.")
@click.option(
    "--plant",
    "plants",
    callback=_plants,
    multiple=True,
    help="Put this bug into the server, and fail unless the checker catches it. A+B share a run; or all.",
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
    jobs: int,
    per_second: float,
    work: float,
    settle_seconds: float,
    plants: list[tuple[str, ...]],
    keep: bool,
    recheck: Path | None,
) -> None:
    """Run Requal under faults, on loopback, and check its promises. Exits with 3 if the check fails."""
    if not (shutil.which("spin") and shutil.which("gcc")):
        raise click.ClickException("The model needs Spin. On Debian: apt-get install spin gcc")
    _isolate()
    terms = Terms(faults, per_second, work, settle_seconds)
    if recheck:
        passed = _recheck(recheck)
    elif plants:
        passed = _try_plants(plants, seeds, terms, keep=keep)
    else:
        passed = _campaign(seeds, terms, jobs, keep=keep)
    sys.exit(0 if passed else 3)


def _campaign(seeds: list[int], terms: Terms, jobs: int, *, keep: bool) -> bool:
    summary, started = Summary(), time.monotonic()
    program, shares = partial(run_seeds, terms=terms, keep=keep), [seeds[job::jobs] for job in range(jobs)]
    for part in side_by_side(program, filter(None, shares)) if jobs > 1 else map(program, shares):
        summary.add(part)
    click.echo(summary.render(time.monotonic() - started))
    return not summary.violations


def _try_plants(runs: list[tuple[str, ...]], seeds: list[int], terms: Terms, *, keep: bool) -> bool:
    click.echo("| Plant | Bug | Caught by | After faults |\n|---|---|---|--:|")
    passed = True
    for names, seed in product(runs, seeds):
        outcome = run_seed(seed, terms.with_plants(names), keep=keep)
        broken = {found.invariant: PROMISES[found.invariant] for found in outcome.verdict.violations}
        for name in names:
            caught_by = broken.get(PLANTS[name].breaks, "NOT CAUGHT")
            click.echo(f"| `{name}` | {PLANTS[name].description} | {caught_by} | {outcome.faults.total()} |")
        passed &= outcome.is_as_expected
    return passed


def _recheck(file: Path) -> bool:
    try:
        evidence = Evidence.load(file)
    except (ValueError, KeyError, TypeError) as error:
        raise click.BadParameter(f"{file} is not the evidence.json of a run.") from error
    show(violations := judge(evidence).violations)
    click.echo(f"{len(violations)} violations.")
    return not violations


def _isolate() -> None:
    """No setting of the user's own Requal may reach a run, and any request to end is taken as Ctrl-C."""
    for name in [name for name in os.environ if name.upper().startswith("REQUAL_")]:
        del os.environ[name]
    end_as_on_ctrl_c()


if __name__ == "__main__":
    main(prog_name="scripts/chaos")
