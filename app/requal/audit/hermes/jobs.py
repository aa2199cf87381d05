"""What lies beside the database: `jobs.json`, and each run's saved output."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

from requal.audit.files import Record, objects, read_json, read_text, text
from requal.audit.hermes.database import Run
from requal.audit.report import NotUnderstood, UnreadableInput, excerpt

_SILENT = re.compile(r"^\*\*Status:\*\* silent|^Script gate returned `wakeAgent=false`", re.MULTILINE)
_SILENT_ANSWERS = {"[SILENT]", "SILENT", "NO_REPLY", "NO REPLY"}
_FAILED = re.compile(r"\A# Cron Job: .*\(FAILED\)$|^\*\*Status:\*\* (?:script failed|BLOCKED)", re.MULTILINE)
_EXIT_CODE = re.compile(
    r"(?:\bexit(?:ed)?(?: with)?(?: exit)?(?:[ _](?:code|status))?[\"']? ?[:= ] ?"
    r"|\bcurl: \()(-?[1-9]\d{0,2})\b",
    re.IGNORECASE,
)
_SCRIPT_SECTION = re.compile(r"^## Script (?:Error|Output)\n.*\n\n```\n([\s\S]*?)(?:\n```|\Z)", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    id: str
    name: str = ""
    deliver: str = ""
    """Where results go. Empty when `jobs.json` does not list the job."""
    enabled: bool = False
    next_run_at: str = ""
    last_run_at: str = ""
    last_status: str = ""
    last_error: str = ""
    last_delivery_error: str = ""

    def last_run(self) -> Run:
        """All that is known of a job whose rows Hermes has pruned."""
        status = {"ok": "completed", "error": "failed"}.get(self.last_status, "")
        return Run(self.id, "", status, "", self.last_run_at, "", self.last_run_at, self.last_error)


def read_jobs(path: Path, unread: NotUnderstood) -> dict[str, Job]:
    if not path.exists():
        return {}
    try:
        document = read_json(path)
    except (UnreadableInput, OSError) as error:
        unread.add(path.name, str(error))
        return {}
    entries = document.get("jobs") if isinstance(document, dict) else document
    jobs = [_job(entry) for entry in objects(entries, unread, path.name)]
    for job in jobs:
        if not job.id:
            unread.add(path.name, "a job has no id", job.name)
    return {job.id: job for job in jobs if job.id}


def _job(entry: Record) -> Job:
    return Job(
        id=str(entry.get("id") or ""),
        name=text(entry.get("name")),
        deliver=text(entry.get("deliver")) or "local",
        enabled=bool(entry.get("enabled", True)),
        next_run_at=text(entry.get("next_run_at")),
        last_run_at=text(entry.get("last_run_at")),
        last_status=text(entry.get("last_status")),
        last_error=text(entry.get("last_error")),
        last_delivery_error=text(entry.get("last_delivery_error")),
    )


def exit_code_in(words: str) -> Record | None:
    """The first non-zero exit code that a text mentions, with the words around it."""
    if match := _EXIT_CODE.search(words):
        start = max(words.rfind("\n", 0, match.start()) + 1, match.start() - 80)
        return {"exit_code": int(match[1]), "quote": excerpt(words[start:].partition("\n")[0])}
    return None


@dataclass(frozen=True)
class Output:
    name: str
    silent: bool
    hidden_exit: Record | None

    @classmethod
    def read(cls, path: Path) -> "Output":
        document = read_text(path)
        before, heading, response = document.rpartition("\n## Response\n")
        # An agent's prompt may speak of exit codes. Only what its script printed and what it answered count.
        said = "\n".join([*_SCRIPT_SECTION.findall(before), response])
        silent = _asks_for_silence(response) if heading else bool(_SILENT.search(document))
        return cls(path.name, silent, None if _FAILED.search(document) else exit_code_in(said))


def _asks_for_silence(response: str) -> bool:
    lines = [line.strip() for line in response.strip().upper().split("\n")]
    return lines[0].startswith("[SILENT]") or not _SILENT_ANSWERS.isdisjoint((lines[0], lines[-1]))


class Outputs:
    """One job's saved outputs. No row points at its file; the file's name is the local time of saving."""

    def __init__(self, folder: Path | None, unread: NotUnderstood) -> None:
        self.all: list[Output] = []
        for path in sorted(folder.glob("*.md")) if folder else ():
            try:
                self.all.append(Output.read(path))
            except (UnreadableInput, OSError) as error:
                unread.add(f"output/{path.parent.name}/{path.name}", str(error))

    def of(self, run: Run) -> Output | None:
        if not self.all:
            return None
        position = bisect_right(self.all, _file_name(run.finished_at), key=lambda output: output.name)
        if position and self.all[position - 1].name >= _file_name(run.began_at):
            return self.all[position - 1]
        return None


def _file_name(time: str) -> str:
    return f"{time[:10]}_{time[11:19].replace(':', '-')}.md"
