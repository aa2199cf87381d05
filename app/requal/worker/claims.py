"""Claims that lose no assignment: not to a dropped answer, and not to a shutdown."""

import uuid
from contextlib import suppress

from requal.client.errors import Unreachable
from requal.contract import limits
from requal.contract.attempts import Assignment, Assignments, Claim
from requal.contract.errors import InvalidRequest, RequalError
from requal.worker.connection import Connection, is_transient, retry

_WAIT_SECONDS = 25


class Claims:
    def __init__(self, connection: Connection, template: Claim) -> None:
        self._connection = connection
        self._template = template
        self._key = ""
        self._unanswered: Claim | None = None
        """It may have reached the server, under the key."""
        self.was_repeated = False
        """The last answer may be an old one, whose leases have lapsed since."""

    async def take(self, count: int) -> list[Assignment]:
        """It waits for work, and may find none. If it is cancelled, `withdraw` must follow."""
        wanted = {"max_tasks": min(count, limits.CLAIM_TASKS), "wait_seconds": _WAIT_SECONDS}
        claim = self._template.model_copy(update=wanted)
        self._key, self.was_repeated = uuid.uuid4().hex, False
        while True:
            try:
                return await retry(lambda: self._send(claim))
            except RequalError as error:
                if not is_transient(error):
                    self._unanswered = None
                    raise

    async def withdraw(self) -> list[Assignment]:
        """What a cancelled claim had been given.

        A key serves one request only. So another claim under it either takes the key, after which the first
        can never commit, or is refused because the first has, whose answer can then be had again.
        """
        if (claim := self._unanswered) is None:
            return []
        with suppress(InvalidRequest):
            return await retry(
                lambda: self._send(claim.model_copy(update={"max_tasks": 1, "wait_seconds": 0}))
            )
        return await retry(lambda: self._send(claim))

    async def _send(self, claim: Claim) -> list[Assignment]:
        earlier, self._unanswered = self._unanswered, self._unanswered or claim
        self.was_repeated = earlier is not None
        headers = {"Idempotency-Key": self._key}
        try:
            answer = await self._connection.post(
                "/v1/claims", claim, Assignments, headers=headers, wait_seconds=claim.wait_seconds
            )
        except Unreachable as error:
            if not error.may_have_arrived:
                self._unanswered = earlier
            raise
        self._unanswered = None
        return answer.assignments
