from requal.contract.errors import error_for
from requal.contract.operations import Operation
from requal.contract.tasks import Task
from requal.demo.target import CountingTarget
from requal.demo.transcript import Transcript
from requal.demo.workspace import DemoWorkspace, deployment

_KEY = "chat-42"
_NODE = "foxtrot"


def run(demo: DemoWorkspace, out: Transcript) -> None:
    out.open(
        "Stopped means stopped",
        "An agent that is waiting for a tool approval is told to stop. Asking it nicely proves nothing.",
    )

    out.say("PM stops a task while its tool call awaits approval. Its worker is too wedged to obey.")
    tool = demo.serve(CountingTarget())
    given = {**deployment(tool, "cleanup", to="storage"), "hangs": True}
    demo.create("cleanup", "Clean up old builds", input=given, continuity_key=_KEY)
    demo.start_worker("cleanup", _NODE)
    call = demo.operation("cleanup", "awaiting_approval")
    demo.pm.tasks.stop("cleanup", reason="Wrong bucket.")
    _refuse_all(demo, out, call)

    out.say("The work ends at last, and the worker confirms it.")
    demo.unhang(call.attempt_id)
    demo.when("cleanup", "stopped")
    stopped = demo.pm.tasks.get("cleanup")
    out.check("The stop is confirmed by", stopped.stop and stopped.stop.confirmation, "worker")
    out.check("The worker is", [w.state for w in demo.pm.workers.list() if w.node == _NODE], ["idle"])
    out.check("Times that the tool ran", tool.count("cleanup"), 0)

    _survive_a_crash(demo, out, stopped)


def _refuse_all(demo: DemoWorkspace, out: Transcript, call: Operation) -> None:
    out.check("The approval", demo.operation("cleanup").state, "expired")
    with out.refusal("ADMIN approves it anyway", "task_stopping"):
        demo.admin.operations.approve(call.id, call.digest)
    with out.refusal("The agent begins the tool call", "task_stopping"):
        demo.agent.operations.begin(call.id, call.attempt_id)
    with out.refusal("The agent reports success", "task_stopping"):
        (answer,) = demo.agent.attempts.report_many([{"attempt_id": call.attempt_id, "outcome": "succeeded"}])
        if answer.problem:
            raise error_for(answer.problem)

    demo.incident("cleanup", "overdue_stop")
    task = demo.pm.tasks.get("cleanup")
    failure = task.stop.failure if task.stop else None
    out.check("The worker cannot stop, so the task is", task.state, "stopping", failure)
    with out.refusal("PM creates a replacement with its key", "key_in_use"):
        demo.create("cleanup-2", "Clean up old builds", continuity_key=_KEY)


def _survive_a_crash(demo: DemoWorkspace, out: Transcript, stopped: Task) -> None:
    out.say("The server gets kill -9, and is started again.")
    history = demo.pm.tasks.events("cleanup").all()
    demo.service.kill()
    demo.service.start()
    task = demo.pm.tasks.get("cleanup")
    out.check(
        "The task and its permission snapshot", [task.state, task.permission], ["stopped", "workspace-write"]
    )
    is_intact = (task, demo.pm.tasks.events("cleanup").all()) == (stopped, history)
    out.check(f"It and its {len(history)} ledger events are intact", is_intact, True)
    fresh = demo.pm.tasks.create("Clean up old builds", id="cleanup-2", queue="spare", continuity_key=_KEY)
    out.check("The same key now makes a different task", fresh.id, "cleanup-2")
