"""Follows a page of the manual in one real shell, as its reader would.

An `sh` block is run, and must succeed. A `text` block is all that the block before it prints, where `…`
stands for any text and the width of white space does not count. A block whose first line is `# NAME.EXT` is
saved as that file. Any other block is an error, so that none is skipped.
"""

import re
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

PATIENCE_SECONDS = 300
LATE_OUTPUT_SECONDS = 30


@dataclass
class Step:
    commands: str
    shown: str | None = None


def steps_of(page):
    steps = []
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    assert 2 * len(blocks) == page.count("```"), "A block is indented or unclosed."
    for language, block in blocks:
        if language == "sh":
            steps.append(Step(block))
        elif language == "text" and steps and steps[-1].shown is None:
            steps[-1].shown = block
        else:
            name = re.match(r"# (\w+\.\w+)\n", block)
            assert name, f"Nothing would check this block:\n{block}"
            steps.append(Step(f"cat > {name[1]} <<'END OF FILE'\n{block}END OF FILE\n"))
    return steps


def matches(shown, printed):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("…"))
    return re.fullmatch(pattern, " ".join(printed.split())) is not None


class Shell:
    def __init__(self, folder, process):
        self._folder, self._process = folder, process

    def follow(self, step):
        """A job in the background may print after its command has returned, so that is waited for too."""
        output, done = self._folder / ".output", self._folder / ".done"
        start, deadline = output.stat().st_size, time.monotonic() + PATIENCE_SECONDS
        done.unlink(missing_ok=True)
        self._process.stdin.write(f"{{\n{step.commands}}} </dev/null\n: >'{done}'\n")
        self._process.stdin.flush()
        while True:
            is_done, has_failed = done.exists(), self._process.poll() is not None
            printed = output.read_bytes()[start:].decode()
            if is_done and (step.shown is None or matches(step.shown, printed)):
                return
            if is_done and "&\n" not in step.commands:
                deadline = min(deadline, time.monotonic() + LATE_OUTPUT_SECONDS)
            if has_failed or time.monotonic() > deadline:
                raise AssertionError(f"{step.commands}\nprinted:\n{printed}\nThe page shows:\n{step.shown}")
            time.sleep(0.05)


@contextmanager
def shell(folder, variables):
    with (
        (folder / ".output").open("a") as output,
        subprocess.Popen(
            ["bash", "-euo", "pipefail"],
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            text=True,
        ) as process,
    ):
        # However the shell ends, it ends its jobs first.
        process.stdin.write("trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n")
        try:
            yield Shell(folder, process)
        except BaseException:
            with suppress(psutil.NoSuchProcess):  # a command that hangs would keep the shell
                for child in psutil.Process(process.pid).children():
                    child.terminate()
            raise
