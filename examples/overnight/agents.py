"""Agents as plain programs: `requal worker --queue ROLE -- python agents.py ROLE`.

Each reads its assignment on standard input, and speaks to Requal by the command line, which finds the
attempt's token in the environment. None imports Requal, and none has a coordinator's or a reviewer's token.
"""

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

SPECIFICATION = {"slug": ("Hello World", "hello-world"), "shout": ("Hello World", "HELLO WORLD")}


def planner(assignment):
    task = assignment["task"]
    if task["input"].get("flaw") == "spawns":
        for batch in itertools.count():
            requal("submit", "-", stdin=[idea(task, 10 * batch + n) for n in range(10)])

    # It asks for the same children in every attempt, and gets the same tasks.
    requal("submit", "-", stdin=[child for name in task["input"]["build"] for child in pair(task, name)])
    if not assignment["children"]:
        requal("yield", "--until-children")
        return
    accepted = [child["title"] for child in assignment["children"] if child["acceptance"] == "accepted"]
    print("Accepted:", "; ".join(accepted))


def pair(parent, name):
    """A developer's task, and the QA task that judges it."""
    dev, given = f"{parent['id']}.{name}", {**parent["input"], "name": name}
    yield {"id": dev, "title": f"Write {name}", "queue": "developer", "input": given, **given["terms"]}
    yield {
        "id": f"{dev}.qa",
        "title": f"Test {name}",
        "queue": "qa",
        "input": given,
        "prerequisites": [dev],
        "judges": dev,
        "on_stale": "rerun",
        "review": "waived",
    }


def idea(parent, number):
    return {"title": f"Idea {number} for {parent['id']}", "queue": "backlog"}


def developer(assignment):
    given = assignment["task"]["input"]
    comments = [review["comment"] for review in assignment["history"]["reviews"]]
    if given.get("flaw") == "burns":
        for dimes in itertools.count(1):
            write("REQUAL_USAGE_FILE", {"cost_usd": dimes / 10})
            time.sleep(0.2)

    if given["name"] == "shout":
        if assignment["attempt"]["number"] == 1:  # long enough for its worker to be killed
            write("REQUAL_PROGRESS_FILE", "thinking")
            time.sleep(600)
        program = "tr a-z A-Z"
    elif any("hello-world" in comment for comment in comments) and given.get("flaw") != "never learns":
        program = "tr 'A-Z ' 'a-z-'"
    else:
        program = "tr A-Z a-z"  # which forgets the spaces
    write("REQUAL_OUTPUT_FILE", {"program": program})


def qa(assignment):
    task, [built] = assignment["task"], assignment["upstream"]
    text, wanted = SPECIFICATION[task["input"]["name"]]
    got = subprocess.check_output(["sh", "-c", built["output"]["program"]], input=text, text=True)
    if got == wanted:
        requal("review", task["judges"], "--accept")
    else:
        requal("review", task["judges"], "--reject", "--comment", f"It gives {got!r}, and not {wanted!r}.")


def requal(*words, stdin=None):
    """A refusal, which the command has printed, ends the agent."""
    command = [sys.executable, "-m", "requal", *words]
    done = subprocess.run(command, input=json.dumps(stdin), text=True, stdout=subprocess.DEVNULL)
    if done.returncode:
        sys.exit(done.returncode)


def write(variable, value):
    Path(os.environ[variable]).write_text(json.dumps(value) + "\n")


if __name__ == "__main__":
    {"planner": planner, "developer": developer, "qa": qa}[sys.argv[1]](json.load(sys.stdin))
