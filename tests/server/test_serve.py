import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from requal.server.embedded import EmbeddedPostgres
from tests.server.support import IS_ROOT, REQUAL, Server, eventually, mode, postgres_processes, requal, sql


def without_privileges():
    """Root's interpreter may be in its private home, so root becomes a plain user who owns root's files."""
    if not IS_ROOT:
        return REQUAL
    plain_user = ("unshare", "--map-user=nobody", "--map-group=65534")
    if subprocess.run([*plain_user, "true"], capture_output=True).returncode != 0:
        pytest.skip("This kernel does not allow user namespaces.")
    return (*plain_user, *REQUAL)


def patched(source):
    """The command line of a Requal in which `source` has run first."""
    prelude = "import os, threading, time\nfrom requal.server.replica import Replica\n"
    return (sys.executable, "-c", f"{prelude}{source}\nfrom requal.cli.main import main\nmain()")


def frozen(directory):
    stopped = []
    for process in postgres_processes(directory):
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            stopped.append(process)
    return stopped


def test_a_normal_user_goes_from_an_empty_directory_to_a_service_and_back_to_nothing_running(tmp_path):
    directory = tmp_path / "data"
    with Server(directory, command=without_privileges()) as server:
        server.ready()
        assert (directory / "url").read_text() == f"{server.url}\n"
        assert mode(directory) == 0o700
        for file, name in [("admin-token", "admin"), ("worker-token", "local-worker")]:
            assert mode(directory / file) == 0o600
            assert str(directory / file) in server.greeting
            assert server.call("GET", "/v1/me", server.token(file)).json()["name"] == name

        second = requal("serve", "--port", "0", "--data-dir", directory)
        assert second.exit_code == 1
        assert second.stderr.splitlines() == [
            f"Error: Another Requal process is using {directory}. Stop it, or choose another --data-dir."
        ]
        assert server.call("GET", "/health/ready").status_code == 200

        assert server.stop(signal.SIGINT) == 0
        assert not postgres_processes(directory / "postgres")
        assert not (directory / "url").exists()
    log = server.log.read_text()
    assert server.token() not in log + server.greeting
    assert {json.loads(line)["level"] for line in log.splitlines()} <= {"info"}


CRASH_ONCE_THE_ADMIN_EXISTS = """
create = Replica.ensure_principal
async def create_and_crash(*arguments):
    await create(*arguments)
    os.kill(os.getpid(), 9)
Replica.ensure_principal = create_and_crash
"""

# With shorter waits than the real ones, which would only make the test slow.
HANG = """
from requal.server import embedded, serve
serve._DRAIN_SECONDS = embedded._STOP_SECONDS = 0.3
threading.Thread(target=time.sleep, args=[600]).start()
Replica.drain = lambda _: time.sleep(600)
"""


def test_it_comes_back_from_kill_9_with_its_token_and_its_tasks_whether_or_not_postgres_died_too(data_dir):
    postgres = data_dir / "postgres"
    with ExitStack() as servers:
        first = servers.enter_context(Server(data_dir, command=patched(CRASH_ONCE_THE_ADMIN_EXISTS)))
        assert first.process.wait() == -signal.SIGKILL
        assert postgres_processes(postgres)

        second = servers.enter_context(Server(data_dir)).ready()
        assert second.call("POST", "/v1/tasks", json={"id": "kept", "title": "Kept"}).is_success
        second.kill()
        for process in frozen(postgres):  # Frozen first, so that none ends tidily on seeing another die.
            process.kill()

        third = servers.enter_context(Server(data_dir)).ready()
        assert third.call("GET", "/v1/tasks/kept").json()["title"] == "Kept"
        assert third.stop() == 0
        assert not postgres_processes(postgres)


def test_shutdown_ends_everything_despite_a_blocked_loop_a_hung_thread_and_a_frozen_postgres(data_dir):
    with Server(data_dir, command=patched(HANG)) as server:
        server.ready()
        assert frozen(data_dir / "postgres")
        assert server.stop() == 1  # Past its deadline, an alarm would have ended it with another status.
        assert not postgres_processes(data_dir / "postgres")
    assert "did not end in time" in server.log.read_text()


def test_a_signal_during_the_start_leaves_no_postgres(data_dir):
    with Server(data_dir) as server:
        eventually(lambda: postgres_processes(data_dir / "postgres"))
        assert server.stop(signal.SIGHUP) == 0
        assert not postgres_processes(data_dir / "postgres")
    with EmbeddedPostgres(data_dir / "postgres") as postgres:
        assert sql(postgres.url, "SELECT 1") == 1


def test_replicas_of_an_external_database_start_together_and_answer_parked_polls_as_they_stop(
    tmp_path, new_database
):
    token = "a-token-of-my-own-choosing"
    variables = {"REQUAL_DATABASE_URL": f"'{new_database()}&pgbouncer=true'", "REQUAL_ADMIN_TOKEN": token}
    directory = tmp_path / "shared"
    with (
        Server(directory, **variables) as one,
        Server(directory, **variables) as two,
        ThreadPoolExecutor() as pool,
    ):
        assert one.ready().call("POST", "/v1/tasks", token, json={"id": "t", "title": "T"}).is_success
        assert two.ready().call("GET", "/v1/tasks/t", token).is_success
        assert not [*directory.glob("*-token"), *directory.glob("postgres")]

        poll = pool.submit(
            two.call, "POST", "/v1/claims", token, json={"queues": ["idle"], "wait_seconds": 30}
        )
        eventually(two.has_a_client)
        assert two.call(
            "GET", "/v1/me", token
        ).is_success  # By its answer, the earlier request has been read.
        assert two.stop() == 0
        assert poll.result().json()["assignments"] == []
