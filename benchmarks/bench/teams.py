"""How trees of tasks and reruns bear size: the processor time that they take at two sizes."""

import statistics
from collections.abc import Callable
from contextlib import suppress

import psutil

from benchmarks.bench.stage import Stage
from requal import Attempt, Client

_SIZES = (100, 1_000)
_CHAIN_SIZES = (30, 300)  # a chain runs one task at a time
_ROUNDS = 3
_PART = {"title": "t", "review": "waived"}

# It prepares a shape of some size in a queue of its own, and returns the part that is timed.
_Shape = Callable[[Client, Client, str, int], Callable[[], object]]


def measure(stage: Stage) -> dict[str, float]:
    figures = {}
    shapes: list[_Shape] = [tree_run, tree_grown, tree_stop, rerun_fan_out, rerun_chain]
    with (
        stage.fresh_server() as server,
        Client(server.url, server.admin) as admin,
        Client(server.url, server.worker) as worker,
    ):
        for shape in shapes:
            name = shape.__name__
            sizes = _CHAIN_SIZES if shape is rerun_chain else _SIZES
            for size in sizes:
                rounds = [_timed(shape(admin, worker, f"{name}-{size}-{r}", size)) for r in range(_ROUNDS)]
                figures[f"{name}_{size}_ms"] = statistics.median(rounds)
            small, large = (figures[f"{name}_{size}_ms"] for size in sizes)
            figures[f"{name}_growth"] = large / small
    return {name: round(figure, 2) for name, figure in figures.items()}


def tree_run(admin: Client, worker: Client, queue: str, size: int) -> Callable[[], object]:
    """A parent creates its children and waits, they run, and it runs again on their reports."""
    parent = _parent(admin, worker, queue, size)

    def run() -> None:
        parent.create_children([_PART] * size)
        parent.yield_(until_children=True)
        _drain(worker, queue, size + 1)

    return run


def tree_grown(admin: Client, worker: Client, queue: str, size: int) -> Callable[[], object]:
    """Children are created five at a time."""
    parent = _parent(admin, worker, queue, size)
    return lambda: [parent.create_children([{"title": f"t{n}"}] * 5) for n in range(size // 5)]


def tree_stop(admin: Client, worker: Client, queue: str, size: int) -> Callable[[], object]:
    parent = _parent(admin, worker, queue, size)
    parent.create_children([_PART] * size)
    parent.yield_(until_children=True)
    return lambda: admin.tasks.stop(queue)


def rerun_fan_out(admin: Client, worker: Client, queue: str, size: int) -> Callable[[], object]:
    return _rerun(admin, worker, queue, [0] * (size - 1))


def rerun_chain(admin: Client, worker: Client, queue: str, size: int) -> Callable[[], object]:
    return _rerun(admin, worker, queue, list(range(size - 1)))


def _rerun(admin: Client, worker: Client, queue: str, upstreams: list[int]) -> Callable[[], object]:
    """All has run once. Then the first task is rejected, and all runs again."""
    rest = [
        {
            **_PART,
            "id": f"{queue}-{n}",
            "queue": queue,
            "on_stale": "rerun",
            "prerequisites": [f"{queue}-{u}"],
        }
        for n, u in enumerate(upstreams, 1)
    ]
    first, *_ = admin.tasks.create_many([{"id": f"{queue}-0", "title": "t", "queue": queue}, *rest])
    _drain(worker, queue, len(rest) + 1)

    def run() -> None:
        admin.tasks.review(first.id, admin.tasks.get(first.id).report_id, "reject")
        _drain(worker, queue, len(rest) + 1)

    return run


def _parent(admin: Client, worker: Client, queue: str, size: int) -> Attempt:
    admin.tasks.create("t", id=queue, queue=queue, delegation={"max_tasks": size}, lease_seconds=3_600)
    return worker.attempts.claim_task(queue)


def _drain(worker: Client, queue: str, expected: int) -> None:
    ran = 0
    while attempts := worker.attempts.claim(queue, max_tasks=10):
        worker.attempts.report_many([{"attempt_id": held.id, "outcome": "succeeded"} for held in attempts])
        ran += len(attempts)
    if ran != expected:
        raise SystemExit(f"{ran} tasks ran in {queue}, and not {expected}.")


def _timed(run: Callable[[], object]) -> float:
    before = _processor_seconds()
    run()
    return 1000 * sum(used - before.get(pid, 0) for pid, used in _processor_seconds().items())


def _processor_seconds() -> dict[int, float]:
    """Of each process that the benchmark has started. Unlike the clock, it bears a busy machine."""
    used = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            used[process.pid] = sum(process.cpu_times()[:2])
    return used
