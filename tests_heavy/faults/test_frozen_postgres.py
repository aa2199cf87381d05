import asyncio

from tests_heavy.faults.load import Load
from tests_heavy.faults.replicas import inspected, replicas

LEASE_SECONDS = 5
# Well under the 30 s after which a single statement gives up.
BOUND_SECONDS = 15


async def test_a_frozen_postgres_means_prompt_503s_and_a_thaw_means_work_as_before(postgres):
    async with replicas(postgres.url, {}) as (replica,):
        async with Load([replica], LEASE_SECONDS).running() as load:
            await load.completes(50)
            postgres.freeze()
            for _ in range(2):  # on connections that were open, and then with none
                async with asyncio.timeout(BOUND_SECONDS):
                    answers = await asyncio.gather(
                        *(replica.admin.send("GET", "/v1/tasks") for _ in range(50)),
                        replica.http.get("/health/ready"),
                    )
                assert {answer.status_code for answer in answers} == {503}
            assert (await replica.http.get("/health/live")).status_code == 200
            postgres.thaw()
            await load.completes(50)
        async with inspected(postgres.url) as server:
            await load.check(server)
