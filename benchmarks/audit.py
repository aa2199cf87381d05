"""Time and peak memory of `requal audit` on large inputs: `python benchmarks/audit.py [--rows N] [CASE...]`.

Each round is a fresh process, so start-up counts. Its answer is checked, so a fast wrong run cannot pass.
"""

import argparse
import csv
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

START = datetime.fromisoformat("2026-01-01T00:00:00+08:00")
CYCLE = [
    ("DEV", "dispatched"),
    ("OPS", "dispatched"),
    ("DEV", "terminal report"),
    ("OPS", "terminal report"),
    ("QA", "moved from inbox to active"),
]
Case = tuple[list[str], Callable[[dict], bool]]
"""The command's arguments, and a check of its answer."""


def timed_events(rows: int) -> Iterator[dict]:
    for n in range(rows):
        actor, event = CYCLE[n % len(CYCLE)]
        yield {"time": (START + timedelta(seconds=n)).isoformat(), "actor": actor, "event": event}


def proving_events(rows: int) -> Iterator[dict]:
    for n, event in enumerate(timed_events(rows)):
        cites = [f"r{n - 2}", f"r{n - 1}"] if event["actor"] == "QA" else []
        yield event | {"seq": n, "id": f"r{n}", "cites": cites}


def free_text_events(rows: int) -> Iterator[dict]:
    """The slowest kind of file: no two event texts alike, and no time in ISO 8601."""
    for n, event in enumerate(timed_events(rows)):
        spelled = f"{START + timedelta(seconds=n):%d %b %Y %I:%M:%S %p}"
        yield event | {"time": spelled, "event": f"{event['event']} for ticket {n}"}


def timeline(name: str, events: Callable[[int], Iterator[dict]], code: str, folder: Path, rows: int) -> Case:
    path = folder / name
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, ["time", "actor", "event"])
            writer.writeheader()
            writer.writerows(events(rows))
        else:
            file.writelines(json.dumps(event) + "\n" for event in events(rows))
    arguments = ["timeline", str(path), "--requires", "QA=DEV,OPS"]
    return arguments, lambda answer: answer["counts"] == {code: rows // len(CYCLE)}


def hermes(folder: Path, rows: int) -> Case:
    outcomes = [("completed", "suppressed", None)] * 4 + [("completed", "delivered", None)] * 2
    outcomes += [("failed", "suppressed", "Script exited with code 1")]
    runs = (
        (f"{n:032x}", f"job-{n % 100}", (START + timedelta(seconds=n)).isoformat(), *outcomes[n % 7])
        for n in range(rows)
    )
    with closing(sqlite3.connect(folder / "executions.db")) as database, database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("CREATE TABLE executions (id, job_id, claimed_at, status, delivery_outcome, error)")
        database.executemany("INSERT INTO executions VALUES (?, ?, ?, ?, ?, ?)", runs)
    return ["hermes", str(folder)], lambda answer: answer["summary"]["runs"] == rows


CASES: dict[str, Callable[[Path, int], Case]] = {
    "hermes": hermes,
    "csv": partial(timeline, "times.csv", timed_events, "release_unproven"),
    "jsonl": partial(timeline, "proofs.jsonl", proving_events, "release_proven"),
    "free-text": partial(timeline, "free.csv", free_text_events, "release_unproven"),
}


def measure(case: Case) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak resident MiB of one run."""
    arguments, is_right = case
    started = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "requal", "audit", *arguments, "--json"], stdout=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode > 1 or not is_right(json.load(output)):
            raise SystemExit(f"Wrong answer from requal audit {' '.join(arguments)}")
    return (
        wall,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{options.rows:,} rows, median of {options.rounds}\n{'case':<10} wall s   CPU s  peak MiB")
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            case = CASES[name](Path(folder), options.rows)
            rounds = [measure(case) for _ in range(options.rounds)]
        wall, cpu, peak = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:<10} {wall:6.1f} {cpu:7.1f} {peak:9.0f}", flush=True)


if __name__ == "__main__":
    main()
