"""A program as the work of an attempt."""

import json
import signal
import sys

import pytest

from requal.worker import run_command
from requal.worker.files import Files
from tests.harness.server import eventually
from tests.server.support import requal
from tests.worker.support import (
    FAMILY,
    REQUAL,
    in_state,
    lease_renewed,
    living,
    processes_in,
    progress_reads,
    report_of,
    stop_failure,
)


@pytest.fixture
def shell(tmp_path):
    """A handler that runs the task's input, or else the given script."""

    def shell(script=None, **options):
        def handler(job):
            argv = ["sh", "-c", script or job.input]
            return run_command(job, argv, cwd=tmp_path, echo=False, **options).result()

        return handler

    return shell


async def test_a_command_gets_its_assignment_and_its_attempts_token_and_no_other_secret(
    launch, server, worker, pm, tmp_path
):
    await pm.create("dev", queue="builds", input={"build": 412})
    script = "cat > assignment; env > environment; echo built; echo warned >&2"
    secrets = {"REQUAL_ADMIN_TOKEN": "hunter2", "REQUAL_DATABASE_URL": "hunter2", "COPY": worker.token}
    options = ("--queue", "builds", "--max-tasks", "1")
    program = await launch(*REQUAL, "worker", *options, "--", "sh", "-c", script, KEPT="yes", **secrets)

    assert await program.exit_code() == 0
    assert (program.stdout, "warned" in program.stderr) == (b"built\n", True)
    assignment, text = (
        json.loads((tmp_path / "assignment").read_text()),
        (tmp_path / "environment").read_text(),
    )
    variables = dict(line.partition("=")[::2] for line in text.splitlines())
    assert (assignment["task"]["input"], "token" in assignment) == ({"build": 412}, False)
    assert ("hunter2" in text, worker.token in text) == (False, False)
    assert variables["REQUAL_TOKEN"].startswith(f"rqa_{assignment['attempt']['id']}.")
    assert variables.items() >= {
        ("REQUAL_URL", server.url),
        ("REQUAL_WORKSPACE", "default"),
        ("REQUAL_ATTEMPT_ID", assignment["attempt"]["id"]),
        ("REQUAL_TASK_ID", "dev"),
        ("KEPT", "yes"),
    }


OUTCOMES = {
    "quiet": ("true", "succeeded", 0, None),
    "output": ("""echo '{"build": 412}' > "$REQUAL_OUTPUT_FILE" """, "succeeded", 0, None),
    "timeout": (
        "echo 'curl: timed out' >&2; exit 28",
        "failed",
        28,
        "sh exited with code 28: curl: timed out",
    ),
    "killed": ("kill -9 $$", "failed", 137, "was ended by signal 9"),
    "not-json": ('echo done > "$REQUAL_OUTPUT_FILE"', "failed", 0, "REQUAL_OUTPUT_FILE is not JSON"),
    "large": ('printf \'"%02000000d"\' 1 > "$REQUAL_OUTPUT_FILE"', "failed", 0, "the limit is 1048576"),
    "pipe": ('mkfifo "$REQUAL_OUTPUT_FILE" "$REQUAL_PROGRESS_FILE"', "succeeded", 0, None),
    "noisy": (
        r'head -c 9000000 /dev/zero; printf "\377%s end" "$REQUAL_TOKEN"; exit 1',
        "failed",
        1,
        "code 1",
    ),
}


async def test_the_exit_code_decides_the_outcome_and_the_report_always_lands(start, pm, shell):
    for name, (script, *_) in OUTCOMES.items():
        await pm.create(name, input=script)
    await start(shell(), concurrency=4, max_tasks=len(OUTCOMES))

    reports = {name: await report_of(pm, name) for name in OUTCOMES}
    for name, (_, outcome, exit_code, message) in OUTCOMES.items():
        assert (reports[name].outcome, reports[name].exit_code) == (outcome, exit_code), name
        assert message in reports[name].error.message if message else reports[name].error is None, name
    assert (reports["output"].output, reports["timeout"].error.kind) == ({"build": 412}, "exit")
    assert reports["noisy"].summary.endswith("\ufffd[token] end")


async def test_a_program_that_is_missing_fails_as_in_a_shell(start, pm):
    await pm.create("dev")
    await start(lambda job: run_command(job, ["no-such-program"]).result(), max_tasks=1)

    report = await report_of(pm, "dev")
    assert (report.exit_code, "Cannot run no-such-program" in report.error.message) == (127, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--", "no-such-program"], "There is no program"),
        (["--queue", "a b", "true"], "queues"),
        (["--drain", "999d", "true"], "longer than 30 days"),
        ([], "Missing argument"),
    ],
)
def test_a_mistake_on_the_command_line_is_refused_before_any_task_is_taken(arguments, cause, data_dir):
    result = requal("worker", *arguments, REQUAL_DATA_DIR=str(data_dir))
    assert (result.exit_code, cause in result.stderr) == (2, True)


async def test_a_line_in_the_progress_file_is_progress_and_output_is_not(start, server, pm, shell, tmp_path):
    script = """echo chatter; until [ -e go ]; do sleep 0.05; done
                printf 'step 1\\nstep 2\\n' >> "$REQUAL_PROGRESS_FILE"; sleep 100"""
    lines = []
    await pm.create("dev", lease_seconds=1)
    start(shell(script, on_stdout=lines.append))
    await eventually(lambda: lines)
    await server.advance(0.5)
    await lease_renewed(server)
    assert await server.count("attempts WHERE progress IS NOT NULL") == 0

    (tmp_path / "go").touch()
    await progress_reads(server, "step 2")


async def test_watchers_get_every_line_and_one_that_raises_ends_the_command(start, pm, shell, tmp_path):
    lines = []

    def watch(line):
        lines.append(line)
        if line == "no gate":
            raise RuntimeError("The gate is not loaded.")

    await pm.create("whole", priority=1, input=r"cat; printf 'é\r\n%0100000d\n\nlast' 7")
    await pm.create("refused", input="echo no gate; sleep 100; touch acted")
    await start(shell(on_stdout=watch, stdin="prompt\n"), max_tasks=2)

    assert lines == ["prompt", "é", "7".zfill(100_000), "", "last", "no gate"]
    assert "The gate is not loaded" in (await report_of(pm, "refused")).error.message


async def test_a_stop_is_confirmed_only_once_all_that_the_command_started_has_gone(
    start, pm, shell, tmp_path
):
    await pm.create("dev", lease_seconds=1)
    start(shell(FAMILY), stop_seconds=1)
    family = await processes_in(tmp_path / "pids", 3)
    await pm.post("/v1/tasks/dev/stop")

    assert (await in_state(pm, "dev", "stopped")).stop.confirmation == "worker"
    assert living(family) == []


async def test_a_process_that_cannot_be_killed_fails_the_stop(start, pm, shell, tmp_path, monkeypatch):
    await pm.create("dev", lease_seconds=1)
    start(shell("echo $$ > pids; exec sleep 100"), stop_seconds=0.1)
    (command,) = await processes_in(tmp_path / "pids", 1)
    monkeypatch.setattr("requal.worker.processes.ProcessTree.signal", lambda *_, **__: None)
    await pm.post("/v1/tasks/dev/stop")

    assert "still running" in await stop_failure(pm, "dev")
    command.kill()
    assert (await in_state(pm, "dev", "stopped")).stop.confirmation == "worker"


async def test_what_a_command_leaves_in_its_group_is_ended_before_the_report(start, pm, shell, tmp_path):
    await pm.create("dev")
    start(shell("sleep 100 & echo $! > pids; until [ -e go ]; do sleep 0.05; done"))
    leftover = await processes_in(tmp_path / "pids", 1)
    (tmp_path / "go").touch()

    assert ((await report_of(pm, "dev")).outcome, living(leftover)) == ("succeeded", [])


async def test_nothing_outlives_a_worker_that_is_killed(launch, pm, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    await pm.create("dev")
    program = await launch(*REQUAL, "worker", "--", "sh", "-c", FAMILY, TMPDIR=str(scratch))
    family = await processes_in(tmp_path / "pids", 3)

    assert await program.exit_code(signal.SIGKILL) == -signal.SIGKILL
    await eventually(lambda: not living(family) and not any(scratch.iterdir()))


async def test_a_command_may_end_its_own_attempt_with_its_token(start, pm):
    script = "from requal import Client; Client().attempts.current().report('succeeded', output='mine')"
    await pm.create("dev")
    await start(lambda job: run_command(job, [sys.executable, "-c", script]).result(), max_tasks=1)

    assert (await report_of(pm, "dev")).output == "mine"
    assert "task.report_refused" not in await pm.event_kinds("dev")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_files_read_the_same_as_powershell_writes_them(tmp_path, encoding):
    files = Files(tmp_path)
    for name, path in files.environment().items():
        text = "one\r\nétape 2\r\n\r\n" if "PROGRESS" in name else '{"café": 1}\r\n'
        (tmp_path / path).write_bytes(text.encode(encoding))

    assert (files.new_progress(), files.new_checkpoint(), files.read_output()) == (
        "étape 2",
        *[{"café": 1}] * 2,
    )
    assert (files.new_progress(), files.new_checkpoint()) == (None, None)
