"""Runs `requal audit` as a user does, and reads its answer."""

import json
from pathlib import Path

from click.testing import CliRunner, Result

from requal.cli.commands.audit import audit


def run(*arguments) -> Result:
    return CliRunner().invoke(audit, [str(argument) for argument in arguments], catch_exceptions=False)


def answer(*arguments) -> dict:
    result = run(*arguments, "--json")
    assert result.exit_code != 2, result.stderr
    report = json.loads(result.stdout)
    assert result.exit_code == (1 if any(finding["problem"] for finding in report["findings"]) else 0)
    return report


def refusal(*arguments) -> str:
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    return line


def codes(report: dict) -> list[str]:
    return [finding["code"] for finding in report["findings"]]


def only(report: dict, code: str) -> dict:
    (finding,) = (finding for finding in report["findings"] if finding["code"] == code)
    return finding


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
