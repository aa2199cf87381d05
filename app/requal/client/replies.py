"""What a reply from the server, or the lack of one, means to a caller."""

from typing import NamedTuple, TypeVar

from pydantic import ValidationError

from requal import __version__
from requal.client.errors import Unreachable
from requal.contract.base import Answer
from requal.contract.errors import RequalError, error_for
from requal.contract.problems import Problem

A = TypeVar("A", bound=Answer)


class Reply(NamedTuple):
    url: str
    status: int
    content: bytes

    def answer(self, model: type[A]) -> A:
        try:
            return model.model_validate_json(self.content, extra="allow")
        except ValidationError as error:
            raise self._foreign() from error

    def refusal(self) -> RequalError:
        try:
            return error_for(Problem.model_validate_json(self.content, extra="allow"))
        except ValidationError:
            return self._foreign()

    def _foreign(self) -> Unreachable:
        return Unreachable(
            f"{self.url} answered {self.status}, but not as Requal {__version__} does. "
            "Check the URL, any proxy in between, and the server's version."
        )


def never_sent(url: str, error: Exception) -> Unreachable:
    message = f"Cannot reach Requal at {url} ({_cause(error)}). Check that it is running there."
    return Unreachable(message, may_have_arrived=False)


def unanswered(url: str, error: Exception) -> Unreachable:
    return Unreachable(f"No whole answer came from Requal at {url} ({_cause(error)}).")


def _cause(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__
