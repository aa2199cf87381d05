from requal.contract.grants import Grant
from requal.demo.transcript import Transcript
from requal.demo.waiting import wait_for
from requal.demo.workspace import DemoWorkspace

_STUCK = ("dev", "ops")


def run(demo: DemoWorkspace, out: Transcript) -> None:
    out.open(
        "Woken before activated, released without proof",
        "A recovery was told to hold QA until DEV and OPS had reported. No record could show that it did.",
    )

    out.say(
        "The node that runs DEV and OPS freezes. PM asks to recover both, and to hold QA until they report."
    )
    demo.create("dev", "Fix the parser", queue="release", input={"hangs": True})
    demo.create("ops", "Prepare the rollout", queue="release", input={"hangs": True})
    frozen = demo.start_worker("release", "charlie", slots=2)  # with room, its last claim would stay open
    old_attempts = [demo.started(task) for task in _STUCK]
    frozen.freeze()
    demo.create("qa", "Verify the release")
    for task in _STUCK:
        demo.when(task, "interrupted")
    demo.start_worker("release", "delta")
    grant = _get_a_grant(demo, out)

    out.say("Both run again on another node. OPS reports. Then the frozen DEV wakes, and reports too.")
    dev, ops = (demo.started(task) for task in _STUCK)
    demo.unhang(ops)
    demo.when("ops", "review")
    demo.unhang(old_attempts[0])
    frozen.thaw()
    refusals = wait_for(
        "the old report", lambda: [e for e in demo.pm.tasks.events("dev") if e.kind == "task.report_refused"]
    )
    frozen.kill()
    out.check("The old DEV worker's report", f"refused: {refusals[0].data['code']}", "refused: lease_lost")
    with out.refusal("A worker claims QA", "not_dispatchable", quote=True):
        demo.agent.attempts.claim_task("qa")

    out.say("The new DEV reports, and only now is QA released.")
    demo.unhang(dev)
    _release_qa(demo, out, grant)


def _get_a_grant(demo: DemoWorkspace, out: Transcript) -> Grant:
    until = [{"task": task, "condition": "reported"} for task in _STUCK]
    grant = demo.pm.grants.request(_STUCK, reason="Their node froze.", holds=[{"task": "qa", "until": until}])
    with out.refusal("PM recovers DEV before any approval", "grant_not_effective"):
        demo.pm.recoveries.recover("dev", grant_id=grant.id, expected_attempt=1)
    with out.refusal("PM approves its own grant", "role_required"):
        demo.pm.grants.approve(grant.id)
    out.check("ADMIN approves it", demo.admin.grants.approve(grant.id).state, "effective")
    with out.refusal("PM goes beyond it, and recovers QA", "grant_scope"):
        demo.pm.recoveries.recover("qa", grant_id=grant.id, expected_attempt=0)
    recovered = [demo.pm.recoveries.recover(task, grant_id=grant.id, expected_attempt=1) for task in _STUCK]
    out.check("PM recovers DEV and OPS", [task.state for task in recovered], ["inbox", "inbox"])
    return grant


def _release_qa(demo: DemoWorkspace, out: Transcript, grant: Grant) -> None:
    demo.when("dev", "review")
    qa = demo.agent.attempts.claim_task("qa", node="delta")
    report = qa.report("succeeded", summary="All checks pass.")
    bound = {
        binding.task: binding for binding in qa.assignment.release.bindings if binding.grant_id == grant.id
    }
    for task in _STUCK:
        label = f"QA's release names {task.upper()}'s new report"
        out.check(label, bound[task].report_id if task in bound else None, demo.pm.tasks.get(task).report_id)
    out.check("QA reports success, and its acceptance is", demo.pm.tasks.acceptance("qa").verdict, "pending")
    with out.refusal("PM accepts it", "role_required"):
        demo.pm.tasks.review("qa", report.id, "accept")
    demo.reviewer.tasks.review("qa", report.id, "accept")
    out.check("A reviewer accepts it", demo.pm.tasks.acceptance("qa").verdict, "accepted")
