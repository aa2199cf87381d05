import asyncio
import json
import shlex

from click.testing import CliRunner

from requal.cli.main import main


async def requal(line, *words, exits=0, token=None, input=None, env=None):
    """Run a command, in a thread that leaves the server its event loop, and check its exit code."""
    env = {"REQUAL_TOKEN": token, **(env or {})}
    result = await asyncio.to_thread(
        CliRunner().invoke, main, [*shlex.split(line), *words], input=input, env=env, catch_exceptions=False
    )
    assert result.exit_code == exits, result.output
    return result


async def printed(line, *words, **options):
    return (await requal(line, *words, **options)).stdout


async def as_json(line, *words, **options):
    return json.loads(await printed(line, *words, "--json", **options))


async def error_of(line, *words, exits, **options):
    """The one line that a failure prints."""
    result = await requal(line, *words, exits=exits, **options)
    [message] = result.stderr.splitlines()
    assert result.stdout == ""
    return message


def offered(text, start):
    """The first command that an output offers for pasting and that starts so, without `requal`."""
    lines = (line.strip() for line in text.splitlines())
    return next(line for line in lines if line.startswith(f"requal {start}")).removeprefix("requal ")


def row(text, start):
    return next(words for line in text.splitlines() if (words := line.split())[:1] == [start])
