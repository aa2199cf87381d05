"""An assignment with a continuity key is waiting for a tool approval when it is stopped."""

from requal.demo.stage import deployment
from requal.demo.target import CountingTarget
from requal.demo.waiting import wait_for
from tests.harness.actors import refused

KEY = "chat-42"


def await_approval(stage, tool, task, *, hangs, **fields):
    stage.create(task, "Clean up", input={**deployment(tool, task), "hangs": hangs}, **fields)
    worker = stage.start_worker(task, f"node-of-{task}")
    return worker, stage.operation(task, "awaiting_approval")


def assert_all_is_refused(stage, call, code):
    assert stage.operation(call.task_id).state == "expired"
    with refused("task_stopping"):
        stage.admin.operations.approve(call.id, call.digest)
    with refused(code):
        stage.agent.operations.begin(call.id, call.attempt_id)
    with refused(code):
        stage.agent.operations.propose(call.attempt_id, key="again", target="prod", action="deploy")
    (late,) = stage.agent.attempts.report_many([{"attempt_id": call.attempt_id, "outcome": "succeeded"}])
    assert late.problem.code == code


def assert_still_stopping(stage, call):
    assert_all_is_refused(stage, call, "task_stopping")
    assert stage.pm.tasks.get(call.task_id).state == "stopping"
    assert [blocker.code for blocker in stage.pm.tasks.status("next").blockers] == ["at_capacity"]
    with refused("key_in_use"):
        stage.create("replacement", "Clean up", continuity_key=KEY)


def test_a_stop_holds_its_slot_and_key_until_confirmed_and_all_of_it_survives_a_killed_server(stage):
    pm, tool = stage.pm, stage.serve(CountingTarget())
    stage.admin.workspaces.configure(capacity=1)
    _, call = await_approval(stage, tool, "cleanup", hangs=True, continuity_key=KEY, lease_seconds=6)
    stage.create("next", "Waits for the slot")
    pm.tasks.stop("cleanup", reason="Wrong bucket.")

    stage.incident("cleanup", "overdue_stop")  # its worker has said that it cannot stop
    assert_still_stopping(stage, call)
    stage.service.kill()
    stage.service.start()
    assert_still_stopping(stage, call)

    stage.unhang(call.attempt_id)
    assert stage.when("cleanup", "stopped").stop.confirmation == "worker"
    assert [worker.state for worker in pm.workers.list()] == ["idle"]
    assert pm.tasks.status("next").blockers == []
    assert_all_is_refused(stage, call, "lease_lost")

    before = pm.tasks.get("cleanup"), pm.tasks.events("cleanup").all(), pm.tasks.attempts("cleanup").all()
    stage.service.kill()
    stage.service.start()
    assert (
        pm.tasks.get("cleanup"),
        pm.tasks.events("cleanup").all(),
        pm.tasks.attempts("cleanup").all(),
    ) == before
    fresh = pm.tasks.create("Clean up", continuity_key=KEY)
    assert fresh.id != "cleanup"
    assert (fresh.attempt, fresh.permission, before[0].permission) == (
        0,
        "workspace-write",
        "workspace-write",
    )
    assert tool.sent == []


def test_a_healthy_worker_confirms_by_itself_and_the_silence_of_a_killed_one_confirms_nothing(stage):
    tool = stage.serve(CountingTarget())
    _, call = await_approval(stage, tool, "healthy", hangs=False)
    doomed, _ = await_approval(stage, tool, "killed", hangs=False, continuity_key=KEY)
    doomed.kill()
    for task in ("killed", "healthy"):
        stage.pm.tasks.stop(task)

    assert stage.when("healthy", "stopped").stop.confirmation == "worker"
    assert_all_is_refused(stage, call, "lease_lost")
    wait_for("the lapse to be swept", lambda: stage.pm.tasks.attempts("killed").all()[0].ending == "lost")
    assert stage.pm.tasks.get("killed").state == "stopping"
    with refused("key_in_use"):
        stage.create("replacement", "Clean up", continuity_key=KEY)

    forced = stage.admin.tasks.stop("killed", force=True, reason="I saw its process die.")
    assert (forced.state, forced.stop.confirmed) == ("stopped", False)
    stage.create("replacement", "Clean up", continuity_key=KEY)
    assert tool.sent == []
