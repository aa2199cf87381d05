"""For each limit that one request can break, a call that asks for `n` of it."""

import json

from tests.faults.support import create_many
from tests_heavy.limits.support import a_principal, an_attempt, names

# No watchdog runs, so nothing is ever sent here.
URL = "http://127.0.0.1:9/"
HTTP = {"kind": "http", "url": URL}


def text_of(size):
    """A string whose JSON takes so many bytes."""
    return "x" * (size - 2)


def task_with(field, value=lambda n: n):
    return lambda admin, n: admin.post("/v1/tasks", **{"title": "t", field: value(n)})


def grant_with(field):
    async def call(admin, n):
        task = await admin.post("/v1/tasks", title="t")
        await admin.post("/v1/grants", reason="r", tasks=[task.id], **{field: n})

    return call


def with_tasks(call):
    """Gives the call `n` ids, of which the first thousand exist."""

    async def prepared(admin, n):
        await create_many(admin, min(n, 1_000), f"of{n}-")
        await call(admin, names(n, f"of{n}-"))

    return prepared


async def padded_body(admin, n):
    start = b'{"title": "t"'

    async def pieces():  # with no declared length, so that the server has to count
        yield start
        for sent in range(len(start), n - 1, 2**20):
            yield b" " * min(2**20, n - 1 - sent)
        yield b"}"

    await admin.call("POST", "/v1/tasks", content=pieces())


async def many_values(admin, n):
    """Two tasks, since one input has no room for them. Their own members are seven of the values."""
    inputs = [[0] * size for size in ((n - 7) // 2, (n - 6) // 2)]
    body = json.dumps({"tasks": [{"title": "t", "input": each} for each in inputs]}, separators=(",", ":"))
    await admin.call("POST", "/v1/tasks/batch", content=body)


async def nested(admin, n):
    await admin.call("POST", "/v1/tasks", content=f'{{"title": "t", "input": {"[" * n}{"]" * n}}}')


async def arguments(admin, n):
    await admin.act(
        await an_attempt(admin), "operations", key="k", target="t", action="a", arguments=text_of(n)
    )


async def approval_ttl(admin, n):
    worker = await a_principal(admin, "worker")
    held = await worker.claim((await admin.post("/v1/tasks", title="t")).id)
    operation = await worker.act(held, "operations", key="k", target="t", action="a")
    await admin.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest, ttl_seconds=n)


def rule_with(fields):
    return lambda admin, n: admin.post("/v1/policies", target="unused", decision="approve", **fields(n))


async def groups(admin, n):
    name = (await a_principal(admin, "approver")).name
    await admin.put(f"/v1/principals/{name}/access", roles=["approver"], groups=names(n))


async def options(admin, n):
    await admin.act(await an_attempt(admin), "questions", text="Which?", options=names(n))


async def pushed_tasks(admin, n):
    await admin.put(f"/v1/push-workers/{(await a_principal(admin, 'worker')).name}", url=URL, max_tasks=n)


async def waiting_claim(admin, n):
    await admin.post("/v1/tasks", title="Ends the wait at once")
    await admin.pull(wait_seconds=n)


async def holds(admin, ids):
    upstream = (await admin.post("/v1/tasks", title="t")).id
    held = [{"task": id_, "until": [{"task": upstream}]} for id_ in ids]
    await admin.post("/v1/grants", reason="r", tasks=[upstream], holds=held)


async def many_prerequisites(admin, n):
    await create_many(admin, 500, f"up{n}-")
    upstreams = [{"task": id_} for id_ in names(500, f"up{n}-")]
    tasks = [{"title": "t", "prerequisites": upstreams[: n - start]} for start in range(0, n, 500)]
    await admin.post("/v1/tasks/batch", tasks=tasks)


async def token_ttl(admin, n):
    await admin.post(f"/v1/principals/{(await a_principal(admin, 'observer')).name}/tokens", ttl_seconds=n)


CALLS = {
    "BODY_BYTES": padded_body,
    "BODY_VALUES": many_values,
    "VALUE_BYTES": task_with("input", text_of),
    "ARGUMENTS_BYTES": arguments,
    "JSON_DEPTH": nested,
    "NAME_CHARS": task_with("id", lambda n: "x" * n),
    "LABEL_CHARS": task_with("title", lambda n: "😀" * n),
    "REASON_CHARS": lambda admin, n: admin.post("/v1/queues/q/pause", reason="x" * n),
    "URL_CHARS": lambda admin, n: admin.put("/v1/channels/c", url=URL.ljust(n, "x")),
    "SECRET_CHARS": lambda admin, n: admin.put("/v1/secrets/S", value="x" * n),
    "IDEMPOTENCY_KEY_CHARS": lambda admin, n: admin.call(
        "POST", "/v1/tasks", json={"title": "t"}, headers={"Idempotency-Key": "k" * n}
    ),
    "BATCH_ITEMS": lambda admin, n: admin.post("/v1/tasks/batch", tasks=[{"title": "t"}] * n),
    "PAGE_ITEMS": lambda admin, n: admin.get("/v1/tasks", limit=n),
    "CLAIM_TASKS": lambda admin, n: admin.pull(max_tasks=n),
    "CLAIM_QUEUES": lambda admin, n: admin.pull(queues=names(n)),
    "PREREQUISITES": with_tasks(task_with("prerequisites", lambda ids: [{"task": id_} for id_ in ids])),
    "BATCH_PREREQUISITES": many_prerequisites,
    "PRIORITY": task_with("priority"),
    "ATTEMPTS": task_with("max_attempts"),
    "REWORK": task_with("max_rework"),
    "RERUNS": task_with("max_reruns"),
    "TREE_TASKS": task_with("delegation", lambda n: {"max_tasks": n}),
    "TREE_DEPTH": task_with("delegation", lambda n: {"max_depth": n}),
    "DELEGATION_QUEUES": task_with("delegation", lambda n: {"queues": names(n)}),
    "YIELDS": task_with("max_yields"),
    "CAPACITY": lambda admin, n: admin.put("/v1/workspace", capacity=n),
    "RATE": lambda admin, n: admin.put("/v1/queues/q", rate={"max": n, "per_seconds": 1}),
    "RATE_SECONDS": lambda admin, n: admin.put("/v1/queues/q", rate={"max": 1, "per_seconds": n}),
    "COST_USD": task_with("budget", lambda n: {"cost_usd": n}),
    "MODEL_TOKENS": task_with("budget", lambda n: {"tokens": n}),
    "USAGE_DAYS": lambda admin, n: admin.get("/v1/usage", days=n),
    "GRANT_USES": grant_with("max_uses"),
    "GRANT_SCOPE": lambda admin, n: admin.post(
        "/v1/grants", reason="r", scope={"queues": [f"q{i}" for i in range(n)]}
    ),
    "GRANT_HOLDS": with_tasks(holds),
    "EXPRESSION_CHARS": rule_with(lambda n: {"when": "false".ljust(n)}),
    "APPROVALS": rule_with(lambda n: {"approvals": n}),
    "APPROVERS": rule_with(lambda n: {"approvers": names(n)}),
    "LIMIT_AMOUNT": rule_with(lambda n: {"limit": {"max": n, "per_seconds": 1}}),
    "LIMIT_WINDOW_SECONDS": rule_with(lambda n: {"limit": {"max": 1, "per_seconds": n}}),
    "GROUPS": groups,
    "PREVIEWED_OPERATIONS": lambda admin, n: admin.post("/v1/policies/preview", operations=n),
    "QUESTION_OPTIONS": options,
    "DELIVERY_TRIES": lambda admin, n: admin.put("/v1/channels/c", url=URL, max_tries=n),
    "ALERT_THRESHOLD": lambda admin, n: admin.put("/v1/channels/c", url=URL, min_count=n),
    "PUSHED_TASKS": pushed_tasks,
    "WAIT_SECONDS": waiting_claim,
    "LEASE_SECONDS": task_with("lease_seconds"),
    "DEADLINE_SECONDS": task_with("deadline_seconds"),
    "BACKOFF_SECONDS": task_with("backoff_seconds"),
    "GRANT_TTL_SECONDS": grant_with("ttl_seconds"),
    "APPROVAL_TTL_SECONDS": approval_ttl,
    "REPLAY_WINDOW_SECONDS": lambda admin, n: admin.put("/v1/targets/t", replay_window_seconds=n),
    "SEND_SECONDS": lambda admin, n: admin.put(
        "/v1/targets/connected", connection={**HTTP, "timeout_seconds": n}
    ),
    "TARGET_ITEMS": lambda admin, n: admin.put("/v1/targets/connected", connection=HTTP, reads=names(n)),
    "TOKEN_TTL_SECONDS": token_ttl,
    "INTERVAL_SECONDS": lambda admin, n: admin.put(
        "/v1/schedules/s", every_seconds=n, delivery={"mode": "not_required"}
    ),
    "SUMMARY_SECONDS": lambda admin, n: admin.get("/v1/summary", window_seconds=n),
}
