"""An assignment with a continuity key is waiting for a tool approval when it is stopped."""

from requal.demo.target import CountingTarget
from requal.demo.waiting import wait_for
from requal.demo.workspace import deployment
from tests.harness.actors import refused

KEY = "chat-42"


def await_approval(demo, tool, task, *, hangs, **fields):
    demo.create(task, "Clean up", input={**deployment(tool, task), "hangs": hangs}, **fields)
    worker = demo.start_worker(task, f"node-of-{task}")
    return worker, demo.operation(task, "awaiting_approval")


def assert_all_is_refused(demo, call, code):
    assert demo.operation(call.task_id).state == "expired"
    with refused("task_stopping"):
        demo.admin.operations.approve(call.id, call.digest)
    with refused(code):
        demo.agent.operations.begin(call.id, call.attempt_id)
    with refused(code):
        demo.agent.operations.propose(call.attempt_id, key="again", target="prod", action="deploy")
    (late,) = demo.agent.attempts.report_many([{"attempt_id": call.attempt_id, "outcome": "succeeded"}])
    assert late.problem.code == code


def assert_still_stopping(demo, call):
    assert_all_is_refused(demo, call, "task_stopping")
    assert demo.pm.tasks.get(call.task_id).state == "stopping"
    assert [blocker.code for blocker in demo.pm.tasks.status("next").blockers] == ["at_capacity"]
    with refused("key_in_use"):
        demo.create("replacement", "Clean up", continuity_key=KEY)


def test_a_stop_holds_its_slot_and_key_until_confirmed_and_all_of_it_survives_a_killed_server(demo):
    pm, tool = demo.pm, demo.serve(CountingTarget())
    demo.admin.workspaces.configure(capacity=1)
    _, call = await_approval(demo, tool, "cleanup", hangs=True, continuity_key=KEY)
    demo.create("next", "Waits for the slot")
    pm.tasks.stop("cleanup", reason="Wrong bucket.")

    demo.incident("cleanup", "overdue_stop")  # its worker has said that it cannot stop
    assert_still_stopping(demo, call)
    demo.service.kill()
    demo.service.start()
    assert_still_stopping(demo, call)

    demo.unhang(call.attempt_id)
    assert demo.when("cleanup", "stopped").stop.confirmation == "worker"
    assert [worker.state for worker in pm.workers.list()] == ["idle"]
    assert pm.tasks.status("next").blockers == []
    assert_all_is_refused(demo, call, "lease_lost")

    before = pm.tasks.get("cleanup"), pm.tasks.events("cleanup").all(), pm.tasks.attempts("cleanup").all()
    demo.service.kill()
    demo.service.start()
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


def test_a_healthy_worker_confirms_by_itself_and_the_silence_of_a_killed_one_confirms_nothing(demo):
    tool = demo.serve(CountingTarget())
    _, call = await_approval(demo, tool, "healthy", hangs=False)
    doomed, _ = await_approval(demo, tool, "killed", hangs=False, continuity_key=KEY)
    doomed.kill()
    for task in ("killed", "healthy"):
        demo.pm.tasks.stop(task)

    assert demo.when("healthy", "stopped").stop.confirmation == "worker"
    assert_all_is_refused(demo, call, "lease_lost")
    wait_for("the lapse to be swept", lambda: demo.pm.tasks.attempts("killed").all()[0].ending == "lost")
    assert demo.pm.tasks.get("killed").state == "stopping"
    with refused("key_in_use"):
        demo.create("replacement", "Clean up", continuity_key=KEY)

    forced = demo.admin.tasks.stop("killed", force=True, reason="I saw its process die.")
    assert (forced.state, forced.stop.confirmed) == ("stopped", False)
    demo.create("replacement", "Clean up", continuity_key=KEY)
    assert tool.sent == []
