"""Runs in a framework's environment: imports once, which takes seconds, and forks a process for each run."""

import gc
import importlib
import json
import os
import signal
import sys
import traceback
from pathlib import Path


def serve(main):
    """Each line of input is a run. Each line of output is how its process ended."""
    importlib.import_module("openai.resources")  # which each run would otherwise load at its first request
    gc.freeze()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            _run(main, json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)


def _run(main, order):
    os.chdir(order["folder"])
    os.environ.update(order["variables"])
    try:
        ending = {"returned": main(**order["options"])}
    except Exception as error:
        traceback.print_exc()
        ending = {"raised": type(error).__name__, "message": str(error)}
    Path(order["folder"], "ending.json").write_text(json.dumps(ending))
    os._exit(0)


def cause_effect(folder, what):
    """The effect is a line in a file. While the file `kill` exists, the process dies just after it."""
    with Path(folder, "effects").open("a") as effects:
        print(what, file=effects)
    if (trap := Path(folder, "kill")).exists():
        trap.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
