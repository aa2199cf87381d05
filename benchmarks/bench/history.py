"""The same workload on a database that holds months of work, beside one that holds none."""

import sys
from collections import defaultdict
from contextlib import ExitStack, nullcontext
from functools import partial

from benchmarks.bench.comparison import drive
from benchmarks.bench.stage import Stage
from requal import Client

FINISHED = 1_000_000
BLOCKED = 100_000
# The gap that it looks for is smaller than that between two rounds, and a round is cheap beside the filling.
_ROUNDS_FACTOR = 2
_QUICK_SHARE = 20

# In the order of their foreign keys: each table, which of its rows belong to a task, and which columns
# hold ids. The copies' hashes are not computed again, so this ledger would not verify.
_TABLES = {
    "tasks": ("id", ["id", "uid", "attempt_id", "release_id", "report_id", "review_id"]),
    "prerequisites": ("task_id", ["id", "task_id"]),
    "releases": ("task_id", ["id", "task_id"]),
    "attempts": ("task_id", ["id", "task_id", "release_id"]),
    "reports": ("task_id", ["id", "task_id", "attempt_id"]),
    "reviews": ("task_id", ["id", "task_id", "report_id"]),
    "operations": ("task_id", ["id", "uid", "task_id", "attempt_id"]),
    "task_usage": ("task_id", ["task_id"]),
    "incidents": ("tasks[1]", ["id", "signature"]),
    "occurrences": ("task_id", ["incident_id", "task_id", "attempt_id"]),
    "grants": ("tasks -> 0 ->> 'task'", ["id", "incident_id"]),
    "events": ("substr(subject, 6)", ["subject", "batch_id"]),
    "decisions": ("substr(subject, 6)", ["subject", "operation_id"]),
}


def measure(stage: Stage, rounds: int, *, quick: bool) -> dict[str, list[float]]:
    """A quick one has a twentieth of the history, and keeps its two servers from round to round."""
    figures = defaultdict(list)
    with stage.database() as old, ExitStack() as kept:
        _fill(stage, old, *(count // _QUICK_SHARE if quick else count for count in (FINISHED, BLOCKED)))
        servers = [("history.single", partial(stage.server, old)), ("empty.single", stage.fresh_server)]
        if quick:
            servers = [(run, partial(nullcontext, kept.enter_context(start()))) for run, start in servers]
        for number in range(rounds if quick else _ROUNDS_FACTOR * rounds):
            for run, start in servers[::-1] if number % 2 else servers:
                with start() as server:
                    figures[run].append(drive("requal", "single", server.dsn, server))
    return figures


def _fill(stage: Stage, dsn: str, done: int, waiting: int) -> None:
    """Copies the rows of one real finished task, and of one that waits in the very queue that is measured."""
    print(f"Filling a database with {done:,} finished tasks and {waiting:,} blocked ones", file=sys.stderr)
    with stage.server(dsn) as server, Client(server.url, server.admin) as client:
        finished = client.tasks.create("finished", review="waived")
        client.attempts.claim_task(finished.id).report("succeeded")
        never = client.tasks.create("never run", queue="nobody")
        blocked = client.tasks.create("blocked", prerequisites=[never.id], priority=1)
    copy(stage, dsn, {finished.id: done, blocked.id: waiting})


def copy(stage: Stage, dsn: str, copies: dict[str, int]) -> None:
    """So many of each task, with the rows that belong to it."""
    before = stage.sql(dsn, "SELECT count(*) FROM tasks")
    for table, (owner, ids) in _TABLES.items():
        columns = stage.sql(
            dsn,
            f"""SELECT array_agg(column_name::text) FROM information_schema.columns
                WHERE table_name = '{table}' AND table_schema = 'public'""",
        )
        values = [f"{name} || lpad(n::text, 7, '0')" if name in ids else f'"{name}"' for name in columns]
        for task_id, count in copies.items():
            stage.sql(
                dsn,
                f"""SET session_replication_role = replica;
                    INSERT INTO {table} ("{'", "'.join(columns)}") SELECT {", ".join(values)}
                    FROM {table}, generate_series(1, {count}) AS n WHERE {owner} = '{task_id}'""",
            )
    stage.sql(dsn, "VACUUM ANALYZE")
    stage.sql(dsn, "CHECKPOINT")
    if stage.sql(dsn, "SELECT count(*) FROM tasks") != before + sum(copies.values()):
        raise SystemExit("The history was not filled as planned.")
