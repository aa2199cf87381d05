"""A team that works overnight, on a server of its own that it removes afterwards.

    python examples/overnight/run.py

A lead sets the limits, and submits one task. A planner, a developer and QA (agents.py) do the rest, through a
rejection and a killed worker. Then come three agents that run away, each to its limit, and the stop of
a large tree.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from requal import Client, TaskStopping

AGENTS = Path(__file__).with_name("agents.py")
REQUAL = [sys.executable, "-m", "requal"]
PATIENCE_SECONDS = 120
TOLD = {
    "task.created": "created",
    "task.released": "dispatched on {authority[kind]}",
    "task.yielded": "yielded",
    "attempt.ended": "{ending}",
    "task.recovered": "recovered under {grant_id}",
    "task.rejected": "rejected",
    "task.rerun": "to run again",
    "task.accepted": "accepted",
}


class Team:
    def __init__(self, stack, folder):
        self._stack, self.folder = stack, folder
        self._start_server(port=0)
        self.admin = stack.enter_context(Client(self._url, (folder / "admin-token").read_text().strip()))
        self._tokens = {
            "lead": self.admin.principals.create("lead", ["coordinator", "reviewer", "approver"]).token
        }
        self.lead = self.client("lead")
        self.workers = {}
        for role in ("planner", "developer", "qa"):
            self._tokens[role] = self.admin.principals.create(role, "worker").token
            self.start_worker(role)

    def start_worker(self, role):
        command = [*REQUAL, "worker", "--queue", role, "--drain", "1", "--", sys.executable, AGENTS, role]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.workers[role] = self._start(command, env=self._environment(role), **quiet)

    def submit(self, id_, *, build=("slug",), flaw=None, terms=(), **limits):
        """The one task that goes in. `terms` are for the developers' tasks."""
        self.lead.tasks.create(
            f"Ship {id_}",
            id=id_,
            queue="planner",
            review="waived",
            input={"build": list(build), "flaw": flaw, "terms": dict(terms)},
            delegation={"max_tasks": 10, "queues": ["developer", "qa", "backlog"]},
            **limits,
        )

    def run(self, *words):
        """A command of the lead's."""
        print("$ requal", *words, flush=True)
        subprocess.run([*REQUAL, *words], env=self._environment("lead"), cwd=self.folder, check=True)

    def open_incidents(self):
        return self.lead.incidents.list(mended=False).all()

    def is_at_rest(self):
        """Whether nothing runs and nothing could, with no event between the first look and the last."""
        before = self.lead.events.page(cursor="now").next_cursor
        tasks = self.lead.tasks.list(state=["inbox", "active"]).all()
        busy = any(
            task.state == "active" or not self.lead.tasks.status(task.id).blockers
            for task in tasks
            if task.queue != "backlog"  # which nobody serves
        )
        return not busy and not self.lead.events.page(cursor=before).items

    def restart_server(self):
        self._server.terminate()
        self._server.wait()
        self._start_server(urlsplit(self._url).port)

    def client(self, role):
        return self._stack.enter_context(Client(self._url, self._tokens[role]))

    def _start_server(self, port):
        command = [*REQUAL, "serve", "--port", str(port), "--data-dir", self.folder]
        quiet = {**os.environ, "REQUAL_LOG_LEVEL": "warning"}
        self._server = self._start(command, stdout=subprocess.PIPE, env=quiet)
        if not self._server.stdout.readline():  # it prints a line when it is ready
            sys.exit("The server did not start.")
        self._url = (self.folder / "url").read_text().strip()

    def _environment(self, who):
        return {**os.environ, "REQUAL_URL": self._url, "REQUAL_TOKEN": self._tokens[who]}

    def _start(self, command, **options):
        process = self._stack.enter_context(subprocess.Popen(command, **options))
        self._stack.callback(process.terminate)
        return process


def wait_until(holds):
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > give_up_at:
            sys.exit("The team has got stuck.")
        time.sleep(0.2)


def overnight(team):
    print("== One task goes in")
    lead = team.lead
    grant = lead.grants.request(
        reason="Machines come and go.", scope={"queues": ["developer"]}, automatic=["lost"], backoff_seconds=0
    )
    team.admin.grants.approve(grant.id)
    team.submit("text", build=["slug", "shout"], terms={"lease_seconds": 6})

    wait_until(lambda: lead.tasks.get("text").children and lead.tasks.liveness("text.shout").progress)
    team.workers["developer"].kill()
    team.start_worker("developer")
    wait_until(lambda: lead.tasks.get("text").state == "done")

    for event in lead.events.list():
        if event.kind in TOLD:
            told = TOLD[event.kind].format(**event.data)
            print(f"{event.subject.removeprefix('task/'):14} {told:52} by {event.actor}")
    print("The planner sums up:", lead.reports.get(lead.tasks.get("text").report_id).summary)
    wait_until(lambda: not team.open_incidents())  # that of the lost worker mends by itself


def runaway(team, id_, measure, **task):
    """It ends at its limit. The lead raises that as the incident says, and it goes on to the new one."""
    print(f"\n== An agent that {task['flaw']}")
    team.submit(id_, **task)
    wait_until(team.is_at_rest)
    print("It has ended at", measure())
    [incident] = team.open_incidents()
    print("One incident:", incident.title)

    team.run(*re.sub(r"\bN$", "2", incident.title).partition(": requal ")[2].split())
    wait_until(team.is_at_rest)
    print("It has gone on to", measure())
    team.lead.tasks.stop(id_, reason="Enough.")
    wait_until(lambda: not team.open_incidents())


def runaways(team):
    tasks = team.lead.tasks
    runaway(
        team,
        "stubborn",
        lambda: f"{tasks.get('stubborn.slug').attempt} attempts",
        flaw="never learns",
        terms={"max_rework": 1},
    )
    runaway(team, "fertile", lambda: f"{tasks.get('fertile').children} children", flaw="spawns")
    runaway(
        team,
        "costly",
        lambda: f"${tasks.status('costly').tree_usage.cost_usd:.2f}",
        flaw="burns",
        terms={"lease_seconds": 6},
        budget={"cost_usd": 1},
    )


def stop_a_tree(team):
    print("\n== A tree of a thousand is stopped while it grows, and the server restarts")
    lead, attempts = team.lead, team.client("planner").attempts
    lead.tasks.create(
        "Port everything", id="tree", queue="backlog", delegation={"max_tasks": 2000, "max_depth": 2}
    )
    top = attempts.claim_task("tree")
    branches = [
        attempts.claim_task(child.id)
        for child in top.create_children([{"title": "A module", "lease_seconds": 600}] * 4)
    ]
    top.yield_(until_children=True)

    def grow(branch):
        branch.create_children([{"title": "A file"}] * 250)
        with suppress(TaskStopping):
            for number in itertools.count():
                branch.create_child(f"Another file, number {number}")

    with ThreadPoolExecutor() as threads:
        growing = threads.map(grow, branches)
        wait_until(lambda: lead.tasks.get("tree").descendants > 1010)
        lead.tasks.stop("tree", reason="Wrong repository.")
        list(growing)
    team.restart_server()

    print("Until its running tasks confirm, the top is", lead.tasks.get("tree").state)
    for branch in branches:
        branch.confirm_stop()
    states = Counter(
        task.state for parent in (top, *branches) for task in lead.tasks.list(parent=parent.task.id)
    )
    print(f"Now it is {lead.tasks.get('tree').state}, and below it are", dict(states))


def main():
    for name in [name for name in os.environ if name.startswith("REQUAL_")]:
        del os.environ[name]  # so that it touches no server or database of yours
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        team = Team(stack, Path(folder, "data"))
        overnight(team)
        runaways(team)
        stop_a_tree(team)

        print("\n== The ledger")
        with (team.folder / "ledger.jsonl").open("wb") as file:
            team.admin.events.export(file)
        team.run("verify", "ledger.jsonl")


if __name__ == "__main__":
    main()
