"""PM -> DEV + OPS -> QA, on a server of its own that it removes afterwards.

    python examples/pipeline.py

PM writes a specification. DEV, a shell command, builds to it, while OPS opens a staging area, which is a side
effect that somebody must approve. QA is released only once both are accepted, and its release says which
reports it rests on.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from pathlib import Path

from requal import Client, Worker
from requal.worker import Result, run_command

BUILD = r"""
echo compiling >> "$REQUAL_PROGRESS_FILE"
echo 'tr "A-Z " "a-z-"' > slug.sh
echo '{"program": "slug.sh"}' > "$REQUAL_OUTPUT_FILE"
"""


def pm(job):
    return {"feature": job.input, "cases": {"Hello World": "hello-world", "Build 412": "build-412"}}


def dev(job):
    return run_command(job, ["sh", "-c", BUILD]).result()


def ops(job):
    def open_staging(permit):
        Path(permit.arguments["folder"]).mkdir()
        return permit.arguments

    # However often this handler runs, the folder is made once, and only after an approval.
    return job.effect(
        open_staging, key="staging", target="disk", action="mkdir", arguments={"folder": "staging"}
    )


def qa(job):
    program, staging = Path(job.upstream["dev"]["program"]).resolve(), job.upstream["ops"]["folder"]
    cases = job.upstream["pm"]["cases"]
    for title, wanted in cases.items():
        job.progress(title)
        got = run_command(job, ["sh", str(program)], stdin=title, cwd=staging, echo=False).tail
        assert got == wanted, f"{title!r} gave {got!r}"
    return Result(summary=f"{len(cases)} cases pass.")


def accepted(*tasks):
    return [{"task": task, "condition": "accepted"} for task in tasks]


TASKS = [
    {"id": "pm", "queue": "pm", "title": "Specify the feature", "input": "slugs"},
    {"id": "dev", "queue": "dev", "title": "Build it", "prerequisites": accepted("pm")},
    {"id": "ops", "queue": "ops", "title": "Open a staging area", "prerequisites": accepted("pm")},
    {"id": "qa", "queue": "qa", "title": "Test the build", "prerequisites": accepted("pm", "dev", "ops")},
]


def oversee(lead):
    """What a person would do in the console: approve the effect, and accept each result."""
    for event in lead.events.follow():
        if event.kind == "operation.proposed":
            for operation in lead.operations.list(state="awaiting_approval"):
                lead.operations.approve(operation.id, operation.digest)
                print(f"{operation.task_id:4} may {operation.action} {json.dumps(operation.arguments)}")
        elif event.kind == "task.reported":
            report = lead.reports.get(event.data["report_id"])
            if report.outcome == "failed":
                sys.exit(f"{report.task_id} failed: {report.error.message}")
            lead.tasks.review(report.task_id, report.id, "accept")
            print(f"{report.task_id:4} accepted: {report.summary or json.dumps(report.output)}")
            if report.task_id == "qa":
                break
    return report


def run_pipeline(url, admin):
    def hire(name, *roles):
        return admin.principals.create(name, roles).token

    workers = [
        Worker(role, role.__name__, url=url, token=hire(role.__name__, "worker"))
        for role in (pm, dev, ops, qa)
    ]
    with (
        Client(url, hire("lead", "coordinator", "approver", "reviewer")) as lead,
        ThreadPoolExecutor(4) as threads,
    ):
        lead.tasks.create_many(TASKS)
        print("qa   waits:", *(blocker.detail for blocker in lead.tasks.status("qa").blockers))
        try:
            for worker in workers:  # in real use, each is a process of its own
                threads.submit(worker.run)
            report = oversee(lead)
        finally:
            for worker in workers:
                worker.stop(drain=False)

        print("\nQA's release rests on:")
        for binding in lead.attempts.get(report.attempt_id).release.bindings:
            print(f"  {binding.task:4} report {binding.report_id}, review {binding.review_id}")


@contextmanager
def local_server(folder):
    serve = [sys.executable, "-m", "requal", "serve", "--port", "0", "--data-dir", folder]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not server.stdout.readline():  # it prints a line when it is ready
                sys.exit("The server did not start.")
            yield (folder / "url").read_text().strip(), (folder / "admin-token").read_text().strip()
        finally:
            server.terminate()


def main():
    for name in [name for name in os.environ if name.startswith("REQUAL_")]:
        del os.environ[name]  # so that it touches no server or database of yours
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        local_server(Path(folder, "data")) as (url, token),
        Client(url, token) as admin,
    ):
        run_pipeline(url, admin)


if __name__ == "__main__":
    main()
