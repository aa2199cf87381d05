import shutil

from requal.audit.verify import verify
from tests.server.support import Server, requal


def call(server, method, path, **body):
    response = server.call(method, f"/v1/{path}", json=body or None)
    assert response.is_success, response.text
    return response.json()


def test_a_tree_keeps_its_limits_through_a_restore_and_its_stop_through_kill_9(data_dir, tmp_path):
    copy, backup = shutil.copytree(data_dir, tmp_path / "copy"), tmp_path / "backup.zip"
    with Server(data_dir) as first:
        call(first.ready(), "PUT", "queues/default", rate={"max": 2, "per_seconds": 3_600})
        call(first, "POST", "tasks", id="top", title="t", delegation={}, budget={"cost_usd": 1})
        top = "attempts/" + call(first, "POST", "tasks/top/claim", node="a")["attempt"]["id"]
        call(first, "POST", f"{top}/tasks", tasks=[{"id": id_, "title": "t"} for id_ in ("busy", "idle")])
        call(first, "POST", f"{top}/yield", until={"children": True})
        busy = "attempts/" + call(first, "POST", "tasks/busy/claim", node="a")["attempt"]["id"]
        call(first, "POST", f"{busy}/heartbeat", usage={"cost_usd": 1})
        assert requal("backup", backup, "--data-dir", data_dir).exit_code == 0
        call(first, "POST", "tasks/top/stop", reason="Enough.")
        first.kill()

        with Server(data_dir) as second:
            assert call(second.ready(), "GET", "tasks/top")["state"] == "stopping"
            call(second, "POST", f"{busy}/stopped", failed=False)
            assert {task["state"] for task in call(second, "GET", "tasks")["items"]} == {"stopped"}

    assert requal("restore", backup, "--data-dir", copy).exit_code == 0
    with Server(copy) as restored:
        blockers = call(restored.ready(), "GET", "tasks/idle/status")["blockers"]
        assert {one["code"] for one in blockers} == {"dispatch_paused", "budget_spent", "queue_at_rate"}
        assert call(restored, "GET", "tasks/busy")["state"] == "interrupted"
        assert call(restored, "GET", "tasks/top")["open_children"] == 2
        assert verify(restored.call("GET", "/v1/export").text.split("\n")).faults == []
