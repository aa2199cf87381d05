import base64
import json
import logging
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from requal.rules.secrets import MASK, Scrubber, fill, names_in
from requal.server.errors import SetupError
from requal.services.access import secrets
from requal.services.runtime.keyring import Keyring
from tests.harness.actors import refused
from tests.harness.server import SECRET_KEY
from tests.harness.traces import all_traces
from tests.services.delivery.support import receiving

VALUE = "sk_live_0a1b2c3d4e5f"
NEW_KEY = "another-key-of-thirty-two-or-more-characters"


@pytest.fixture
async def receiver():
    async with receiving() as receiver:
        yield receiver


async def value_of(server, name, workspace="default"):
    run = server.replica.core.transactions.run
    return (await run(workspace, lambda work: secrets.values(work, [name])))[name]


async def a_test_message(server, receiver):
    before = len(receiver.posts["ops"])
    record = await server.admin.post("/v1/channels/ops/test")
    await server.sweep("outbox")
    return await server.admin.get(f"/v1/deliveries/{record.id}"), receiver.posts["ops"][before:]


async def test_a_secret_is_set_replaced_listed_and_deleted_in_its_own_workspace(server, admin):
    await admin.put("/v1/secrets/KEY", value="first")
    assert (await admin.put("/v1/secrets/KEY", value=VALUE)).keys() == {"name", "set_by", "set_at"}
    assert [secret.name for secret in await admin.list("/v1/secrets")] == ["KEY"]
    assert await value_of(server, "KEY") == VALUE
    with refused("unknown_secret"):
        await value_of(server, "KEY", "elsewhere")

    await admin.delete("/v1/secrets/KEY")
    with refused("unknown_secret"):
        await value_of(server, "KEY")
    with refused("not_found"):
        await admin.delete("/v1/secrets/KEY")


async def test_no_dump_export_log_or_answer_holds_a_secret(server, admin, worker, receiver, caplog):
    caplog.set_level(logging.DEBUG, "requal")
    keyed = {"headers": {"Idempotency-Key": "k"}}
    answers = [
        await admin.send("PUT", "/v1/secrets/KEY", json=body, **keyed)
        for body in ({"value": VALUE}, {"value": VALUE + "\0"}, {"value": [VALUE]}, {"valeu": VALUE})
    ]
    assert [answer.status_code for answer in answers] == [200, 422, 422, 422]
    assert await server.count("answers") == 0, "a fingerprint would let a guess be tested"
    await admin.put("/v1/targets/t", lookup_url=f"{receiver.url}/in-lookup-url", lookup_token="lookup-token")
    channel = await admin.put("/v1/channels/ops", url=f"{receiver.url}/ops/in-channel-url")
    rotated = await admin.call("POST", "/v1/channels/ops/rotate", json={}, **keyed)
    assert await admin.call("POST", "/v1/channels/ops/rotate", json={}, **keyed) == rotated
    pushed = await admin.put("/v1/push-workers/worker", url=f"{receiver.url}/worker/in-push-url")
    await admin.create("work")
    await server.sweep("push", "outbox")
    _, (post,) = await a_test_message(server, receiver)
    assert post.verified(channel.secret) and post.verified(rotated.secret)
    assert receiver.posts["worker"][0].verified(pushed.secret)
    ((stored,),) = await server.sql("SELECT token_key FROM push_workers")

    traces = await all_traces(server) + caplog.text + "".join(answer.text for answer in answers)
    signing = [each.secret.removeprefix("whsec_") for each in (channel, rotated, pushed)]
    hidden = [VALUE, SECRET_KEY, "lookup-token", "in-lookup-url", "in-channel-url", "in-push-url", *signing]
    assert [secret for secret in (*hidden, Keyring([SECRET_KEY]).read(stored)) if secret in traces] == []
    assert "secret.set" in traces and stored in traces


async def test_with_no_key_all_else_works_and_a_key_then_encrypts_it(server, admin, receiver):
    keyless = await server.another(secret_key=None)
    answer = await keyless.admin.send("PUT", "/v1/secrets/KEY", json={"value": VALUE})
    assert answer.status_code == 409 and "REQUAL_SECRET_KEY" in answer.json()["detail"]
    channel = await receiver.channel(keyless.admin)
    assert (await a_test_message(keyless, receiver))[0].state == "delivered"
    assert channel.secret in await all_traces(server)

    keyed = await server.another()
    assert channel.secret not in await all_traces(server)
    assert (await a_test_message(keyed, receiver))[1][0].verified(channel.secret)


async def test_a_key_is_rotated_while_replicas_run(server, admin, receiver):
    await admin.put("/v1/secrets/KEY", value=VALUE)
    channel = await receiver.channel(admin)
    knowing = await server.another(secret_key=f"{SECRET_KEY},{NEW_KEY}")
    await server.another(secret_key=f"{NEW_KEY}, {SECRET_KEY}")
    for replica in (knowing, await server.another(secret_key=NEW_KEY)):
        assert await value_of(replica, "KEY") == VALUE
        assert (await a_test_message(replica, receiver))[1][0].verified(channel.secret)


@pytest.mark.parametrize("key", [None, NEW_KEY])
async def test_a_replica_that_lacks_the_key_does_not_start(server, admin, key):
    await admin.put("/v1/secrets/KEY", value=VALUE)
    with pytest.raises(SetupError, match=f"REQUAL_LOST_SECRET_KEYS={Keyring([SECRET_KEY]).current_id}"):
        await server.another(secret_key=key)
    assert await value_of(server, "KEY") == VALUE


async def test_with_a_lost_key_nothing_is_sent_until_it_is_set_again(server, admin, worker, receiver, caplog):
    await admin.put("/v1/secrets/KEY", value=VALUE)
    await admin.put("/v1/targets/t", lookup_url=receiver.url, lookup_token="token")
    await receiver.channel(admin)
    await receiver.push_worker(admin)
    await admin.create("work")
    after = await server.another(secret_key=NEW_KEY, lost_secret_keys=Keyring([SECRET_KEY]).current_id)
    assert "set it again: secrets 'KEY'" in caplog.text

    with refused("secret_key_required"):
        await value_of(after, "KEY")
    record, posts = await a_test_message(after, receiver)
    assert (record.state, posts) == ("failed", []) and "REQUAL_SECRET_KEY" in record.error
    await after.sweep("push", "outbox")
    assert await server.count("attempts") == 0
    assert (await after.admin.list("/v1/targets"))[0].lookup_origin is None
    assert (await after.admin.get("/health")).checks.secrets.status == "warn"

    await after.admin.put("/v1/secrets/KEY", value=VALUE)
    await after.admin.put("/v1/targets/t", lookup_url=receiver.url)
    channel, pushed = await receiver.channel(after.admin), await receiver.push_worker(after.admin)
    assert (await a_test_message(after, receiver))[1][0].verified(channel.secret)
    await after.sweep("push", "outbox")
    assert receiver.posts["worker"][0].verified(pushed.secret)
    assert "secrets" not in (await after.admin.get("/health")).checks


def test_a_value_is_filled_in_once():
    assert names_in(["${A} $B ${1} ${C_2}"]) == {"A", "C_2"}
    assert fill("Bearer ${A}", {"A": r"${B}\1", "B": "other"}) == r"Bearer ${B}\1"


@given(st.text(st.characters(codec="utf-8"), min_size=12), st.binary(max_size=5))
def test_every_usual_spelling_is_masked(value, before):
    scrubber = Scrubber([value[:3], value])
    for spelling in (value, quote(value), json.dumps(value)[1:-1]):
        assert Scrubber([value]).text(spelling) == MASK
    assert value not in scrubber.text(value)
    assert MASK.encode() in Scrubber([value]).data(base64.b64encode(before + value.encode() + b"after"))


def test_a_secret_that_is_part_of_another_leaves_nothing_of_it():
    scrubber = Scrubber(["sk_live", VALUE])
    assert scrubber.value({VALUE: [1, f"a {VALUE}"]}) == {MASK: [1, f"a {MASK}"]}
