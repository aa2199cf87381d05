import argparse
import json
import statistics
from pathlib import Path

from benchmarks.bench import (
    chart,
    comparison,
    console,
    designs,
    floor,
    gateway,
    history,
    keys,
    limits,
    logs,
    teams,
)
from benchmarks.bench.comparison import FOR_THE_RECORD, TARGETS
from benchmarks.bench.stage import stage

PARTS = [*TARGETS, "others", "floor", "limits", "logs", "gateway", "keys", "teams", "console"]
ON_REQUEST = ["designs"]
QUICK = [part for part, target in TARGETS.items() if target.bound]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Requal beside PgQueuer, Procrastinate and DBOS."
    )
    parser.add_argument(
        "--quick", action="store_true", help="only the targets, with a short history: about three minutes"
    )
    parser.add_argument("--json", action="store_true", help="print the ratios and the raw figures as JSON")
    parser.add_argument(
        "--only", nargs="+", choices=PARTS + ON_REQUEST, metavar="PART", help="some of: %(choices)s"
    )
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 21), metavar="N", help="default: 5, or 3 with --quick"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the medians, as SVG")
    options = parser.parse_args()

    parts, rounds = (QUICK, 3) if options.quick else (PARTS, 5)
    result = run(options.only or parts, options.rounds or rounds, quick=options.quick)
    if options.chart:
        options.chart.write_text(chart.draw(result["medians"]), encoding="utf-8")
    print(json.dumps(result, indent=1) if options.json else table(result))


def run(parts: list[str], rounds: int, *, quick: bool) -> dict:
    compared = [TARGETS[part] for part in parts if part in TARGETS and part != "history"]
    runs = [run for target in compared for run in (target.ours, target.theirs)]
    runs += FOR_THE_RECORD if "others" in parts else ()
    with stage() as shared:
        figures, steps = comparison.interleaved(shared, runs, rounds, quick=quick)
        alone = limits.measure(shared) if "limits" in parts else {}
        alone |= floor.measure(shared) if "floor" in parts else {}
        alone |= keys.measure(shared) if "keys" in parts else {}
        alone |= gateway.measure(shared) if "gateway" in parts else {}
        alone |= logs.measure(shared) if "logs" in parts else {}
        alone |= teams.measure(shared) if "teams" in parts else {}
        alone |= console.measure(shared, rounds) if "console" in parts else {}
        alone |= designs.measure(shared, rounds) if "designs" in parts else {}
        figures |= history.measure(shared, rounds, quick=quick) if "history" in parts else {}
        return {
            "ratios": comparison.ratios(figures),
            "medians": {run: statistics.median(values) for run, values in figures.items()},
            "rounds": figures,
            "steps": steps,
            "limits": alone,
            "machine": shared.facts(),
        }


def table(result: dict) -> str:
    lines = [f"{run:48}{median:10.1f} {chart.unit(run)}" for run, median in result["medians"].items()]
    lines += [f"{name:48}{figure:10.2f}" for name, figure in result["limits"].items()]
    lines += [
        f"{run:48}{each['round_trips']:10.2f} round trips and {each['row_writes']:.2f} row writes a task"
        for run, each in result["steps"].items()
    ]
    for key, ratio in result["ratios"].items():
        target = TARGETS[key]
        lines.append(f"{key:48}{ratio:10.2f} x {target.theirs}, {target.verdict(ratio)}")
    return "\n".join(lines)


main()
