"""Something to see, and to decide, on each page of the console."""

from requal.contract.limits import DAY
from requal.demo.stage import Stage


def arrange(stage: Stage) -> None:
    """None of it needs a live worker, and it does not depend on which scenes were played."""
    steps = {
        "plan": ("Plan release 413", []),
        "build": ("Build the packages", ["plan"]),
        "notes": ("Write the release notes", ["plan"]),
        "migrate": ("Migrate the schema", ["plan"]),
        "canary": ("Deploy the canary", ["plan"]),
        "rollout": ("Choose the rollout order", ["plan"]),
        "announce": ("Announce the release", ["build", "notes", "migrate", "canary", "rollout"]),
    }
    stage.pm.tasks.create_many(
        {"id": id_, "title": title, "queue": "release-413", "prerequisites": after, "lease_seconds": DAY}
        for id_, (title, after) in steps.items()
    )
    claim = stage.agent.attempts.claim_task

    planned = claim("plan").report("succeeded", summary="Five steps, and then the announcement.")
    stage.reviewer.tasks.review("plan", planned.id, "accept")
    claim("notes").report("succeeded", summary="Notes for 14 changes.", output={"changes": 14})

    claim("build").report("failed", exit_code=1, error="No space left on device")
    stage.pm.grants.request(["build"], reason="The disk has been cleared.")

    canary = claim("canary")
    awaited = stage.agent.operations.propose(
        canary.id, key="canary", target="canary", action="deploy", arguments={"build": 413, "percent": 5}
    )
    canary.yield_(until_operation=awaited.id)

    rollout = claim("rollout")
    question = stage.agent.questions.ask(rollout.id, "Which region goes first?", options=["eu", "us"])
    rollout.yield_(until_question=question.id)

    _leave_unknown(stage)
    nightly = {"title": "Write the nightly report", "queue": "reports"}
    stage.pm.schedules.set("nightly-report", cron="30 2 * * *", task=nightly, delivery={"channel": "pager"})


def _leave_unknown(stage: Stage) -> None:
    attempt = stage.agent.attempts.claim_task("migrate")
    operation = stage.agent.operations.propose(
        attempt.id, key="migrate", target="warehouse", action="migrate", arguments={"revision": "0042"}
    )
    stage.approve("migrate")
    stage.agent.operations.begin(operation.id, attempt.id)
    attempt.report("failed", error="The connection was lost during the migration.")
    stage.incident("migrate", "unknown_operation")
