"""A report or an approval counts only if a transition cites it, and only as it was then."""

from collections.abc import Iterator
from itertools import zip_longest

from requal.audit.fcop.workspace import Dialect, Document, Workspace, citations
from requal.audit.files import Record, text, texts
from requal.audit.report import Finding


def uncited_evidence(workspace: Workspace) -> Iterator[Finding]:
    cited = _cited(workspace)
    for document in workspace.evidence:
        if document.fields and document not in cited and not _taken_up_in_v3(workspace, document):
            yield _uncited(document, document.kind.lower(), workspace.tasks_of(document))
    for record in workspace.governance:
        if record not in cited and record.field("status") in ("effective", "consumed"):
            yield _uncited(record, "authorisation", workspace.find(record.field("target_task_id")))


def _uncited(document: Document, kind: str, tasks: list[Document]) -> Finding:
    evidence = {
        "kind": kind,
        "tasks": [task.path for task in tasks],
        "attempt_id": document.field("attempt_id") or None,
        "claims": document.field("decision", "result", "status") or None,
    }
    message = f"No transition cites this {kind}{_circumstance(document, tasks)}."
    return Finding("uncited_evidence", document.path, message, evidence)


def changed_evidence(workspace: Workspace) -> Iterator[Finding]:
    for task in workspace.tasks:
        # An approval cites the report again; one change to it is still one finding.
        for reference, digest in dict.fromkeys(pair for move in task.transitions for pair in _digests(move)):
            evidence = {"cited_by": task.path, "reference": reference, "cited_digest": digest or None}
            documents = workspace.find(reference)
            if not documents:
                message = f"It cites {reference}, which is not on disk."
                yield Finding("evidence_missing", task.path, message, evidence)
            for document in documents:
                if digest and digest.lower().removeprefix("sha256:") != document.digest:
                    message = f"It has changed since {task.path} cited it."
                    found = evidence | {"digest": document.digest}
                    yield Finding("digest_mismatch", document.path, message, found)


def _digests(move: Record) -> Iterator[tuple[str, str]]:
    for name in ("evidence", "authorization"):
        pairs = zip_longest(texts(move.get(f"{name}_ref")), texts(move.get(f"{name}_digest")), fillvalue="")
        yield from ((reference, digest) for reference, digest in pairs if reference)
    yield from ((reference, "") for reference in texts(move.get("report")))


def _cited(workspace: Workspace) -> set[Document]:
    """What transitions cite, with the reports that those replace and the reviews that those countersign."""
    references = (name for task in workspace.tasks for move in task.transitions for name in citations(move))
    pending = [document for reference in references for document in workspace.find(reference)]
    cited = set()
    while pending:
        if (document := pending.pop()) not in cited:
            cited.add(document)
            if document.field("report_kind", "review_kind") in ("replacement", "authorization"):
                pending += workspace.find_all(texts(document.fields.get("references")), document.kind)
    return cited


def _taken_up_in_v3(workspace: Workspace, document: Document) -> bool:
    """A 3.x transition cannot cite anything. The most that it shows is that the task moved on."""
    if workspace.dialect is not Dialect.V3:
        return False
    subjects = [document, *workspace.find(document.field("subject_ref"))]  # A review may be about a report.
    tasks = [task for subject in subjects for task in workspace.tasks_of(subject)]
    return any(task.entries_into("review", "done", "archive") for task in tasks)


def _circumstance(document: Document, tasks: list[Document]) -> str:
    if not tasks:
        return ", and it names no task that is on disk"
    issued = {text(move.get("attempt_id")) for task in tasks for move in task.transitions} - {""}
    if document.field("attempt_id").startswith("urn:") and document.field("attempt_id") not in issued:
        return ", and its attempt id was never issued"
    return f"; its task is in {tasks[0].folder}"
