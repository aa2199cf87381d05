import asyncio
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from requal import Client
from requal.cli.configfile import ConfigFile, as_yaml
from requal.contract.config import ConfigRequest

names = st.sampled_from(["a", "b.c", "007", "no", "null", "1.10", "1e3", "1.000", "a:b", "2027-03-01"])
tricky = st.sampled_from(
    ["<<", "~", "a #1", "- a", "a: b", "*", "a\nb", "-\u00a0a", " a ", "\u202ea", "😀", "```"]
)
texts = names | tricky | st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1).filter(str.strip)
numbers = st.integers(1, 100)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e15, 1e15) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)


def entry(required=None, **optional):
    return st.fixed_dictionaries(
        {name: st.just(one) for name, one in (required or {}).items()}, optional=optional
    )


def section(entries):
    return st.dictionaries(names, entries, max_size=2)


budgets = entry(cost_usd=st.sampled_from([2, 2.5, 0.00001]), tokens=numbers)
conditions = st.sampled_from(["true", 'action == "a: b"'])
limit = entry({"per_seconds": 60, "max": 2.5}, of=st.sampled_from(["1", "2"]))
rules = entry(
    {"decision": "approve"},
    name=names,
    target=texts,
    when=conditions,
    approvers=st.lists(names, max_size=2),
    limit=limit,
)
connections = entry(
    {"kind": "http", "url": "http://127.0.0.1:9"}, headers=st.dictionaries(st.just("X-Version"), names)
)
tasks = entry(
    title=texts,
    input=values,
    budget=budgets,
    priority=numbers,
    concurrency=entry({"key": "007"}),
    delegation=entry(max_tasks=numbers),
)
zones = st.sampled_from(["UTC", "europe/berlin"])
roles = st.lists(st.sampled_from(["worker", "approver"]), min_size=1, max_size=3)
configs = st.fixed_dictionaries(
    {
        "policies": st.lists(
            rules, max_size=3, unique_by=lambda r: r.get("name") or (r.get("target", "*"), r.get("when"))
        ),
        "targets": st.dictionaries(
            texts, entry(connection=connections, lookup_url=st.just("http://127.0.0.1:9/x")), max_size=2
        ),
        "channels": section(
            entry({"url": "http://127.0.0.1:9/"}, topics=st.just([]), remind_seconds=st.none())
        ),
        "schedules": section(
            entry({"cron": "@daily", "delivery": {"mode": "not_required"}}, task=tasks, timezone=zones)
        ),
        "queues": section(entry(capacity=numbers, budget=budgets)),
        "access": section(
            st.fixed_dictionaries({"roles": roles}, optional={"groups": st.lists(names, max_size=2)})
        ),
    }
)


def through_a_file(config):
    return ConfigFile(io.BytesIO(as_yaml(config).encode())).request


@settings(max_examples=40)
@given(configs)
def test_a_file_reads_back_as_it_was_written(config):
    assert through_a_file(config).model_dump_json() == ConfigRequest.model_validate(config).model_dump_json()


async def test_what_was_applied_and_what_is_printed_both_change_nothing(server):
    """Each example is applied over the one before."""

    @settings(max_examples=15)
    @given(configs)
    def check(config):
        config = config | {"access": config["access"] | {"admin": {"roles": ["admin"]}}}
        client.config.apply(config, prune=True)
        end = client.events.page(cursor="now").next_cursor
        found = client.config.get().model_dump()
        assert all(
            found[name].keys() == config[name].keys()
            for name in ("targets", "channels", "schedules", "access")
        )
        for same in (config, through_a_file(found)):
            assert client.config.apply(same, prune=True).changes == []
        assert client.events.page(cursor=end).items == []

    with Client(server.url, server.admin.token) as client:
        await asyncio.to_thread(check)
