from requal.api.attempts import FENCED
from requal.api.routing import Call, Id, Paged, Wait, new_router, refuses
from requal.contract.base import Name, Page
from requal.contract.questions import Question, QuestionRequest, Reply
from requal.contract.states import QuestionState
from requal.services.operations import questions

router = new_router("Questions")


@router.post(
    "/attempts/{attempt_id}/questions", openapi_extra=refuses(*FENCED, "key_reused", "limit_reached")
)
async def ask_question(call: Call, attempt_id: Id, given: QuestionRequest) -> Question:
    """The same key returns the same question, with its answer."""
    return await call.write(questions.ask, attempt_id, given)


@router.post("/questions/{question_id}/answer", openapi_extra=refuses("self_approval", "already_decided"))
async def answer_question(call: Call, question_id: Id, given: Reply) -> Question:
    return await call.write(questions.answer, question_id, given)


@router.get("/questions")
async def list_questions(
    call: Call, paging: Paged, task_id: Name | None = None, state: QuestionState | None = None
) -> Page[Question]:
    return await call.read(questions.search, task_id, state, paging)


@router.get("/questions/{question_id}")
async def get_question(call: Call, question_id: Id, wait_seconds: Wait = 0) -> Question:
    """Can wait for as long as the question is open."""
    return await call.while_connected(questions.watch(call.core, call.caller, question_id, wait_seconds))
