"""What the coding agents' hook adds to a tool call that it does not gate: `python -m benchmarks.hook`."""

import json
import os
import resource
import shlex
import statistics
import subprocess
import time

from requal.adapters.coding import codex_settings, hook

ROUNDS = 51
COMMAND = {"command": "git status && ls -l | wc -l"}
IN_ATTEMPT = {"REQUAL_TOKEN": hook.ATTEMPT_PREFIX}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def once(command: list[str], call: dict[str, object], variables: dict[str, str]) -> tuple[float, float]:
    started, spent = time.perf_counter(), cpu_seconds()
    subprocess.run(command, input=json.dumps(call).encode(), env=variables, check=True)
    return time.perf_counter() - started, cpu_seconds() - spent


def main() -> None:
    codex = shlex.split(codex_settings.handler()["command"])
    from_codex = {"tool_name": "Bash", "tool_input": COMMAND, "cwd": "/"}
    from_opencode = {"tool": "bash", "args": COMMAND, "directory": "/"}
    cases = {
        "Codex": (codex, from_codex, IN_ATTEMPT),
        "Codex, outside an attempt": (codex, from_codex, {}),
        "OpenCode": ([*hook.command_line(), "opencode-before"], from_opencode, IN_ATTEMPT),
    }
    print(f"| Median of {ROUNDS} | Wall, ms | CPU, ms |\n|---|--:|--:|")
    for name, case in cases.items():
        wall, cpu = map(statistics.median, zip(*(once(*case) for _ in range(ROUNDS)), strict=True))
        print(f"| {name} | {wall * 1000:.0f} | {cpu * 1000:.0f} |")
    print(f"Load average {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
