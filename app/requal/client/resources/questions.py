"""Questions to a person."""

from collections.abc import Iterable

from requal.client.bodies import given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.questions import Question, QuestionRequest, Reply
from requal.contract.states import QuestionState


class Questions(Resource[M]):
    def list(self, *, task_id: str | None = None, state: QuestionState | None = None) -> Listing[M, Question]:
        return Listing(self._api, "/v1/questions", Page[Question], task_id=task_id, state=state)

    @method
    async def get(self, question_id: str, *, wait_seconds: float | None = None) -> Question:
        """With `wait_seconds`, wait while it is open."""
        return await self._api.get(f"/v1/questions/{name(question_id)}", Question, wait_seconds=wait_seconds)

    @method
    async def answer(self, question_id: str, answer: str) -> Question:
        body = given(Reply, answer=answer)
        return await self._api.post(f"/v1/questions/{name(question_id)}/answer", body, Question)

    @method
    async def ask(
        self, attempt_id: str, text: str, *, options: Iterable[str] = (), key: str | None = None
    ) -> Question:
        """Ask, and do not wait. An attempt's own `ask` does."""
        body = given(QuestionRequest, text=text, options=listed(options), key=key)
        return await self._api.for_agent().post(f"/v1/attempts/{name(attempt_id)}/questions", body, Question)
