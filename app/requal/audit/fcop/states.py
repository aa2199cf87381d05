"""The directory is the state. These checks find files that claim another."""

from collections.abc import Iterator

from requal.audit.fcop.workspace import STAGES, Document, Workspace
from requal.audit.files import text
from requal.audit.report import Finding

_STAGE_OF_STATE = {stage: stage for stage in STAGES} | {
    "pending": "inbox",
    "pending_dependency": "inbox",
    "dispatched": "active",
    "running": "active",
    "archived": "archive",
}
_FOLDER_OF_STATUS = {
    "draft": "draft",
    "pending_approval": "pending",
    "effective": "effective",
} | dict.fromkeys(("rejected", "consumed", "expired", "revoked", "superseded"), "closed")


def mismatched_states(workspace: Workspace) -> Iterator[Finding]:
    for task in workspace.tasks:
        disagreeing = {}
        for source, state in _claimed_states(task).items():
            if state not in _STAGE_OF_STATE:
                workspace.unread.add(task.path, f"unknown {source}", state)
            elif _STAGE_OF_STATE[state] != task.folder:
                disagreeing[source] = state
        if disagreeing:
            yield _mismatch(task, disagreeing)
    for record in workspace.governance:
        if _FOLDER_OF_STATUS.get(record.field("status"), record.folder) != record.folder:
            yield _mismatch(record, {"status": record.field("status")})


def ambiguous_states(workspace: Workspace) -> Iterator[Finding]:
    for task in workspace.tasks:
        copies = workspace.find(task.id)
        if len(copies) > 1 and copies[0] is task:
            message = f"The same task is in {' and '.join(copy.folder for copy in copies)}."
            yield Finding("state_ambiguous", task.path, message, {"files": [copy.path for copy in copies]})


def _claimed_states(task: Document) -> dict[str, str]:
    claims = {
        "state": task.field("state"),
        "lifecycle_path": task.field("lifecycle_path")
        .replace("\\", "/")
        .partition("_lifecycle/")[2]
        .split("/")[0],
        "last_transition": text(task.transitions[-1].get("to")) if task.transitions else "",
    }
    return {source: state.lower() for source, state in claims.items() if state}


def _mismatch(document: Document, claims: dict[str, str]) -> Finding:
    said = " and ".join(f"its {source.replace('_', ' ')} says {state}" for source, state in claims.items())
    evidence = {"directory": document.folder} | claims
    return Finding("state_mismatch", document.path, f"It is in {document.folder}, but {said}.", evidence)
