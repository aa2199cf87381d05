"""Running seeds one after another, telling of each on standard error, and keeping what a failure leaves."""

import asyncio
import shutil
import tempfile
import time
import traceback
from pathlib import Path

import click

from chaos.checker import Violation
from chaos.run import Outcome, Terms, run
from chaos.summary import Summary
from chaos.verdict import PROMISES

_SHOWN = 5


def run_seeds(seeds: list[int], terms: Terms, *, keep: bool) -> Summary:
    summary = Summary()
    for seed in seeds:
        try:
            summary.add(Summary.of(run_seed(seed, terms, keep=keep)))
        except Exception:  # it counts against the run, and the other seeds go on
            click.echo(f"Seed {seed} did not finish:\n{traceback.format_exc()}", err=True)
            summary.violations["composure"] += 1
    return summary


def run_seed(seed: int, terms: Terms, *, keep: bool) -> Outcome:
    directory = Path(tempfile.mkdtemp(prefix=f"requal-chaos-{seed}-"))
    planted = f" with {'+'.join(terms.plants)}" if terms.plants else ""
    label, started = f"Seed {seed}{planted}", time.monotonic()
    click.echo(f"{label}: running in {directory}", err=True)
    try:
        outcome = asyncio.run(run(seed, terms, directory))
    except KeyboardInterrupt:
        shutil.rmtree(directory, ignore_errors=True)
        raise
    seconds, found = time.monotonic() - started, len(outcome.verdict.violations)
    click.echo(f"{label}: {outcome.faults.total()} faults in {seconds:.0f} s, {found} violations", err=True)
    show(outcome.verdict.violations)
    if keep or not outcome.is_as_expected:
        outcome.evidence.save(directory / "evidence.json")
        click.echo(f"The evidence, the logs and the database are kept in {directory}", err=True)
    else:
        shutil.rmtree(directory)
    return outcome


def show(violations: list[Violation]) -> None:
    for name in PROMISES:
        details = [violation.detail for violation in violations if violation.invariant == name]
        more = [f"and {len(details) - _SHOWN} more"] if len(details) > _SHOWN else []
        for detail in (*details[:_SHOWN], *more):
            click.echo(f"  {name}: {detail}", err=True)
