"""Something to see, and to decide, on each page of the console."""

from requal.contract.limits import DAY
from requal.demo.workspace import DemoWorkspace


def create(demo: DemoWorkspace) -> None:
    """None of it needs a live worker, and it does not depend on which scenarios were played."""
    steps = {
        "plan": ("Plan release 413", []),
        "build": ("Build the packages", ["plan"]),
        "notes": ("Write the release notes", ["plan"]),
        "migrate": ("Migrate the schema", ["plan"]),
        "canary": ("Deploy the canary", ["plan"]),
        "rollout": ("Choose the rollout order", ["plan"]),
        "announce": ("Announce the release", ["build", "notes", "migrate", "canary", "rollout"]),
    }
    demo.pm.tasks.create_many(
        {"id": id_, "title": title, "queue": "release-413", "prerequisites": after, "lease_seconds": DAY}
        for id_, (title, after) in steps.items()
    )
    claim = demo.agent.attempts.claim_task

    planned = claim("plan").report("succeeded", summary="Five steps, and then the announcement.")
    demo.reviewer.tasks.review("plan", planned.id, "accept")
    claim("notes").report("succeeded", summary="Notes for 14 changes.", output={"changes": 14})

    claim("build").report("failed", exit_code=1, error="No space left on device")
    demo.pm.grants.request(["build"], reason="The disk has been cleared.")

    canary = claim("canary")
    awaited = demo.agent.operations.propose(
        canary.id, key="canary", target="canary", action="deploy", arguments={"build": 413, "percent": 5}
    )
    canary.yield_(until_operation=awaited.id)

    rollout = claim("rollout")
    question = demo.agent.questions.ask(rollout.id, "Which region goes first?", options=["eu", "us"])
    rollout.yield_(until_question=question.id)

    _leave_unknown(demo)
    nightly = {"title": "Write the nightly report", "queue": "reports"}
    demo.pm.schedules.set("nightly-report", cron="30 2 * * *", task=nightly, delivery={"channel": "pager"})


def _leave_unknown(demo: DemoWorkspace) -> None:
    attempt = demo.agent.attempts.claim_task("migrate")
    operation = demo.agent.operations.propose(
        attempt.id, key="migrate", target="warehouse", action="migrate", arguments={"revision": "0042"}
    )
    demo.approve("migrate")
    demo.agent.operations.begin(operation.id, attempt.id)
    attempt.report("failed", error="The connection was lost during the migration.")
    demo.incident("migrate", "unknown_operation")
