"""Stopping tasks, and pausing their dispatch or their schedules."""

from operator import attrgetter

from requal.console.actions.base import Action, Done, write
from requal.console.forms import Form
from requal.console.visits import Visit, parse
from requal.contract.stops import StopCheck, StopRequest
from requal.contract.workspaces import Explanation, Resumption
from requal.services.attempts import stops
from requal.services.recovery import restorations
from requal.services.schedules import schedules
from requal.services.tasks import queues


async def _stop(visit: Visit, task_id: str, form: Form) -> Done | None:
    task = await visit.one(stops.stop, task_id, parse(StopRequest, form.only("reason", "force")))
    if task.stop and task.stop.is_unchecked:
        return Done("forced")
    return Done("stopping") if task.state == "stopping" else None


async def _resume_dispatch(visit: Visit, _: str, form: Form) -> None:
    await visit.write(restorations.resume, parse(Resumption, form.only("reason", "paused_at")))


ACTIONS = {
    "pause_queue": write(
        queues.pause, Explanation, "The queue is paused. Running work goes on.", attrgetter("paused.by")
    ),
    "resume_queue": write(queues.resume, Resumption, "The queue is resumed."),
    "resume_dispatch": Action(_resume_dispatch, "Dispatch is resumed."),
    "pause_schedule": write(
        schedules.pause, Explanation, "The schedule is paused. Its open runs go on.", attrgetter("paused.by")
    ),
    "resume_schedule": write(schedules.resume, Resumption, "The schedule is resumed."),
    "stop": Action(_stop, "The task is stopped."),
    "check_stop": write(stops.check, StopCheck, "Your check is recorded."),
}

NOTICES = {
    "forced": "The stop is forced, and unconfirmed: the work may still be running.",
    "stopping": "The stop is requested. It ends when the worker confirms it.",
}
