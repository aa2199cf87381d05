"""The gateway's doors, MCP, pings, sign-on and the console's pages, each tried with every credential."""

from tests.api.access.outside import doors_of, routes_of


async def test_each_route_serves_those_it_should_and_refuses_the_rest(server):
    async with doors_of(server) as (world, doors):
        assert doors.keys() == routes_of(world.server)
        wrong = []
        for door in (door for each in doors.values() for door in each):
            events = await server.count("events")
            for who in world.cast.keys() - door.allowed:
                if not is_refusal(answer := await knock(world, door, who)):
                    wrong.append(f"{door.path} answered {answer.status_code} to {who}")
            if await server.count("events") != events:
                wrong.append(f"{door.path} changed something for a caller that it refused")
            for who in sorted(door.allowed):
                if (status := (await knock(world, door, who)).status_code) != door.served:
                    wrong.append(f"{door.path} answered {status} to {who}, who may call it")
        assert wrong == []


async def knock(world, door, who):
    method, path, headers, body = door.request(world.cast[who].token)
    world.server.http.cookies.clear()
    return await world.server.http.request(method, path, headers=headers, content=body)


def is_refusal(answer):
    if answer.url.path.startswith("/ping/"):  # whose URL is the credential
        return answer.status_code == 404
    return answer.status_code in (401, 403) or answer.headers.get("location", "").startswith(
        "/console/sign-in"
    )
