DEPLOY = {"key": "deploy-412", "target": "prod", "action": "deploy", "arguments": {"build": 412}}


class Agent:
    """One attempt, acting under its own token on the operation that it last proposed."""

    def __init__(self, worker, assignment):
        self.assignment, self.actor = assignment, worker.holding(assignment)
        self.operation = None

    async def act(self, verb, /, **body):
        return await self.actor.act(self.assignment, verb, **body)

    async def propose(self, **changes):
        self.operation = await self.act("operations", **DEPLOY | changes)
        return self.operation

    def path(self, verb=None):
        return f"/v1/operations/{self.operation.id}" + (f"/{verb}" if verb else "")

    async def post(self, verb, /, **body):
        self.operation = await self.actor.post(self.path(verb), attempt_id=self.assignment.attempt.id, **body)
        return self.operation

    async def read(self):
        return await self.actor.get(self.path())

    async def begin(self):
        return await self.post("begin")

    async def record(self, outcome, **body):
        return await self.post("result", **{"send": self.operation.send, "outcome": outcome, **body})

    async def look_up(self, finding, **body):
        return await self.post("lookups", **{"send": self.operation.send, "finding": finding, **body})

    async def send(self, outcome, **body):
        """Propose what policy allows, begin it, and record this outcome."""
        await self.propose()
        await self.begin()
        return await self.record(outcome, **body)


async def approve(approver, operation, **body):
    return await approver.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest, **body)


async def resolve(approver, operation, outcome, **body):
    path = f"/v1/operations/{operation.id}/resolve"
    return await approver.post(path, outcome=outcome, reason="I read its log.", **body)
