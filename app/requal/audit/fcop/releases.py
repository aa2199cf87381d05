"""A task that waited for others must name the reports that let it go."""

from collections.abc import Iterator

from requal.audit.fcop.workspace import Workspace, citations, short_id
from requal.audit.files import Record, json_lines, objects, read_lines, text, texts
from requal.audit.report import Finding

JOURNAL = ".codeflowmu/pm-governance/cycle.jsonl"


def unproven_releases(workspace: Workspace) -> Iterator[Finding]:
    journalled = set()
    for where, release in _journalled_releases(workspace):
        subject = workspace.subject(text(release.get("filename")) or text(release.get("task_id")))
        journalled.add(subject)
        yield from _judge(workspace, subject, texts(release.get("dependency_task_ids")), release, where)
    for task in workspace.tasks:
        upstream = texts(task.fields.get("depends_on")) + texts(task.fields.get("blocked_by"))
        upstream = [name for name in dict.fromkeys(upstream) if name.upper().startswith("TASK-")]
        activations = task.entries_into("active")
        if upstream and task.path not in journalled and (activations or task.folder == "active"):
            yield from _judge(workspace, task.path, upstream, next(iter(activations), {}), task.path)


def _journalled_releases(workspace: Workspace) -> Iterator[tuple[str, Record]]:
    path = workspace.root / JOURNAL
    if not path.exists():
        return
    for number, entry in json_lines(read_lines(path), workspace.unread, f"{JOURNAL}, line"):
        if entry.get("event") == "dependency_release":
            where = f"{JOURNAL}, line {number}"
            if not entry.get("released"):
                workspace.unread.add(where, "a release that lists no task")
            for release in objects(entry.get("released"), workspace.unread, where):
                yield where, {"at": entry.get("at")} | release


def _judge(
    workspace: Workspace, subject: str, upstream: list[str], release: Record, where: str
) -> Iterator[Finding]:
    reports = workspace.find_all(citations(release), "REPORT")
    bound = {short_id(task.id) for report in reports for task in workspace.tasks_of(report)}
    unbound = [name for name in upstream if short_id(name) not in bound]
    if unbound or not reports:
        message = f"Its release binds no report of {', '.join(unbound) or 'any upstream task'}."
        evidence = {
            "recorded_in": where,
            "at": text(release.get("at")) or None,
            "upstream": upstream,
            "unbound": unbound,
        }
        yield Finding("release_unproven", subject, message, evidence)
