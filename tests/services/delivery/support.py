"""A receiver on loopback that keeps all that it is sent, and answers as a test tells it to."""

import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager
from typing import NamedTuple

from standardwebhooks import Webhook
from starlette.requests import Request
from starlette.responses import Response

from tests.harness.actors import Json
from tests.harness.server import eventually, listening


class Post(NamedTuple):
    headers: dict
    body: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def json(self):
        return json.loads(self.body, object_hook=Json)

    def verified(self, secret):
        Webhook(secret).verify(self.body, self.headers)
        return self.json


class Receiver:
    """Each path is an endpoint, with a status to answer, and may be made to hang."""

    def __init__(self):
        self.url = None
        self.posts = defaultdict(list)
        self.answers = {}
        self.hanging = set()
        self.released = asyncio.Event()

    async def __call__(self, scope, receive, send):
        request, name = Request(scope, receive), scope["path"].split("/")[1]
        self.posts[name].append(Post(dict(request.headers), await request.body()))
        if name in self.hanging:
            await self.released.wait()
        answer = self.answers.get(name, 200)
        await (answer if isinstance(answer, Response) else Response(status_code=answer))(scope, receive, send)

    async def channel(self, admin, name="ops", **settings):
        return await admin.put(f"/v1/channels/{name}", url=f"{self.url}/{name}", **settings)

    async def push_worker(self, admin, name="worker", **settings):
        return await admin.put(f"/v1/push-workers/{name}", url=f"{self.url}/{name}", **settings)

    def types(self, name="ops"):
        return [post.json.type for post in self.posts[name]]

    async def gets(self, name, count=1):
        await eventually(lambda: len(self.posts[name]) >= count)
        return self.posts[name]


@asynccontextmanager
async def receiving():
    receiver = Receiver()
    async with listening(receiver) as receiver.url:
        try:
            yield receiver
        finally:
            receiver.released.set()


async def send_after(server, *waits):
    """Move the clock by each wait in turn, and send what is then due."""
    for seconds in waits:
        await server.advance(seconds)
        await server.sweep("outbox")


async def delivery_of(actor, task):
    return await actor.get(f"/v1/tasks/{task}/delivery")


async def needing_attention(actor):
    return [task.id for task in await actor.list("/v1/tasks", attention=True)]
