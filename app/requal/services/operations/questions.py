"""Questions that an attempt puts to a person."""

from functools import partial

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.errors import refusal
from requal.contract.questions import Question, QuestionRequest, Reply
from requal.contract.states import QuestionState
from requal.rules import decisions
from requal.rules.ledger import SERVICE
from requal.rules.operations import derived_id
from requal.services.attempts import fencing, waiting
from requal.services.attempts.fencing import Held
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK
from requal.store.queries import questions as store
from requal.store.tables.questions import QuestionRow
from requal.store.tables.tasks import TaskRow


async def ask(work: Work, caller: Caller, attempt_id: str, given: QuestionRequest) -> Question:
    held = await fencing.lock_own(work, caller, attempt_id)
    fencing.require_working(work, held)
    question_id = derived_id("que", held.task.uid, given.key or given.text)
    question = (await work.db.by_id(QuestionRow, [question_id])).get(question_id)
    if question is None:
        question = _create(work, held, question_id, given)
    elif (question.text, question.options) != (given.text, given.options):
        raise refusal("key_reused", f"Question {question.id} has this key and other words. Use a new key.")
    elif question.state == "expired":  # its task was done, and has been reopened
        question.state = "open"
        _record(work, held.task, question, caller.name, "question.asked")
    if question.state == "open":
        waiting.start(work, held.attempt, question.id)
    return Question.model_validate(question)


async def answer(work: Work, caller: Caller, question_id: str, given: Reply) -> Question:
    caller.require("approver")
    task = await work.db.require(TaskRow, (await work.db.require(QuestionRow, question_id)).task_id, LOCK)
    question = await work.db.require(QuestionRow, question_id, LOCK)
    if question.asked_by == caller.name:
        raise refusal("self_approval", f"{caller.name} asked this. Another approver must answer.")
    if question.state != "open":
        name = f"Question {question.id}"
        raise decisions.already(name, question.state, question.answered_by, question.answered_at)
    if question.options and given.answer not in question.options:
        raise refusal(
            "invalid_request", f"The answer must be one of: {', '.join(map(repr, question.options))}."
        )
    question.state, question.answer = "answered", given.answer
    question.answered_by, question.answered_at = caller.name, work.now
    await waiting.end(work, task, question.id)
    _record(work, task, question, caller.name, "question.answered", answer=given.answer)
    return Question.model_validate(question)


async def expire_for(work: Work, tasks: list[TaskRow]) -> None:
    by_id = {task.id: task for task in tasks}
    for question in await store.of_tasks(work.db, tasks, "open"):
        question.state = "expired"
        await waiting.end(work, by_id[question.task_id], question.id)
        _record(work, by_id[question.task_id], question, SERVICE, "question.expired")


async def watch(core: Core, caller: Caller, question_id: str, seconds: float) -> Question:
    """A long poll for a person's decision."""
    topics, look = [Topics.decisions(caller.workspace)], partial(core.read, caller, get, question_id)
    return await core.signals.wait_for(topics, seconds, look, lambda found: found.state != "open")


async def get(work: Work, caller: Caller, question_id: str) -> Question:
    question = await work.db.require(QuestionRow, question_id)
    caller.require_reader(question.task_id)
    return Question.model_validate(question)


async def search(
    work: Work, caller: Caller, task_id: str | None, state: QuestionState | None, paging: Paging
) -> Page[Question]:
    caller.require_reader(task_id)
    rows, cursor = await store.page(work.db, task_id, state, paging)
    return Page(items=[Question.model_validate(row) for row in rows], next_cursor=cursor)


def _create(work: Work, held: Held, question_id: str, given: QuestionRequest) -> QuestionRow:
    task, attempt = held
    if task.questions >= limits.QUESTIONS_PER_TASK:
        raise refusal(
            "limit_reached", f"Task {task.id!r} has asked the {task.questions} questions that it may."
        )
    task.questions += 1
    question = QuestionRow.of(
        given,
        id=question_id,
        uid=work.new_id("que"),
        workspace=work.workspace,
        task_id=task.id,
        attempt_id=attempt.id,
        asked_by=attempt.claimant,
        created_at=work.now,
    )
    work.db.add(question)
    _record(work, task, question, attempt.claimant, "question.asked", text=given.text, options=given.options)
    return question


def _record(
    work: Work, task: TaskRow, question: QuestionRow, actor: str, kind: str, **payload: object
) -> None:
    work.db.save(question)
    lifecycle.record(work, task, actor, kind, {"question_id": question.id}, **payload)
