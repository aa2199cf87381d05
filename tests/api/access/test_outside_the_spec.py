"""The gateway, MCP, pings, sign-on and the console's pages, each tried with every credential."""

from tests.api.access.outside import examples_of, routes_of


async def test_each_route_serves_those_it_should_and_refuses_the_rest(server):
    async with examples_of(server) as (world, examples):
        assert examples.keys() == routes_of(world.server)
        wrong = []
        for example in (example for each in examples.values() for example in each):
            events = await server.count("events")
            for who in world.cast.keys() - example.allowed:
                if not is_refusal(answer := await answer_to(world, example, who)):
                    wrong.append(f"{example.path} answered {answer.status_code} to {who}")
            if await server.count("events") != events:
                wrong.append(f"{example.path} changed something for a caller that it refused")
            for who in sorted(example.allowed):
                if (status := (await answer_to(world, example, who)).status_code) != example.served:
                    wrong.append(f"{example.path} answered {status} to {who}, who may call it")
        assert wrong == []


async def answer_to(world, example, who):
    method, path, headers, body = example.request(world.cast[who].token)
    world.server.http.cookies.clear()
    return await world.server.http.request(method, path, headers=headers, content=body)


def is_refusal(answer):
    if answer.url.path.startswith("/ping/"):  # whose URL is the credential
        return answer.status_code == 404
    return answer.status_code in (401, 403) or answer.headers.get("location", "").startswith(
        "/console/sign-in"
    )
