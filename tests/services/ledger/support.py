from requal.contract import limits
from requal.watchdog import retention


async def prune(server, after_days=31):
    await server.advance(after_days * limits.DAY)
    await server.sweep("grants")
    await retention.prune(server.replica.core, days=30)


async def finish(pm, worker, task, *upstreams, outcome="succeeded", **spec):
    await pm.create(task, review="waived", prerequisites=[{"task": up} for up in upstreams], **spec)
    await worker.run(task, outcome)
