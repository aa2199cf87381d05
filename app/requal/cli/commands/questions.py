"""`requal questions`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.errors import Exit, Failure
from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected
from requal.cli.text import exact, relative, shortened
from requal.contract.states import QuestionState

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.questions import Question


@click.group(cls=Noun)
def questions() -> None:
    """Read and answer agents' questions."""


@questions.command("list")
@click.option("--task", "task_id", metavar="TASK")
@click.option("--state", type=choice(QuestionState))
@connected
@paged
def list_(client: Client, out: Output, window: Window, **wanted: Any) -> None:
    """List questions."""
    show_list(
        out,
        client.questions.list(**wanted),
        window,
        "questions",
        ("Id", "State", "Task", "Asked", "Question"),
        lambda q: (q.id, out.verdict(q.state), q.task_id, relative(q.created_at), shortened(q.text)),
    )


@questions.command()
@click.argument("question")
@connected
def show(client: Client, out: Output, question: str) -> None:
    """Show a question, and its answer if it has one."""
    out.show(client.questions.get(question), _render)


@questions.command()
@click.argument("question")
@click.argument("text", metavar="[ANSWER]", required=False)
@connected
def answer(client: Client, out: Output, question: str, text: str | None) -> None:
    """Answer a question. With no ANSWER, show it and ask for one."""
    if text is None:
        text = _prompt(out.aside if out.as_json else out, client.questions.get(question))
    out.show(client.questions.answer(question, text), f"Answered {question}.")


def _prompt(out: Output, question: Question) -> str:
    _render(out, question)
    if question.state != "open":
        raise Failure(f"It awaits no answer: it is {question.state}.", Exit.CONFLICT)
    try:
        return str(click.prompt("\nYour answer", err=True))
    except click.Abort:
        click.echo(err=True)
        raise Failure(
            "Nothing was answered. In a script, give the answer as an argument.", Exit.NOT_GOOD
        ) from None


def _render(out: Output, question: Question) -> None:
    out.line(f"Question {question.id} is {question.state}.", "bold")
    out.quotation(question.text)
    out.fields(
        {
            "Task": question.task_id,
            "Asked": f"by {question.asked_by}, {relative(question.created_at)}",
            "Options": [exact(option) for option in question.options],
            "Answer": question.answer,
            "Answered by": question.answered_by,
        }
    )


COMMANDS = [questions]
