"""A command behaves under `requal run` as it does on a crontab line of its own."""

import shlex

import pytest

from tests.harness.server import eventually
from tests.worker.support import REQUAL, report_of

RUN = shlex.join([*REQUAL, "run", "--schedule", "backup", "--cron", "0 3 1 1 *", "--"])
CRONS_LOCALE = "unset LANG LANGUAGE LC_ALL LC_CTYPE"


@pytest.fixture
def shell(launch):
    async def shell(line, wrapper=RUN):
        program = await launch("sh", "-c", f"{CRONS_LOCALE}; {line.replace('RUN', wrapper)}")
        return await program.exit_code(), program.stdout.decode(), program.stderr

    return shell


async def the_report(actor):
    (task,) = await actor.list("/v1/tasks")
    return await report_of(actor, task.id)


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("""RUN sh -c 'echo "[$LC_CTYPE]"'""", "succeeded"),
        ("RUN sh -c 'echo third >&3' 3>&1", "succeeded"),
        ("""echo 'echo "no hashbang: $1"' >job; chmod +x job; RUN ./job 'a b'""", "succeeded"),
        ("RUN sh -c 'for n in $(seq 300); do echo $n; echo e$n >&2; done' 2>&1 | cat", "succeeded"),
        ("{ RUN yes; echo $? >code; } | head -1; cat code", "failed"),
        (
            "ulimit -f 8; RUN sh -c 'seq 9999 && echo rm >&2' >dump 2>said; echo $?; grep -cx rm said",
            "failed",
        ),
    ],
    ids=["locale", "other files", "no hashbang", "order of lines", "reader leaves", "file too large"],
)
async def test_it_gives_what_the_bare_command_gives(shell, pm, line, outcome):
    assert (await shell(line))[:2] == (await shell(line, wrapper=""))[:2]
    assert (await the_report(pm)).outcome == outcome


@pytest.mark.parametrize(
    ("line", "cause"),
    [("RUN seq 1000 >/dev/full", "No space left"), ("ulimit -f 8; RUN seq 9999 >>log", "File too large")],
)
async def test_output_that_cannot_be_written_is_a_failure_with_its_cause(shell, pm, line, cause):
    exit_code, _, said = await shell(line)
    report = await the_report(pm)

    assert (exit_code, cause in said) == (1, True)
    assert (report.outcome, cause in report.error.message) == ("failed", True)


async def test_a_worker_fails_a_task_whose_output_cannot_be_written(shell, pm):
    await pm.create("dev")
    await shell("RUN seq 1000 >/dev/full <&-", shlex.join([*REQUAL, "worker", "--max-tasks", "1"]))

    assert "No space left" in (await report_of(pm, "dev")).error.message


async def test_the_summary_holds_only_what_this_run_wrote_to_its_file(shell, pm):
    await shell("{ echo earlier; RUN echo mine; } >out")
    assert (await the_report(pm)).summary == "mine"


async def test_a_background_process_can_still_print_once_the_run_is_over(shell, tmp_path):
    daemon = "timeout 60 sh -c 'until [ -e go ]; do sleep 0.02; done'; echo out; echo err >&2; touch lived"
    assert (await shell(f'RUN sh -c "({daemon}) &" >>log 2>/dev/full'))[0] == 0
    (tmp_path / "go").touch()

    await eventually(lambda: (tmp_path / "lived").exists() and (tmp_path / "log").read_text() == "out\n")


async def test_closed_standard_files_do_no_harm(shell, pm):
    assert (await shell("RUN echo hi <&- >&- 2>&-"))[0] == 0
    assert (await the_report(pm)).summary == "hi"


async def test_with_no_room_for_temporary_files_it_runs_with_no_supervision(shell):
    _, printed, _ = await shell("(ulimit -f 0; RUN echo hi 2>&1) | cat")
    assert printed.endswith("Is the disk full? Running the command with no supervision.\nhi\n")
