"""`requal serve --processes`: replicas that share a port and a database, and start and end as one."""

import psutil
import pytest

from tests.server.support import PATIENCE_SECONDS, Server, eventually, postgres_processes, requal


@pytest.fixture
def server(data_dir):
    with Server(data_dir, options=["--processes", "2"]) as server:
        yield server.ready()


def other_process(server):
    (other,) = (p for p in psutil.Process(server.process.pid).children() if "spawn_main" in str(p.cmdline()))
    return other


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_either_process_serves_and_a_stop_leaves_nothing_running(server):
    first, other = psutil.Process(server.process.pid), other_process(server)
    assert server.call("POST", "/v1/tasks", json={"id": "a", "title": "A"}).status_code == 201
    for paused in (first, other):
        paused.suspend()
        try:
            # Until the signal has taken effect, it could still accept the connection, and then never answer.
            eventually(lambda paused=paused: paused.status() == psutil.STATUS_STOPPED)
            assert server.call("GET", "/v1/tasks/a").json()["title"] == "A"
        finally:
            paused.resume()
    assert server.stop() == 0
    assert not other.is_running()
    assert not postgres_processes(server.directory / "postgres")


def test_the_loss_of_one_process_stops_all_and_says_so(server):
    other_process(server).kill()
    assert server.process.wait(PATIENCE_SECONDS) == 1
    assert "One of the processes ended" in server.log.read_text()


def test_no_process_outlives_a_first_one_that_is_killed(server):
    other = other_process(server)
    server.kill()
    eventually(lambda: has_ended(other))


def test_more_connections_than_the_embedded_database_takes_are_refused(tmp_path):
    result = requal("serve", "--port", 0, "--processes", 30, "--data-dir", tmp_path / "data")
    assert (result.exit_code, "REQUAL_POOL_SIZE" in result.output) == (1, True)
    assert not (tmp_path / "data").exists()
