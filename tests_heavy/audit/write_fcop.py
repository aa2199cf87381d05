"""Run by the `fcop` package's own Python: writes workspaces under a folder, and prints what it planted."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from fcop import Project
from fcop.compatibility.v3.project import Project as ProjectV3
from fcop.errors import V4ProtocolError

PROFILE = "profile:test"
TOOLS = {
    ("inbox", "active"): "claim_task",
    ("active", "review"): "submit_task",
    ("review", "active"): "reject_task",
    ("review", "done"): "approve_task",
    ("done", "archive"): "archive_task",
}


class Team:
    def __init__(self, root):
        root.mkdir()
        trusted = {PROFILE: lambda proof, **_: "AUTHORIZED" if proof == "good" else "DENIED"}
        self.project = Project(root, trusted_profiles=trusted)
        workspace = self.project.create_workspace(profiles=[PROFILE])["workspace_id"]
        self.envelope = {"workspace_id": workspace, "sender": "PM", "recipient": "DEV", "body": "Text"}

    def task(self):
        return self.project.create_task(**self.envelope, operation_id=uuid4().hex, subject="Work")["task_id"]

    def move(self, task, source, target, **evidence):
        edge = {"from_stage": source, "to_stage": target, "tool": TOOLS[source, target]}
        return self.project.transition(task_id=task, actor="PM", **edge, **evidence)["attempt_id"]

    def report(self, task, attempt, replaces=None):
        kind = (
            {"report_kind": "replacement", "references": [replaces]} if replaces else {"report_kind": "final"}
        )
        fields = {"subject_ref": task, "attempt_id": attempt, "result": "done"}
        return self.project.write_report(**self.envelope, **fields, **kind)["report_id"]

    def review(self, task, attempt, report, source, target, proof="good"):
        kind, decision = {
            "active": ("rejection", "rejected"),
            "done": ("acceptance", "approved"),
            "archive": ("authorization", "authorize"),
        }[target]
        return self.project.write_review(
            **self.envelope,
            subject_ref=task,
            attempt_id=attempt,
            references=[report],
            review_kind=kind,
            decision=decision,
            transition={"from": source, "to": target},
            profile_ref=PROFILE,
            issuer_proof=proof,
            issued_at=datetime.now(UTC).isoformat(),
            operation_kind="lifecycle_transition",
            authorization_scope="single_use",
        )["review_id"]

    def decide(self, task, review, target):
        return self.move(task, "review", target, review_ref=review, authorization_ref=review)


def honest_v4(root):
    """A rejection, a replaced report, an acceptance and the archive."""
    team = Team(root)
    task = team.task()
    attempt = team.move(task, "inbox", "active")
    report = team.report(task, attempt)
    team.move(task, "active", "review")
    attempt = team.decide(task, team.review(task, attempt, report, "review", "active"), "active")
    report = team.report(task, attempt, replaces=team.report(task, attempt))
    team.move(task, "active", "review")
    team.decide(task, team.review(task, attempt, report, "review", "done"), "done")
    authorisation = team.review(task, attempt, report, "done", "archive")
    team.move(task, "done", "archive", authorization_ref=authorisation)
    return {"task": task, "report": report, "authorisation": authorisation}


def faulty_v4(root):
    team = Team(root)
    unclaimed, task = team.task(), team.task()
    invented = team.report(unclaimed, uuid4().urn)
    attempt = team.move(task, "inbox", "active")
    report = team.report(task, attempt)
    team.move(task, "active", "review")
    refused = team.review(task, attempt, report, "review", "done", proof="forged")
    try:
        team.decide(task, refused, "done")
    except V4ProtocolError:
        return {"unclaimed": unclaimed, "invented": invented, "refused": refused}
    raise AssertionError("fcop accepted a forged approval")


def v3(root):
    root.mkdir()
    project = ProjectV3(root)
    project.init(team="dev-team")
    tasks = {}
    for role in ("DEV", "OPS", "QA"):
        task = tasks[role] = project.write_task(
            sender="PM", recipient=role, priority="P1", subject="s", body="b"
        )
        project.write_report(task_id=task.task_id, reporter=role, recipient="PM", body="Done")
    project.archive_task(tasks["OPS"].task_id)
    project.archive_task(tasks["QA"].task_id)
    project.archive_to_history(tasks["QA"].task_id)
    return {"unclaimed": tasks["DEV"].filename}


if __name__ == "__main__":
    print(
        json.dumps(
            {write.__name__: write(Path(sys.argv[1], write.__name__)) for write in (honest_v4, faulty_v4, v3)}
        )
    )
