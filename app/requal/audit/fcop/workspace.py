"""Loads a workspace: its tasks, the evidence that they may cite, and CodeFlowMu's attempts and leases."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import yaml

from requal.audit.files import Record, objects, read_json, read_text, text, texts
from requal.audit.report import NotUnderstood, UnreadableInput

DISPATCH_STATE = ".codeflowmu/dispatch/dispatch-state.json"
STAGES = ("inbox", "active", "review", "done", "archive")
GOVERNANCE_FOLDERS = ("draft", "pending", "effective", "closed")
MAX_FRONT_MATTER_CHARACTERS = 2**20
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_SHORT_ID = re.compile(r"(?:TASK|REPORT|REVIEW)-\d{8}-\d{3,}(?=-)")
_CITING_FIELDS = (
    "evidence_ref",
    "authorization_ref",
    "report",
    "reports",
    "report_id",
    "report_ids",
    "based_on",
)


class Dialect(StrEnum):
    V3 = "FCoP 3.x"
    V4 = "FCoP 4.0"
    CODEFLOWMU = "CodeFlowMu"


@dataclass(frozen=True, eq=False)
class Document:
    path: str
    """Relative to the project."""
    id: str
    folder: str
    """For a task its stage, and for a governance record its bucket."""
    fields: Record
    transitions: list[Record]
    digest: str

    @property
    def kind(self) -> str:
        return self.id.partition("-")[0]

    def field(self, *names: str) -> str:
        """The first of these fields that has a value."""
        return next(filter(None, (text(self.fields.get(name)) for name in names)), "")

    def entries_into(self, *stages: str) -> list[Record]:
        return [move for move in self.transitions if text(move.get("to")) in stages]


def id_of(reference: str) -> str:
    """The id in a reference, which may be written as an id, a file name or a path."""
    return re.split(r"[/\\]", reference)[-1].upper().removesuffix(".MD")


def short_id(reference: str) -> str:
    """`TASK-20260825-001-PM-to-DEV` is also known as `TASK-20260825-001`."""
    match = _SHORT_ID.match(id_of(reference))
    return match[0] if match else id_of(reference)


def citations(record: Record) -> list[str]:
    return [reference for name in _CITING_FIELDS for reference in texts(record.get(name))]


class Workspace:
    def __init__(self, path: Path, unread: NotUnderstood) -> None:
        self.unread = unread
        self.folder = _locate(path)
        self.root = self.folder.parent
        self.dialect = self._dialect()
        documents = list(self._load(self._envelope_files()))
        self.tasks = [document for document in documents if document.kind == "TASK"]
        self.evidence = [document for document in documents if document.kind in ("REPORT", "REVIEW")]
        self.governance = list(self._load(self._governance_files()))
        dispatch = _json_object(self.root / DISPATCH_STATE)
        self.attempts = objects(dispatch.get("attempts"), unread, f"{DISPATCH_STATE}, attempts")
        self.leases = objects(dispatch.get("leases"), unread, f"{DISPATCH_STATE}, leases")
        self._by_id: defaultdict[str, list[Document]] = defaultdict(list)
        for document in documents + self.governance:
            for name in {document.id, short_id(document.id), id_of(document.field("governance_id"))} - {""}:
                self._by_id[name].append(document)

    def find(self, reference: str) -> list[Document]:
        """FCoP 3.x reuses a day's numbers after archiving, so a short id can name several documents."""
        return self._by_id.get(id_of(reference), [])

    def find_all(self, references: Iterable[str], kind: str) -> list[Document]:
        return [found for reference in references for found in self.find(reference) if found.kind == kind]

    def tasks_of(self, document: Document) -> list[Document]:
        """The tasks that a report or review is about."""
        for name in ("subject_ref", "task_id", "references"):
            if tasks := self.find_all(texts(document.fields.get(name)), "TASK"):
                return tasks
        return []

    def subject(self, reference: str) -> str:
        """How a finding names a task: by its file, if it is on disk."""
        return next((task.path for task in self.find(reference)), reference)

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _dialect(self) -> Dialect:
        manifest = self.folder / "fcop.json"
        major = str(_json_object(manifest).get("protocol_version", "")).partition(".")[0]
        if major == "4":
            return Dialect.V4
        if major not in ("", "1", "3"):
            raise UnreadableInput(
                f"{manifest} declares protocol version {major}. This audit reads 3.x and 4.0."
            )
        return Dialect.CODEFLOWMU if (self.root / ".codeflowmu").is_dir() else Dialect.V3

    def _envelope_files(self) -> Iterator[tuple[Path, str]]:
        folders = {f"_lifecycle/{stage}": stage for stage in STAGES} | {
            "history": "archive",
            "log": "archive",
        }
        for folder, stage in (folders | dict.fromkeys(("tasks", "reports", "reviews"), "")).items():
            for path in _markdown_in(self.folder / folder):
                kind = id_of(path.name).partition("-")[0]
                if kind in ("REPORT", "REVIEW") or (kind == "TASK" and stage):
                    yield path, stage
                elif kind not in ("README", "ISSUE"):
                    reason = "a task outside _lifecycle" if kind == "TASK" else "not a task, report or review"
                    self.unread.add(self._relative(path), reason)

    def _governance_files(self) -> Iterator[tuple[Path, str]]:
        for folder in GOVERNANCE_FOLDERS:
            for path in _markdown_in(self.folder / "governance" / folder):
                yield path, folder

    def _load(self, files: Iterable[tuple[Path, str]]) -> Iterator[Document]:
        for path, folder in files:
            where, content, fields = self._relative(path), "", {}
            try:
                content = read_text(path)
                fields = _front_matter(content)
            except (UnreadableInput, OSError) as error:
                # It still exists and has a digest, which matters if a transition cites it.
                self.unread.add(where, str(error))
            moves = self._trimmed(path) + objects(
                fields.get("transitions"), self.unread, f"{where}, transitions"
            )
            digest = hashlib.sha256(content.encode()).hexdigest()
            yield Document(where, id_of(path.name), folder, fields, moves, digest)

    def _trimmed(self, task: Path) -> list[Record]:
        """The older transitions that CodeFlowMu's repair tool moved out of a task."""
        for name in (task.stem, short_id(task.stem)):
            path = self.folder / "_lifecycle" / "_repair" / f"{name}.transitions.trimmed.json"
            if saved := _json_object(path):
                return objects(saved.get("removed"), self.unread, self._relative(path))
        return []


def _locate(path: Path) -> Path:
    if not path.exists():
        raise UnreadableInput(f"{path} does not exist.")
    path = path.resolve()
    for candidate in (path / "fcop", path, path.parent):
        if (candidate / "_lifecycle").is_dir():
            return candidate
    raise UnreadableInput(
        f"{path} is not an FCoP 3.x, 4.0 or CodeFlowMu workspace: it has no fcop/_lifecycle."
    )


def _json_object(path: Path) -> Record:
    value = read_json(path) if path.exists() else {}
    if not isinstance(value, dict):
        raise UnreadableInput(f"{path} is not a JSON object.")
    return value


def _markdown_in(folder: Path) -> Iterator[Path]:
    """Unlike a glob, this fails on a folder that it may not read, which would otherwise look clean."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.is_dir() and not path.is_symlink():
            yield from _markdown_in(path)
        elif path.suffix.lower() == ".md" and not path.name.startswith("."):
            yield path


class _Loader(yaml.composer.Composer, yaml.CBaseLoader):
    """Keeps every value as text. It composes in Python, since deep nesting overflows the C stack."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)


def _front_matter(content: str) -> Record:
    match = _FRONT_MATTER.match(content, endpos=MAX_FRONT_MATTER_CHARACTERS)
    if not match:
        raise UnreadableInput("no front matter, or more than 1 MiB of it")
    try:
        fields = yaml.load(match[1], Loader=_Loader)
    except (yaml.YAMLError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UnreadableInput("the front matter is not a YAML mapping")
    return fields
