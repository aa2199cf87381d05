from tests.api.access.world import ADMIN, COORDINATORS, OWN_ATTEMPT, READERS, TASK_READERS, WORKERS, Case

# Nothing is sent here, since no pass of the watchdog runs.
ENDPOINT = {"url": "http://127.0.0.1:9/hook"}
TERMS = {"cron": "0 0 1 1 *", "delivery": {"mode": "not_required"}}


async def a_name(world):
    return {"name": world.name()}, None


async def a_channel(world):
    await world.admin.put(f"/v1/channels/{(name := world.name())}", **ENDPOINT, topics=[])
    return {"name": name}, None


async def a_worker(world):
    await world.server.actor(name := world.name(), "worker")
    return {"name": name}, None


async def a_push_worker(world):
    ids, _ = await a_worker(world)
    await world.admin.put(f"/v1/push-workers/{ids['name']}", **ENDPOINT)
    return ids, None


async def an_expecting_schedule(world):
    await world.pm.put(f"/v1/schedules/{(name := world.name())}", **TERMS, kind="expect")
    return {"name": name}, None


async def a_schedule(world):
    await world.pm.put(f"/v1/schedules/{(name := world.name())}", **TERMS)
    return {"name": name}, None


async def a_result(world):
    channel, _ = await a_channel(world)
    await world.worker.report(held := await world.attempt(delivery={"mode": "worker"}))
    record = (await world.pm.status(held.task.id)).delivery.record
    return {"delivery_id": record.id, "attempt_id": held.attempt.id, **channel}, None


async def a_redelivery(world):
    ids, _ = await a_result(world)
    return ids, {"channel": ids["name"]}


CASES = {
    "GET /v1/deliveries": Case(READERS),
    "GET /v1/deliveries/{delivery_id}": Case(TASK_READERS, a_result),
    "POST /v1/deliveries/{delivery_id}/redeliver": Case(COORDINATORS, a_redelivery),
    "POST /v1/deliveries/{delivery_id}/suppress": Case(COORDINATORS, a_result, {"reason": "Why not."}),
    "POST /v1/attempts/{attempt_id}/receipt": Case(OWN_ATTEMPT, a_result, {"outcome": "delivered"}),
    "GET /v1/channels": Case(READERS),
    "GET /v1/channels/{name}": Case(READERS, a_channel),
    "PUT /v1/channels/{name}": Case(ADMIN, a_name, ENDPOINT),
    "DELETE /v1/channels/{name}": Case(ADMIN, a_channel),
    "POST /v1/channels/{name}/test": Case(ADMIN, a_channel),
    "POST /v1/channels/{name}/rotate": Case(ADMIN, a_channel),
    "GET /v1/push-workers": Case(READERS),
    "PUT /v1/push-workers/{name}": Case(ADMIN, a_worker, ENDPOINT),
    "DELETE /v1/push-workers/{name}": Case(ADMIN, a_push_worker),
    "POST /v1/push-workers/{name}/rotate": Case(ADMIN, a_push_worker),
    "GET /v1/schedules": Case(READERS),
    "GET /v1/schedules/{name}": Case(READERS, a_schedule),
    "PUT /v1/schedules/{name}": Case(COORDINATORS, a_name, TERMS),
    "DELETE /v1/schedules/{name}": Case(COORDINATORS, a_schedule),
    "POST /v1/schedules/{name}/pause": Case(COORDINATORS, a_schedule),
    "POST /v1/schedules/{name}/resume": Case(COORDINATORS, a_schedule),
    "POST /v1/schedules/{name}/ping-url": Case(COORDINATORS, an_expecting_schedule),
    "GET /v1/schedules/{name}/slots": Case(READERS, a_schedule),
    "POST /v1/schedules/{name}/runs": Case(WORKERS, a_name, {"declare": TERMS}),
    "GET /v1/summary": Case(READERS),
    "GET /metrics": Case(READERS),
}
