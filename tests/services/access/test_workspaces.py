"""When a workspace comes to be."""

CONFIG = {"policies": [{"decision": "forbid"}]}
CREATED = "Requal-Workspace-Created"


async def names(admin):
    return [workspace.name for workspace in await admin.list("/v1/workspaces")]


async def test_a_request_that_changes_nothing_makes_no_workspace(admin):
    for method, path, body, status in (
        ("PUT", "/v1/config?dry_run=true", CONFIG, 200),
        ("POST", "/v1/recoveries", {"tasks": ["a"], "dry_run": True}, 200),
        ("POST", "/v1/policies/test", {"target": "t", "action": "a"}, 200),
        ("POST", "/v1/policies/preview", {}, 200),
        ("POST", "/v1/tasks", {}, 422),
        ("DELETE", "/v1/targets/t", None, 404),
    ):
        response = await admin.within("prdo").send(method, path, json=body, headers={"Idempotency-Key": path})
        assert (response.status_code, response.headers.get(CREATED)) == (status, None), path
    assert await names(admin) == ["default"]


async def test_the_first_change_makes_it_and_its_answer_says_so(admin):
    for name, method, path, body in (
        ("e", "PUT", "/v1/config", CONFIG),
        ("f", "POST", "/v1/tasks", {"title": "a"}),
        ("g", "POST", "/v1/claims", {"queues": ["q"], "wait_seconds": 0}),
    ):
        for told in (name, None):
            response = await admin.within(name).send(method, path, json=body)
            assert (response.is_success, response.headers.get(CREATED)) == (True, told), path
    assert await names(admin) == ["default", "e", "f", "g"]
