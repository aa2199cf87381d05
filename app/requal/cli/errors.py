"""Every failure as one line on standard error, and an exit code that says which kind it was."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import IO, Any, NoReturn

import click

from requal.cli.text import printable


class Exit(IntEnum):
    NOT_GOOD = 1
    """It ran, but the news is bad, or it did only part of what you asked."""
    BAD_INPUT = 2
    """The usage, a file or the request is invalid."""
    NOT_FOUND = 3
    """There is no such thing."""
    NOT_ALLOWED = 4
    """The token is missing, or may not do this."""
    CONFLICT = 5
    """The present state does not allow it."""
    UNREACHABLE = 6
    """Requal is unreachable or busy."""
    FAULT = 7
    """The server has a fault."""
    INTERRUPTED = 130
    """You interrupted it."""
    CLOSED_PIPE = 141
    """The reader closed the pipe."""


_EXIT_BY_STATUS = {
    401: Exit.NOT_ALLOWED,
    403: Exit.NOT_ALLOWED,
    404: Exit.NOT_FOUND,
    409: Exit.CONFLICT,
    413: Exit.BAD_INPUT,
    422: Exit.BAD_INPUT,
    429: Exit.UNREACHABLE,
    503: Exit.UNREACHABLE,
}
# By module that requal-client leaves out: what it is a part of, and what to install for it.
_LEFT_OUT = {
    **dict.fromkeys(["requal.server", "requal.demo"], ("the server", ".")),
    **dict.fromkeys(
        ["chardet", "clevercsv", "dateutil"], ("the audit's libraries", "'./packages/client[audit]'")
    ),
}


class Failure(click.ClickException):
    def __init__(self, message: str, exit_code: int = Exit.BAD_INPUT) -> None:
        super().__init__(printable(message))
        self.exit_code = int(exit_code)  # type: ignore[misc]


class _JsonFailure(Failure):
    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(self.message, file, err=True)


def leave(code: Exit) -> NoReturn:
    raise click.exceptions.Exit(int(code))


@contextmanager
def refusals_as_failures(*, as_json: bool = False) -> Iterator[None]:
    """For whatever uses the client. With `as_json` the line is the problem itself."""
    import json

    from requal.client.errors import Unreachable
    from requal.contract.errors import Refused

    try:
        yield
    except Unreachable as error:
        if as_json:
            raise _JsonFailure(
                json.dumps({"code": "unreachable", "detail": str(error)}), Exit.UNREACHABLE
            ) from None
        raise Failure(str(error), Exit.UNREACHABLE) from None
    except Refused as error:
        problem = error.problem
        code = _EXIT_BY_STATUS.get(problem.status, Exit.FAULT)
        if as_json:
            raise _JsonFailure(json.dumps(problem.model_dump(exclude_none=True)), code) from None
        raise Failure(f"{problem.detail} [{problem.code}]", code) from None


@contextmanager
def one_line_errors() -> Iterator[None]:
    """For every command: mistakes in its usage, Ctrl-C, a reader that has left, and a part not installed."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        advice = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        raise Failure(" ".join(error.format_message().split()) + advice) from None
    except KeyboardInterrupt:
        leave(Exit.INTERRUPTED)
    except BrokenPipeError:
        _discard_output()
        leave(Exit.CLOSED_PIPE)
    except ModuleNotFoundError as error:
        if error.name not in _LEFT_OUT:
            raise
        part, package = _LEFT_OUT[error.name]
        advice = f"In a checkout of Requal, run: pip install {package}"
        raise Failure(f"This command needs {part}, which requal-client leaves out. {advice}") from None


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.filename is None:
            _discard_output()
        raise Failure(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.") from None


def _discard_output() -> None:
    # Python flushes standard output again as it exits, and would complain again.
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
