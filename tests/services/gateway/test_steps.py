"""What a call costs in round trips to Postgres, and that what saves them is never stale."""

from tests.services.gateway.support import Agent, code
from tests.services.runtime.support import counted


async def test_a_write_and_a_read(allowed, agent):
    await agent.refund(1)
    with counted() as write:
        await agent.refund(2)
    with counted() as read:
        await agent.call("GET")
    assert (write["trips"], read["trips"]) == (19, 6)


async def test_a_change_holds_from_the_next_request_on_every_replica(
    agent, admin, server, worker, target, connect
):
    elsewhere = Agent(worker.on(await server.another()), agent.assignment)
    await elsewhere.call("GET")
    await admin.put("/v1/secrets/KEY", value="sk_live_another")
    await elsewhere.call("GET")
    await connect(url=f"{target.url}/v2")
    await elsewhere.call("GET")
    assert target.seen[1].headers["authorization"] == "Bearer sk_live_another"
    assert target.seen[2].address == "/v2/refunds"

    await admin.delete("/v1/secrets/KEY")
    assert code(await elsewhere.call("GET")) == "unknown_secret"
    await admin.delete("/v1/targets/payments")
    assert code(await elsewhere.call("GET")) == "not_connected"
