"""A checkout for each task, with real git."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

import pytest

from requal import Client
from requal.contract import limits
from requal.worker import run_command
from requal.worker.branches import DIFF_BYTES
from requal.worker.worktrees import Worktrees
from tests.harness.server import eventually
from tests.worker.support import REQUAL, in_state, living, processes_in, report_of

COMMIT = "git add -A && git -c user.name=Agent -c user.email=agent@example.com commit -q"


def git(folder, *arguments):
    person = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com")
    return subprocess.check_output(["git", "-C", folder, *person, *arguments], text=True).strip()


class Project:
    """A repository, and a worker that runs the script that the test has last given for each task."""

    def __init__(self, folder, server, pm, worker, start):
        self.folder, self.admin, self._server, self._pm = folder, server.admin, server, pm
        self._worker, self._start = worker, start
        self.scripts = {}

    def start_worker(self, **options):
        def work(job, folder):
            return run_command(job, ["sh", "-ec", self.scripts[job.task.id]], cwd=folder, echo=False).result()

        worktrees = Worktrees(self.folder)
        return self._start(lambda job: worktrees.run(job, work), **options)

    async def create(self, task, script, after=(), **fields):
        self.scripts[task] = script
        prerequisites = [{"task": each, "condition": "succeeded"} for each in after]
        await self._pm.create(task, prerequisites=prerequisites, **fields)

    async def run(self, task, script, after=(), **fields):
        await self.create(task, script, after, **fields)
        return await self._report(task)

    async def rework(self, task, script):
        self.scripts[task] = script
        found = await self.admin.get(f"/v1/tasks/{task}")
        await self.admin.post(
            f"/v1/tasks/{task}/reviews", report_id=found.report_id, decision="reject", comment="Again."
        )
        return await self._report(task)

    async def recover(self, task, script):
        self.scripts[task] = script
        await self.admin.recover(task)
        return await self._report(task)

    async def clean_up(self):
        with Client(self._server.url, self._worker.token) as client:
            await asyncio.to_thread(Worktrees(self.folder).clean_up, client)

    def files(self, report):
        return git(self.folder, "ls-tree", "-r", "--name-only", report.output.commit).split()

    def worktree(self, report):
        return Path(f"{self.folder}.worktrees", report.output.branch.removeprefix("requal/"))

    def branches(self):
        return git(self.folder, "branch", "--format=%(refname:short)", "--list", "requal/*").split()

    async def _report(self, task):
        await self.start_worker(max_tasks=1)
        return await report_of(self.admin, task)


@pytest.fixture
def project(tmp_path, monkeypatch, server, pm, worker, start):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    folder = tmp_path / "my shop"
    git(tmp_path, "init", "--quiet", "--initial-branch=main", folder)
    (folder / ".gitignore").write_text("cache\n")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message=Start")
    return Project(folder, server, pm, worker, start)


async def test_the_output_has_the_commit_and_the_diff_and_the_repository_is_untouched(project):
    start = git(project.folder, "rev-parse", "HEAD")
    git(project.folder, "config", "color.ui", "always")
    script = f'echo one > a; {COMMIT} -m Mine; echo two > b; touch cache; echo 7 > "$REQUAL_OUTPUT_FILE"'
    report = await project.run("dev", script)

    output = report.output
    assert (output.base, output.output, output.diff_cut) == (start, 7, False)
    assert output.commit == git(project.folder, "rev-parse", output.branch)
    assert "\n+one\n" in output.diff and "\n+two\n" in output.diff
    assert project.files(report) == [".gitignore", "a", "b"]
    assert git(project.folder, "status", "--porcelain") == ""
    assert git(project.folder, "rev-parse", "HEAD") == start


async def test_a_task_that_changes_nothing_passes_its_base_on(project):
    dev = await project.run("dev", "touch a")
    qa = await project.run("qa", "test -e a", ["dev"])
    assert (qa.outcome, qa.output.commit, qa.output.diff) == ("succeeded", dev.output.commit, "")


async def test_any_id_makes_a_branch_and_no_two_tasks_share_one(project):
    ids = ["a..b", "a:b", "A:b", "x.lock", "end.", "HEAD", "me@work", "n" * limits.NAME_CHARS]
    for number, task in enumerate(ids):
        await project.create(task, f"touch {number}")
    for _ in range(2):
        project.start_worker(concurrency=4)

    reports = [await report_of(project.admin, task) for task in ids]
    assert [project.files(report) for report in reports] == [[".gitignore", str(n)] for n in range(len(ids))]
    assert len({branch.lower() for branch in project.branches()}) == len(ids)


async def test_an_id_that_is_used_again_is_another_task(project, server):
    first = await project.run("dev", "touch old")
    await server.sql("UPDATE tasks SET created_at = created_at + interval '1 day'")
    second = await project.rework("dev", "touch new")
    await project.clean_up()
    assert (project.files(first), project.files(second)) == ([".gitignore", "old"], [".gitignore", "new"])
    assert (project.worktree(first).exists(), project.worktree(second).exists()) == (False, True)
    assert len(project.branches()) == 2


async def test_a_retry_and_a_rework_go_on_in_the_same_worktree(project):
    failed = await project.run("dev", "touch half cache; exit 3")
    assert (failed.exit_code, failed.output.diff) == (3, "")
    await project.recover("dev", "test -e cache; mv half whole")
    report = await project.rework("dev", "touch more")
    assert (project.files(report), report.output.base) == (
        [".gitignore", "more", "whole"],
        failed.output.base,
    )


async def test_a_dependant_gets_the_bound_commits_of_all_its_upstreams_and_no_later_one(project):
    left = await project.run("left", "touch left")
    await project.run("right", "touch right")
    subprocess.run(f"touch later; {COMMIT} -m Later", shell=True, cwd=project.worktree(left), check=True)
    report = await project.run("join", "touch own", ["left", "right"])
    assert project.files(report) == [".gitignore", "left", "own", "right"]
    assert report.output.diff.count("diff --git") == 1


async def test_upstreams_that_conflict_fail_their_dependant_until_one_gives_way(project):
    await project.run("left", "echo left > shared")
    await project.run("right", "echo right > shared")
    report = await project.run("join", "exit 9", ["left", "right"])
    assert report.error.message == (
        "Git cannot merge the work of right with that of left: there is a conflict in shared."
    )
    await project.rework("right", "mv shared apart")
    assert project.files(await project.recover("join", "true")) == [".gitignore", "apart", "shared"]


@pytest.mark.parametrize("own", [[], ["test"]], ids=["with no work of its own", "with its own work"])
@pytest.mark.parametrize("how", ["", f"{COMMIT} --amend -m New"], ids=["added to", "rewritten"])
async def test_a_rerun_has_the_new_upstream_commit_and_nothing_that_it_dropped(project, own, how):
    await project.run("dev", "touch kept; echo password > mistake")
    await project.run("qa", "touch cache " + " ".join(own), ["dev"])
    dev = await project.rework("dev", f"rm mistake; echo mended > fix; {how}")
    qa = await project.recover("qa", "test -e cache")
    assert (project.files(qa), qa.output.base) == ([".gitignore", "fix", "kept", *own], dev.output.commit)
    assert (qa.output.commit == dev.output.commit) == (not own)


async def test_a_rerun_that_conflicts_keeps_the_work_and_says_how_to_settle_it(project):
    await project.run("dev", "echo one > shared")
    qa = await project.run("qa", "echo mine > shared", ["dev"])
    await project.rework("dev", f"echo two > shared; {COMMIT} --amend -m New")
    message, folder = (await project.recover("qa", "exit 9")).error.message, project.worktree(qa)
    assert "a conflict in shared" in message and (folder / "shared").read_text() == "mine\n"

    git(folder, *message.split("`")[1].split()[1:], "-X", "ours", "--no-edit")
    assert (await project.recover("qa", "grep mine shared")).outcome == "succeeded"


async def test_a_bound_commit_that_the_repository_lacks_is_a_failure(project, pm, worker):
    await pm.create("dev")
    output = {"commit": "a" * 40, "branch": "elsewhere"}
    await worker.act(await worker.claim("dev"), "report", outcome="succeeded", output=output)
    assert "of the task dev is not in" in (await project.run("qa", "true", ["dev"])).error.message


@pytest.mark.parametrize("own_bytes", [0, limits.VALUE_BYTES - 50_000])
async def test_a_long_diff_is_cut_and_the_commit_is_whole(project, own_bytes):
    own = f'printf \'"%0{own_bytes + 1}d"\' 0 > "$REQUAL_OUTPUT_FILE"'
    report = await project.run("dev", f"seq 5000 > a; printf '\\0\\377\\n' >> a; seq 300000 > long; {own}")
    assert (report.outcome, report.output.diff_cut) == ("succeeded", True)
    assert 10_000 < len(report.output.diff) <= DIFF_BYTES and len(report.output.output) == own_bytes + 1
    assert git(project.folder, "show", f"{report.output.commit}:long").endswith("\n300000")


@pytest.mark.parametrize("switch", ["--create mine", "--detach"])
async def test_work_off_the_branch_is_brought_back_to_it(project, switch):
    report = await project.run("dev", f"git switch -q {switch}; touch a; {COMMIT} -m Mine; touch b")
    assert project.files(report) == [".gitignore", "a", "b"]
    assert git(project.worktree(report), "branch", "--show-current") == report.output.branch


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (f"touch a; {COMMIT} -m Mine; git switch -q --detach HEAD~", "without the commits of requal/dev-"),
        (
            f"echo 1 > .gitignore; git stash -q; echo 2 > .gitignore; {COMMIT} -m Two; git stash pop || true",
            "conflict",
        ),
        ("rm .git", "not a git repository"),
    ],
)
async def test_a_checkout_that_is_left_broken_is_no_success(project, tmp_path, script, why):
    git(tmp_path, "init", "--quiet")  # which must not be taken for the checkout's repository
    report = await project.run("dev", script)
    assert report.outcome == "failed" and why in report.error.message


async def test_finished_worktrees_go_and_unmerged_work_stays(project):
    merged = await project.run("merged", "touch a", review="waived")
    unmerged = await project.run("unmerged", "touch b", review="waived")
    edited = await project.run("edited", "true", review="waived")
    open_ = await project.run("open", "true")
    reports = (merged, unmerged, edited, open_)
    (project.worktree(edited) / "notes").touch()
    git(project.folder, "config", "status.showUntrackedFiles", "no")
    git(project.folder, "merge", "--quiet", merged.output.branch)

    git(project.folder, "switch", "--quiet", "--detach", unmerged.output.branch)
    await project.clean_up()
    git(project.folder, "switch", "--quiet", "main")
    await project.clean_up()
    assert [project.worktree(each).exists() for each in reports] == [False, False, True, True]
    assert [each.output.branch in project.branches() for each in reports] == [False, True, True, True]
    assert not list(project.worktree(merged).parent.glob("*merged*"))

    git(project.folder, "branch", "-D", unmerged.output.branch)
    await project.clean_up()
    assert len(git(project.folder, "for-each-ref", "refs/requal").splitlines()) == 2


@pytest.mark.parametrize("lost", ["removed", "half made"])
async def test_a_worktree_that_is_lost_comes_back_from_its_branch(project, lost):
    folder = project.worktree(await project.run("dev", "touch a"))
    if lost == "removed":
        folder.rename(folder.with_name("moved"))
    else:
        (folder / "a").unlink()
        folder.with_suffix(".json").rename(folder.with_suffix(".partial"))
    assert project.files(await project.rework("dev", "touch b")) == [".gitignore", "a", "b"]


async def test_an_attempt_waits_for_a_cut_off_worker_and_outlives_its_death(
    project, launch, server, tmp_path
):
    await project.create("dev", "test -e half; touch whole")
    script = f'touch half "$(git rev-parse --git-path index.lock)"; echo $$ > {tmp_path}/pids; exec sleep 100'
    program = await launch(*REQUAL, "worker", "--worktree", "my shop", "sh", "-c", script)
    command = await processes_in(tmp_path / "pids", 1)
    program.process.send_signal(signal.SIGSTOP)
    await server.lapse()
    await project.admin.recover("dev")
    project.start_worker()

    await eventually(lambda: server.count("attempts WHERE progress::text LIKE '%Waiting for an earlier%'"))
    await program.exit_code(signal.SIGKILL)
    assert project.files(await report_of(project.admin, "dev")) == [".gitignore", "half", "whole"]
    await eventually(lambda: not living(command))


async def test_a_stop_ends_a_git_that_hangs(project, tmp_path):
    hook = project.folder / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\necho $$ > {tmp_path}/pids; exec sleep 100\n")
    hook.chmod(0o755)
    await project.create("dev", "true", lease_seconds=1)
    project.start_worker()
    hung = await processes_in(tmp_path / "pids", 1)
    await project.admin.post("/v1/tasks/dev/stop")
    await in_state(project.admin, "dev", "stopped")
    await eventually(lambda: not living(hung))


async def test_a_script_of_the_repository_runs_as_the_tasks_own_copy(project, launch):
    script = project.folder / "build.sh"
    script.write_text('#!/bin/sh\ncd "$(dirname "$0")" && touch built\n')
    script.chmod(0o755)
    subprocess.run(f"{COMMIT} -m Script", shell=True, cwd=project.folder, check=True)
    await project.create("dev", "", review="waived")
    program = await launch(*REQUAL, "worker", "--worktree", "my shop", "--max-tasks", "1", "./build.sh")
    assert await program.exit_code() == 0
    report = await report_of(project.admin, "dev")
    assert "built" in project.files(report) and not project.worktree(report).exists()


async def test_a_folder_that_is_no_repository_is_refused_before_any_claim(project, launch):
    (project.folder / "src").mkdir()
    program = await launch(*REQUAL, "worker", "--worktree", "my shop/src", "true")
    assert await program.exit_code() == 2 and "not a git repository" in program.stderr


async def test_the_example_in_the_docs_runs(launch, server):
    example = (Path(__file__).parents[2] / "docs/worktrees.md").read_text().split("```")[1].removeprefix("sh")
    person = {f"GIT_{role}_{part}": "ana" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    script = f'requal() {{ "{REQUAL[0]}" -m requal "$@"; }}{example}'
    program = await launch("sh", "-ec", script, REQUAL_TOKEN=server.admin.token, **person)
    assert await program.exit_code() == 0, program.stderr
    assert (await report_of(server.admin, "check")).summary == "hello"
    assert program.stdout.count(b"requal/") == 2
