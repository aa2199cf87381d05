TEAM = {"max_tasks": 2_000, "max_depth": 2, "queues": ["default", "builds"]}


async def create_many(pm, count, **spec):
    for start in range(0, count, 1_000):
        await pm.post("/v1/tasks/batch", tasks=[{"title": "t", **spec}] * min(1_000, count - start))


async def pulled(worker, **claim):
    return [held.task.id for held in await worker.pull(**{"max_tasks": 100, **claim})]


async def spend(worker, held, **usage):
    return await worker.act(held, "heartbeat", usage=usage)


async def open_incidents(actor):
    return await actor.list("/v1/incidents", mended=False)


async def delegate(worker, parent, count=1, **spec):
    await worker.act(parent, "tasks", tasks=[{"title": f"t{number}", **spec} for number in range(count)])
