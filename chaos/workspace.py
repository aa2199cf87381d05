"""Setting up a run's workspace: its targets, its policy and its queues."""

from chaos import workloads
from chaos.checker import terms
from chaos.checker.evidence import Json
from requal import AsyncClient

_AMOUNT = "int(arguments.body.amount)"
_REPLAY_SECONDS = 86_400
_SEND_SECONDS = 2
_EVIDENCE = {
    "action": "POST /pay",
    "read": "GET /payments/{idempotency_key}",
    "applied": "answer.status == 200",
    "result": "answer.body",
}


async def configure(admin: AsyncClient, target_url: str) -> None:
    await _register_targets(admin, target_url)
    await _set_policy(admin)
    for queue, capacity in terms.CAPACITY.items():
        await admin.queues.configure(queue, capacity=capacity)
    for queue, rate in terms.RATE.items():
        await admin.queues.configure(queue, rate=rate._asdict())
    await admin.queues.configure(workloads.METERED, budget={"tokens": 2 * workloads.TOKENS})


async def _register_targets(admin: AsyncClient, url: str) -> None:
    def connected(name: str, kind: str = "http") -> Json:
        connection = {"kind": kind, "url": f"{url}/{name}", "timeout_seconds": _SEND_SECONDS}
        return {"target": name, "connection": connection}

    await admin.targets.set("replay", replay_window_seconds=_REPLAY_SECONDS)
    await admin.targets.set("final", lookup_url=f"{url}/lookup", rejects_late_requests=True)
    await admin.targets.set(**connected("gateway-plain"))
    await admin.targets.set(**connected("gateway-replay"), replay_window_seconds=_REPLAY_SECONDS)
    await admin.targets.set(**connected("gateway-evidence"), evidence=[_EVIDENCE])
    await admin.targets.set(**connected("gateway-tools", "mcp"))


async def _set_policy(admin: AsyncClient) -> None:
    await admin.policies.set("allow", action="write")
    await admin.policies.set(
        "allow",
        name="small",
        target="gateway-*",
        when=f"{_AMOUNT} <= {terms.SMALL}",
        limit={**terms.SMALL_SUM._asdict(), "of": _AMOUNT},
    )
    await admin.policies.set(
        "approve",
        name="large",
        target="gateway-*",
        when=f"{_AMOUNT} > {terms.LARGE}",
        approvals=len(terms.FINANCE),
        approvers="finance",
        limit=terms.LARGE_COUNT._asdict(),
    )
