from requal.contract.grants import Grant
from requal.demo.narrator import Narrator
from requal.demo.stage import Stage
from requal.demo.waiting import wait_for

_STUCK = ("dev", "ops")


def play(stage: Stage, tell: Narrator) -> None:
    tell.open(
        "Woken before activated, released without proof",
        "A recovery was told to hold QA until DEV and OPS had reported. No record could show that it did.",
    )

    tell.say(
        "The node that runs DEV and OPS freezes. PM asks to recover both, and to hold QA until they report."
    )
    stage.create("dev", "Fix the parser", queue="release", input={"hangs": True})
    stage.create("ops", "Prepare the rollout", queue="release", input={"hangs": True})
    frozen = stage.start_worker("release", "charlie", slots=2)  # with room, its last claim would stay open
    old_attempts = [stage.started(task) for task in _STUCK]
    frozen.freeze()
    stage.create("qa", "Verify the release")
    for task in _STUCK:
        stage.when(task, "interrupted")
    stage.start_worker("release", "delta")
    grant = _get_a_grant(stage, tell)

    tell.say("Both run again on another node. OPS reports. Then the frozen DEV wakes, and reports too.")
    dev, ops = (stage.started(task) for task in _STUCK)
    stage.unhang(ops)
    stage.when("ops", "review")
    stage.unhang(old_attempts[0])
    frozen.thaw()
    refusals = wait_for(
        "the old report", lambda: [e for e in stage.pm.tasks.events("dev") if e.kind == "task.report_refused"]
    )
    frozen.kill()
    tell.check("The old DEV worker's report", f"refused: {refusals[0].data['code']}", "refused: lease_lost")
    with tell.refusal("A worker claims QA", "not_dispatchable", quote=True):
        stage.agent.attempts.claim_task("qa")

    tell.say("The new DEV reports, and only now is QA released.")
    stage.unhang(dev)
    _release_qa(stage, tell, grant)


def _get_a_grant(stage: Stage, tell: Narrator) -> Grant:
    until = [{"task": task, "condition": "reported"} for task in _STUCK]
    grant = stage.pm.grants.request(
        _STUCK, reason="Their node froze.", holds=[{"task": "qa", "until": until}]
    )
    with tell.refusal("PM recovers DEV before any approval", "grant_not_effective"):
        stage.pm.recoveries.recover("dev", grant_id=grant.id, expected_attempt=1)
    with tell.refusal("PM approves its own grant", "role_required"):
        stage.pm.grants.approve(grant.id)
    tell.check("ADMIN approves it", stage.admin.grants.approve(grant.id).state, "effective")
    with tell.refusal("PM goes beyond it, and recovers QA", "grant_scope"):
        stage.pm.recoveries.recover("qa", grant_id=grant.id, expected_attempt=0)
    recovered = [stage.pm.recoveries.recover(task, grant_id=grant.id, expected_attempt=1) for task in _STUCK]
    tell.check("PM recovers DEV and OPS", [task.state for task in recovered], ["inbox", "inbox"])
    return grant


def _release_qa(stage: Stage, tell: Narrator, grant: Grant) -> None:
    stage.when("dev", "review")
    qa = stage.agent.attempts.claim_task("qa", node="delta")
    report = qa.report("succeeded", summary="All checks pass.")
    bound = {
        binding.task: binding for binding in qa.assignment.release.bindings if binding.grant_id == grant.id
    }
    for task in _STUCK:
        label = f"QA's release names {task.upper()}'s new report"
        tell.check(
            label, bound[task].report_id if task in bound else None, stage.pm.tasks.get(task).report_id
        )
    tell.check(
        "QA reports success, and its acceptance is", stage.pm.tasks.acceptance("qa").verdict, "pending"
    )
    with tell.refusal("PM accepts it", "role_required"):
        stage.pm.tasks.review("qa", report.id, "accept")
    stage.reviewer.tasks.review("qa", report.id, "accept")
    tell.check("A reviewer accepts it", stage.pm.tasks.acceptance("qa").verdict, "accepted")
