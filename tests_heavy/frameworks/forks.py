"""Runs in a framework's environment: imports once, which takes seconds, and forks a process for each run."""

import gc
import importlib
import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

# Each run would otherwise load these at its first request.
_LOADED_LATE = (
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore",
    "httpcore2",
    "openai.resources.chat.chat",
)


def serve(agent):
    """Each line of input is a run of that module's `main`. Each line of output is how its process ended."""
    gc.disable()  # no process here lives long enough to need it
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    main = importlib.import_module(agent).main
    for module in _LOADED_LATE:
        with suppress(ModuleNotFoundError):  # not every framework has each
            importlib.import_module(module)
    print("ready", file=answers)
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


def run_example(page, **names):
    """The page's first example, with these names given. Its worker leaves after one task."""
    example = (Path(__file__).parents[2] / "docs" / page).read_text().split("```python")[1].split("```")[0]
    exec(example.replace("Worker(handle)", "Worker(handle, max_tasks=1)"), names)


def cause_effect(folder, what):
    """The effect is a line in a file. While the file `kill` exists, the process dies just after it."""
    with Path(folder, "effects").open("a") as effects:
        print(what, file=effects)
    if (trap := Path(folder, "kill")).exists():
        trap.unlink()
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    serve(sys.argv[1])
