"""The demo's worker process: `python -m requal.demo.agent QUEUE NODE SLOTS MARKERS`.

A task's input says what to do: what to `deploy`, an `exit_code`, a directory that it `reads`, and whether it
then `hangs`.
"""

import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from requal.client.effects import Permit
from requal.worker import Job, Worker, run_command


def work(markers: Path, job: Job) -> Any:
    try:
        if deployment := job.input.get("deploy"):
            return job.effect(partial(_send, deployment), **deployment["operation"])
        if exit_code := job.input.get("exit_code"):
            script = "import sys; print(sys.argv[1], file=sys.stderr); sys.exit(int(sys.argv[2]))"
            return run_command(
                job, [sys.executable, "-c", script, job.input["stderr"], str(exit_code)]
            ).result()
        if directory := job.input.get("reads"):
            return [path.name for path in Path(directory).iterdir()]
        job.progress("started")
        return {"done_in_attempt": job.task.attempt}
    finally:
        if job.input.get("hangs"):
            _hang_until(markers / job.id)


def _send(deployment: dict[str, Any], permit: Permit) -> httpx.Response:
    # Only the first send meets a fault, and a healthy one must not time out on a busy machine.
    seconds = deployment["timeout_seconds"] if permit.send == 1 else 60
    timeout = httpx.Timeout(60, read=seconds)
    return httpx.post(
        deployment["url"], json=permit.arguments, headers=permit.headers, timeout=timeout, trust_env=False
    )


def _hang_until(marker: Path) -> None:
    """As wedged code does, it hears neither a stop nor the loss of its lease."""
    while not marker.exists():
        time.sleep(0.02)


if __name__ == "__main__":
    queue, node, slots, markers = sys.argv[1:]
    Worker(
        partial(work, Path(markers)),
        queue,
        node=node,
        concurrency=int(slots),
        drain_seconds=0,
        stop_seconds=0.5,
    ).run()
