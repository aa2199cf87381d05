def child(id_, *after, **spec):
    """One that ends by itself, unless it is given a review."""
    waits = [{"task": task} for task in after]
    return {"id": id_, "title": id_, "review": "waived", "prerequisites": waits, **spec}


async def delegate(worker, held, *specs):
    return (await worker.holding(held).act(held, "tasks", tasks=list(specs))).tasks


async def await_children(worker, held):
    return await worker.act(held, "yield", until={"children": True})


async def states(reader, *ids):
    return [(await reader.get(f"/v1/tasks/{id_}")).state for id_ in ids]


async def open_incidents(server):
    await server.sweep("incidents")
    return await server.admin.list("/v1/incidents", mended=False)


async def do_as_advised(actor, incident):
    """Raise the limit that the incident names, as its command would."""
    task, option, value = incident.title.partition("requal tasks raise ")[2].split()
    return await actor.post(f"/v1/tasks/{task}/limits", **{option[2:].replace("-", "_"): int(value)})
