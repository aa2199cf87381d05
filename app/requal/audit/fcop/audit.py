"""`requal audit fcop`: runs every check on one workspace."""

from collections import Counter
from datetime import datetime
from itertools import chain
from pathlib import Path

from requal.audit.fcop.evidence import changed_evidence, uncited_evidence
from requal.audit.fcop.leases import lease_faults
from requal.audit.fcop.releases import unproven_releases
from requal.audit.fcop.states import ambiguous_states, mismatched_states
from requal.audit.fcop.wakes import early_wakes
from requal.audit.fcop.workspace import DISPATCH_STATE, STAGES, Dialect, Workspace
from requal.audit.report import Report, Table, counted

_WHAT_CANNOT_BE_CHECKED = {
    Dialect.V3: "FCoP 3.x records no citations, digests, leases or dependencies. "
    "A report or review is taken as cited once its task has moved on, which does not prove that it was.",
    Dialect.V4: "FCoP 4.0 records no wakes, leases or dependencies. An early wake shows only by its report.",
    Dialect.CODEFLOWMU: "CodeFlowMu's transitions record no digests, so an edit to a report goes unseen.",
}


def audit_fcop(path: Path, *, now: datetime, limit: int) -> Report:
    report = Report(str(path), limit)
    workspace = Workspace(path, report.not_understood)
    for finding in chain(
        early_wakes(workspace),
        mismatched_states(workspace),
        ambiguous_states(workspace),
        lease_faults(workspace, now),
        uncited_evidence(workspace),
        changed_evidence(workspace),
        unproven_releases(workspace),
    ):
        report.add(finding)
    _summarise(report, workspace)
    return report


def _summarise(report: Report, workspace: Workspace) -> None:
    kinds = Counter(document.kind for document in workspace.evidence)
    sizes = {
        "task": len(workspace.tasks),
        "report": kinds["REPORT"],
        "review": kinds["REVIEW"],
        "attempt": len(workspace.attempts),
        "lease": len(workspace.leases),
    }
    contents = ", ".join(counted(size, noun) for noun, size in sizes.items() if size) or "no records"
    report.headline = f"{workspace.dialect} workspace with {contents}."
    report.summary = {"dialect": workspace.dialect} | {f"{noun}s": size for noun, size in sizes.items()}
    stages = Counter(task.folder for task in workspace.tasks)
    report.tables["directories"] = Table(
        "Tasks", [{"directory": s, "tasks": stages[s]} for s in STAGES if stages[s]]
    )
    report.notes.append(_WHAT_CANNOT_BE_CHECKED[workspace.dialect])
    if workspace.dialect is Dialect.CODEFLOWMU and not (workspace.root / DISPATCH_STATE).exists():
        report.notes.append(f"There is no {DISPATCH_STATE}, so wakes and leases were not checked.")
