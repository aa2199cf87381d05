from requal.contract.errors import error_for
from requal.contract.operations import Operation
from requal.contract.tasks import Task
from requal.demo.narrator import Narrator
from requal.demo.stage import Stage, deployment
from requal.demo.target import CountingTarget

_KEY = "chat-42"
_NODE = "foxtrot"


def play(stage: Stage, tell: Narrator) -> None:
    tell.open(
        "Stopped means stopped",
        "An agent that is waiting for a tool approval is told to stop. Asking it nicely proves nothing.",
    )

    tell.say("PM stops a task while its tool call awaits approval. Its worker is too wedged to obey.")
    tool = stage.serve(CountingTarget())
    given = {**deployment(tool, "cleanup", to="storage"), "hangs": True}
    stage.create("cleanup", "Clean up old builds", input=given, continuity_key=_KEY)
    stage.start_worker("cleanup", _NODE)
    call = stage.operation("cleanup", "awaiting_approval")
    stage.pm.tasks.stop("cleanup", reason="Wrong bucket.")
    _refuse_all(stage, tell, call)

    tell.say("The work ends at last, and the worker confirms it.")
    stage.unhang(call.attempt_id)
    stage.when("cleanup", "stopped")
    stopped = stage.pm.tasks.get("cleanup")
    tell.check("The stop is confirmed by", stopped.stop and stopped.stop.confirmation, "worker")
    tell.check("The worker is", [w.state for w in stage.pm.workers.list() if w.node == _NODE], ["idle"])
    tell.check("Times that the tool ran", tool.count("cleanup"), 0)

    _survive_a_crash(stage, tell, stopped)


def _refuse_all(stage: Stage, tell: Narrator, call: Operation) -> None:
    tell.check("The approval", stage.operation("cleanup").state, "expired")
    with tell.refusal("ADMIN approves it anyway", "task_stopping"):
        stage.admin.operations.approve(call.id, call.digest)
    with tell.refusal("The agent begins the tool call", "task_stopping"):
        stage.agent.operations.begin(call.id, call.attempt_id)
    with tell.refusal("The agent reports success", "task_stopping"):
        (answer,) = stage.agent.attempts.report_many(
            [{"attempt_id": call.attempt_id, "outcome": "succeeded"}]
        )
        if answer.problem:
            raise error_for(answer.problem)

    stage.incident("cleanup", "overdue_stop")
    task = stage.pm.tasks.get("cleanup")
    failure = task.stop.failure if task.stop else None
    tell.check("The worker cannot stop, so the task is", task.state, "stopping", failure)
    with tell.refusal("PM creates a replacement with its key", "key_in_use"):
        stage.create("cleanup-2", "Clean up old builds", continuity_key=_KEY)


def _survive_a_crash(stage: Stage, tell: Narrator, stopped: Task) -> None:
    tell.say("The server gets kill -9, and is started again.")
    history = stage.pm.tasks.events("cleanup").all()
    stage.service.kill()
    stage.service.start()
    task = stage.pm.tasks.get("cleanup")
    tell.check(
        "The task and its permission snapshot", [task.state, task.permission], ["stopped", "workspace-write"]
    )
    is_intact = (task, stage.pm.tasks.events("cleanup").all()) == (stopped, history)
    tell.check(f"It and its {len(history)} ledger events are intact", is_intact, True)
    fresh = stage.pm.tasks.create("Clean up old builds", id="cleanup-2", queue="spare", continuity_key=_KEY)
    tell.check("The same key now makes a different task", fresh.id, "cleanup-2")
