"""One workspace of a throw-away service: its people, its workers, and the systems that they act on."""

from contextlib import ExitStack
from typing import Any, Self, TypeVar, Unpack

from requal.client.client import Client
from requal.client.resources.tasks import NewTask
from requal.contract.base import DEFAULT
from requal.contract.facts import Status
from requal.contract.incidents import Incident
from requal.contract.operations import Operation
from requal.contract.states import IncidentKind, OperationState, Role, TaskState
from requal.demo.loopback import Loopback
from requal.demo.processes import Process, Service
from requal.demo.target import CountingTarget
from requal.demo.waiting import wait_for

L = TypeVar("L", bound=Loopback)

# Short enough to watch one lapse, and long enough for a live worker to keep it on a busy machine.
LEASE_SECONDS = 4


class DemoWorkspace:
    """Leaving the block kills every worker that it started."""

    def __init__(self, service: Service, workspace: str = DEFAULT) -> None:
        self.service = service
        self._workspace = workspace

    def __enter__(self) -> Self:
        with ExitStack() as self._resources:
            self.admin = self._client("admin")
            self.admin.channels.set("pager", self.service.pager.url, topics=["incidents"])
            self.pm = self._principal("pm", "coordinator")
            self.reviewer = self._principal("reviewer", "reviewer")
            self.agent = self._principal("agent", "worker")
            """The principal as whom every worker runs."""
            self._resources = self._resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def serve(self, system: L) -> L:
        self._resources.enter_context(system)
        return system

    def start_worker(self, queue: str, node: str, slots: int = 4) -> Process:
        """It runs `requal.demo.agent`."""
        directory = self.service.directory
        worker = Process(
            directory,
            "requal.demo.agent",
            *(queue, node, str(slots), str(directory)),
            REQUAL_URL=self.service.url,
            REQUAL_TOKEN=self.service.tokens["agent"],
            REQUAL_WORKSPACE=self._workspace,
        )
        self._resources.callback(worker.kill)
        return worker

    def create(self, task_id: str, title: str, **fields: Unpack[NewTask]) -> None:
        defaults: NewTask = {"id": task_id, "queue": task_id, "input": {}, "lease_seconds": LEASE_SECONDS}
        self.pm.tasks.create(title, **defaults | fields)

    def unhang(self, attempt_id: str | None) -> None:
        """Let the work of a task whose input says `hangs` come to its end."""
        assert attempt_id is not None
        (self.service.directory / attempt_id).touch()

    def started(self, task_id: str) -> str:
        """Wait until a worker's handler is at work on it, and return the attempt's id."""

        def look() -> str | None:
            liveness = self.pm.tasks.liveness(task_id)
            return liveness.attempt_id if liveness.progress and liveness.ending is None else None

        return wait_for(f"a worker to start {task_id}", look)

    def when(self, task_id: str, state: TaskState) -> Status:
        wait_for(f"{task_id} to be {state}", lambda: self.pm.tasks.get(task_id).state == state)
        return self.pm.tasks.status(task_id)

    def operation(self, task_id: str, *states: OperationState) -> Operation:
        """The task's one operation, once it is there, and in one of these states if any are given."""
        what = f"the operation of {task_id} to be {' or '.join(states) or 'proposed'}"
        return wait_for(what, lambda: self.pm.operations.list(task_id=task_id, state=states).all())[0]

    def approve(self, task_id: str) -> Operation:
        proposed = self.operation(task_id, "awaiting_approval")
        return self.admin.operations.approve(proposed.id, proposed.digest)

    def incident(self, task_id: str | None, kind: IncidentKind) -> Incident:
        return wait_for(
            f"an incident of the kind {kind}",
            lambda: self.pm.incidents.list(task_id=task_id, kind=kind).all(),
        )[0]

    def _principal(self, name: str, role: Role) -> Client:
        if name in self.service.tokens:
            self.admin.principals.set_access(name, role)
        else:
            self.service.tokens[name] = self.admin.principals.create(name, role).token
        return self._client(name)

    def _client(self, name: str) -> Client:
        return self._resources.enter_context(
            Client(self.service.url, self.service.tokens[name], self._workspace)
        )


def deployment(target: CountingTarget, name: str, *, to: str = "prod", timeout: float = 60) -> dict[str, Any]:
    """The input of a task that has one effect on the target, counted under `name`."""
    operation = {"key": "deploy", "target": to, "action": "deploy", "arguments": {"name": name}}
    return {"deploy": {"operation": operation, "url": f"{target.url}/effects", "timeout_seconds": timeout}}
