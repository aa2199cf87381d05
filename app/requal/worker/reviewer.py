"""A program as reviewer: it reads each report that awaits review, and its exit code is the verdict."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from requal.client.client import Client
from requal.client.errors import Unreachable
from requal.contract import documents, limits
from requal.contract.errors import Conflict, NotFound, Unavailable
from requal.contract.reports import Report
from requal.contract.states import Decision
from requal.contract.tasks import Task, TaskSummary
from requal.worker.children import Launch, started
from requal.worker.commands import environment
from requal.worker.connection import log

_DECISIONS: dict[int, Decision] = {0: "accept", 1: "reject"}
_GRACE_SECONDS = 2
_POLL_SECONDS = 20
# However busy the workspace, it lists the reports no more often than this.
_PAUSE_SECONDS = 0.5


@dataclass
class Reviewer:
    client: Client
    name: str
    command: Sequence[str]
    queues: Sequence[str]
    timeout_seconds: float
    retry_seconds: float
    _not_before: dict[str, float] = field(default_factory=dict)  # by the id of an undecided report

    def run(self) -> NoReturn:
        cursor: str | None = "now"
        while True:
            try:
                # Any event is a reason to look again. The first page only says where the feed stands.
                wait = None if cursor == "now" else min(_POLL_SECONDS, self.retry_seconds)
                page = self.client.events.page(cursor=cursor, limit=limits.PAGE_ITEMS, wait_seconds=wait)
                cursor = page.next_cursor
                self.review_waiting()
            except (Unreachable, Unavailable) as error:
                log.warning("Trying again: %s", error)
            time.sleep(_PAUSE_SECONDS)

    def review_waiting(self) -> int:
        """Returns how many reports the program left undecided."""
        now = time.monotonic()
        self._not_before = {id_: at for id_, at in self._not_before.items() if at > now}
        undecided = 0
        for task in self._waiting():
            if (report_id := task.report_id) and report_id not in self._not_before:
                try:
                    undecided += not self._review(task.id, report_id)
                except (Conflict, NotFound) as refused:
                    # Somebody else was first, or it cannot be accepted yet.
                    log.warning("%s was not reviewed: %s", task.id, refused.problem.detail)
                self._not_before[report_id] = time.monotonic() + self.retry_seconds
        return undecided

    def _waiting(self) -> Iterator[TaskSummary]:
        queues: Sequence[str | None] = self.queues
        for queue in queues or [None]:
            for task in self.client.tasks.list(state="review", queue=queue, order="oldest"):
                if task.review == "required" and not (task.stale or task.open_children):
                    yield task

    def _review(self, task_id: str, report_id: str) -> bool:
        report = self.client.reports.get(report_id)
        if report.reported_by == self.name:
            return True  # for another to judge
        decision, said = self._ask(self.client.tasks.get(task_id), report)
        if decision is None:
            log.warning("%s is undecided: %s %s.", task_id, self.command[0], said)
            return False
        self.client.tasks.review(task_id, report_id, decision, comment=said or None)
        log.info("%sed %s.", decision.capitalize(), task_id)
        return True

    def _ask(self, task: Task, report: Report) -> tuple[Decision | None, str]:
        """The verdict and the comment; or None, and what became of the program. It gets no token."""
        given = {"task": task.model_dump(mode="json"), "report": report.model_dump(mode="json")}
        env = {**environment(None), "REQUAL_TASK_ID": task.id}
        with started(Launch(self.command, env, json.dumps(given).encode() + b"\n")) as child:
            try:
                has_exited = child.wait(self.timeout_seconds)
            finally:
                child.end(lambda: _GRACE_SECONDS)
            child.stdout.finish(lambda: None)
            child.stderr.finish(lambda: None)
        if not has_exited:
            return None, f"took over {self.timeout_seconds} s"
        if child.exit_code not in _DECISIONS:
            return None, child.ending
        comment = documents.cut_text(documents.clean_text(str(child.tail)), limits.REASON_CHARS)
        return _DECISIONS[child.exit_code], comment.strip()
