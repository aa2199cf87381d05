"""A cast with one actor for each role, and fresh things for each try to act on."""

import itertools
from dataclasses import dataclass

from tests.harness.actors import Actor

ROLES = ("admin", "approver", "coordinator", "worker", "reviewer", "observer")

# Who may make a call. "worker" is the claimant of every attempt here, and "own attempt" is the token of
# the latest attempt that the case asked for.
ADMIN = {"admin"}
APPROVERS = {"admin", "approver"}
COORDINATORS = {"admin", "coordinator"}
REVIEWERS = {"admin", "reviewer"}
WORKERS = {"admin", "worker", "other worker"}
OWN_ATTEMPT = {"worker", "own attempt"}
READERS = {*ROLES, "other worker"}
TASK_READERS = READERS | {"own attempt"}
ANY_TOKEN = TASK_READERS | {"other attempt"}
ANYBODY = ANY_TOKEN | {"no token", "bad token", "other workspace"}


@dataclass
class Case:
    """`prepare(world)` makes what the call needs, and returns its path's parameters and its body."""

    allowed: set
    prepare: object = None
    body: dict | None = None
    headers: dict | None = None


class World:
    @classmethod
    async def create(cls, server):
        world = cls()
        world.server, world._numbers = server, itertools.count()
        world.cast = {role: await server.actor(f"the-{role}", role) for role in ROLES}
        world.cast["other worker"] = await server.actor("other-worker", "worker")
        world.cast["other workspace"] = (
            await server.actor("outsider", *ROLES[1:], workspace="elsewhere")
        ).within(None)
        world.cast["no token"] = Actor(server.http, None)
        world.cast["bad token"] = Actor(server.http, "rq_" + "0" * 64)
        world.admin, world.pm, world.worker = server.admin, world.cast["coordinator"], world.cast["worker"]
        world.cast["other attempt"] = world.worker.holding(await world.attempt())
        await world.attempt()
        return world

    def name(self):
        return f"name-{next(self._numbers)}"

    async def task(self, **spec):
        return await self.pm.create(self.name(), **spec)

    async def attempt(self, **spec):
        assignment = await self.worker.claim((await self.task(**spec)).id)
        self.cast["own attempt"] = self.worker.holding(assignment)
        return assignment
