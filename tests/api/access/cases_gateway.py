from tests.api.access.world import OWN_ATTEMPT, Case


async def an_operation_to_send(world):
    connection = {"kind": "http", "url": f"{world.server.url}/health"}
    await world.admin.put("/v1/targets/ourselves", connection=connection)
    assignment = await world.attempt()
    operation = await world.worker.act(
        assignment, "operations", key="k", target="ourselves", action="GET /live"
    )
    await world.admin.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)
    return {"operation_id": operation.id}, {"attempt_id": assignment.attempt.id}


CASES = {"POST /v1/operations/{operation_id}/send": Case(OWN_ATTEMPT, an_operation_to_send)}
