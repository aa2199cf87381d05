from tests.api.access.world import ADMIN, READERS, Case


async def a_secret(world):
    await world.admin.put("/v1/secrets/A_KEY", value="before")
    return {"name": "A_KEY"}, None


CASES = {
    "GET /v1/secrets": Case(READERS),
    "PUT /v1/secrets/{name}": Case(ADMIN, a_secret, {"value": "after"}),
    "DELETE /v1/secrets/{name}": Case(ADMIN, a_secret),
}
