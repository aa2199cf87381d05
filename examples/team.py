"""Three agents as plain programs, for docs/how-to/team.md.

    requal worker --queue ROLE -- python examples/team.py ROLE

Each reads its assignment on standard input, and speaks to Requal by the command line, which finds the
attempt's token in the environment. The developer makes two mistakes, so that there is something to mend.
"""

import json
import os
import subprocess
import sys
from pathlib import Path


def planner(assignment):
    dev = assignment["task"]["id"] + ".dev"
    children = [
        {"id": dev, "title": "Write it", "queue": "developer"},
        {
            "id": assignment["task"]["id"] + ".qa",
            "title": "Test it",
            "queue": "qa",
            "prerequisites": [dev],
            "judges": dev,
            "on_stale": "rerun",  # after a rejection, it tests the reworked program
            "review": "waived",
        },
    ]
    requal("submit", "-", stdin=json.dumps(children))  # a later attempt gets the same tasks
    if not assignment["children"]:
        requal("yield", "--until-children")
    for child in assignment["children"]:
        print(f"{child['title']}: {child['state']}")


def developer(assignment):
    Path(os.environ["REQUAL_USAGE_FILE"]).write_text('{"cost_usd": 0.25}\n')
    if assignment["attempt"]["number"] == 1:
        sys.exit("Out of memory.")
    was_rejected = bool(assignment["history"]["reviews"])  # a real agent would read their comments
    program = "tr 'A-Z ' 'a-z-'" if was_rejected else "tr A-Z a-z"
    Path(os.environ["REQUAL_OUTPUT_FILE"]).write_text(json.dumps({"program": program}))


def qa(assignment):
    dev, [built] = assignment["task"]["judges"], assignment["upstream"]
    got = subprocess.check_output(["sh", "-c", built["output"]["program"]], input="Hello World", text=True)
    if got == "hello-world":
        requal("review", dev, "--accept")
    else:
        requal("review", dev, "--reject", "--comment", f"It gives {got!r}, and not 'hello-world'.")


def requal(*words, stdin=""):
    subprocess.run(["requal", *words], input=stdin, text=True, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    {"planner": planner, "developer": developer, "qa": qa}[sys.argv[1]](json.load(sys.stdin))
