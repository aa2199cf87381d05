import httpx
import pytest

from requal import AsyncClient, EffectNotApplied, OperationUnknown
from requal.demo.target import CountingTarget
from tests.client.support import refusing_socket
from tests.services.operations.support import DEPLOY


async def test_a_withheld_reply_stays_unknown_until_found_and_an_errors_type_decides_not_its_text(
    server, agent, admin, allowed, poll
):
    def deploy_to(url, *, claiming):
        async def deploy(permit):
            async with httpx.AsyncClient(timeout=90, trust_env=False, verify=False) as http:
                try:
                    return await http.post(url, json={"name": "web"}, headers=permit.headers)
                except httpx.TransportError as error:
                    error.args = (claiming,)
                    raise

        return deploy

    async with AsyncClient(server.url, agent.assignment.token) as client:
        attempt = client.attempts.current()
        with CountingTarget(final_negatives=True, hangs=False) as target, refusing_socket() as (_, dead_url):
            never_connects = deploy_to(dead_url, claiming="Read timed out")
            gets_no_reply = deploy_to(f"{target.url}/effects", claiming="Connection refused")
            await admin.put("/v1/targets/prod", lookup_url=target.lookup_url, rejects_late_requests=True)
            target.fail_next("web", "reply_lost")
            target.lag("web", 2)

            with pytest.raises(EffectNotApplied):
                await attempt.effect(never_connects, **DEPLOY)
            await agent.propose()
            for finding in ("not_found", "not_found", "applied"):
                with pytest.raises(OperationUnknown):
                    await attempt.effect(gets_no_reply, **DEPLOY)
                assert (await poll()).lookups[-1].finding == finding
            assert await attempt.effect(gets_no_reply, **DEPLOY) == {"release": "r-1"}
            assert len(target.sent) == len(target.applied) == 1
