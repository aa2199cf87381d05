import asyncio
import http.client
import os

from hypothesis import given, seed, settings

SEED = os.environ.get("REQUAL_FUZZ_SEED", "1")
# For each route of the spec. The other tests take a multiple of it.
EXAMPLES = int(os.environ.get("REQUAL_FUZZ_EXAMPLES", "10"))


async def holds(check, *strategies, times):
    """Hypothesis runs in a thread, which leaves the server its event loop."""
    tried = settings(max_examples=times * EXAMPLES, derandomize=False)(given(*strategies)(check))
    await asyncio.to_thread(seed(SEED)(tried))


def send(url, method, address, headers, body):
    """As it is given: httpx would tidy the address. Returns the answer, and its body."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    try:
        connection.request(method, address, body, headers)
        answer = connection.getresponse()
        return answer, answer.read()
    finally:
        connection.close()
