"""Crontab lines that were written for healthchecks, run by a real shell with the real curl."""

import asyncio
import logging
import os
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from requal.contract import limits
from requal.contract.errors import Refused
from requal.rules import pings
from tests.harness.actors import refused
from tests.harness.traces import all_traces
from tests.services.schedules.support import QUIET, go_to, slots, start

CURL = "curl -fsS -m 10 --retry 5"
STATUS = "curl -s -o /dev/null -w '%{http_code}'"
KEY, FIRST, SECOND = (str(uuid.UUID(int=n * 10**37)) for n in (1, 2, 3))


async def sh(line, url):
    env = {"PATH": os.environ["PATH"], "URL": url}
    shell = await asyncio.create_subprocess_shell(line, env=env, stdout=asyncio.subprocess.PIPE)
    output, _ = await shell.communicate()
    assert shell.returncode == 0
    return output.decode()


async def expect(pm, **task):
    terms = {"kind": "expect", "cron": "0 * * * *", "delivery": QUIET, "task": task}
    return (await pm.put("/v1/schedules/sync", **terms)).ping_url


@pytest.fixture
async def url(server, pm):
    await go_to(server, "01-01T09:59:00")
    url = await expect(pm, assignee="db-1", stall_seconds=60, on_stall="interrupt")
    await server.advance(60)
    return url


async def runs(actor):
    """Oldest first."""
    found = sorted(await actor.list("/v1/tasks", schedule="sync"), key=lambda task: task.id)
    return [await actor.get(f"/v1/tasks/{task.id}") for task in found]


async def states(actor):
    return [run.state for run in await runs(actor)]


async def incidents(actor):
    return [(found.kind, found.severity) for found in await actor.list("/v1/incidents")]


async def last_report(actor):
    return await actor.get(f"/v1/reports/{(await runs(actor))[-1].report_id}")


async def test_each_way_to_say_success_is_a_run_through_the_gate(pm, url):
    assert await sh(f"true && {CURL} $URL", url) == "OK"
    assert "ping-body-limit: 10000" in await sh(f"{CURL} -I $URL/", url)
    await sh(f'{CURL} -X POST "$URL?create=1&rid="; echo up | {CURL} -T - $URL/0', url)
    await sh(f'm=$(echo copied 3 files); {CURL} --data-raw "$m" $URL/$?', url)

    assert await states(pm) == ["done"] * 5
    assert await slots(pm) == [("10:00", "ran")]
    report = await last_report(pm)
    assert (report.summary, report.exit_code, report.reported_by) == ("copied 3 files", 0, "(ping)")
    assert await pm.event_kinds(report.task_id) == ["task.created", "task.released", "task.reported"]
    assert await incidents(pm) == await pm.list("/v1/workers") == []


@pytest.mark.parametrize("deadline_seconds", [1800, limits.DEADLINE_SECONDS])
async def test_a_job_that_runs_for_twenty_minutes_in_silence_is_not_lost(server, pm, url, deadline_seconds):
    assert await expect(pm, deadline_seconds=deadline_seconds, stall_seconds=60) == url
    await sh(f"{CURL} $URL/start; {CURL} -d 'half way' $URL/log", url)
    await server.advance(20 * 60)
    await server.sweep()
    (run,) = await runs(pm)
    assert (await pm.status(run.id)).liveness.verdict == "progressing"
    assert [line.text for line in await pm.list(f"/v1/attempts/{run.attempt_id}/logs")] == ["half way"]

    await sh(f"{CURL} $URL", url)
    assert (await states(pm), await slots(pm), await incidents(pm)) == (["done"], [("10:00", "ran")], [])


async def test_a_job_that_never_ends_alerts_and_a_late_end_is_only_evidence(server, pm, url):
    await sh(f"{CURL} $URL/start", url)
    await server.lapse(1800)
    assert await incidents(pm) == [("deadline", "critical")]
    await sh(f"{CURL} $URL", url)
    (run,) = await runs(pm)
    assert (run.state, run.outcome) == ("interrupted", "unknown")
    assert "task.report_refused" in await pm.event_kinds(run.id)


@pytest.mark.parametrize(("suffix", "how"), [("3", "exited with code 3"), ("fail", "said that it failed")])
async def test_a_job_that_fails_alerts(pm, url, suffix, how):
    await sh(
        rf"{CURL} $URL/start; printf 'copying\ndisk full\n' | {CURL} --data-binary @- $URL/{suffix}", url
    )
    assert (await states(pm), await incidents(pm)) == (["failed"], [("failure", "warning")])
    assert (await last_report(pm)).error.message == f"The job {how}: disk full"


async def test_a_job_that_never_starts_alerts_whatever_it_logs(server, pm, url):
    await sh(f"{CURL} -d hello $URL/log", url)
    await server.advance(301)
    await server.sweep()
    assert (await slots(pm), await incidents(pm)) == ([("10:00", "missed")], [("missed_run", "critical")])


async def test_a_later_run_does_not_hide_one_that_died(server, pm, url):
    await sh(f"{CURL} $URL/start; {CURL} $URL/start; {CURL} $URL", url)
    await server.lapse(1800)
    assert await states(pm) == ["interrupted", "done"]


async def test_rid_pairs_runs_that_overlap_and_makes_a_repeat_harmless(server, pm, url):
    await asyncio.gather(*(server.http.get(f"{url}/start?rid={FIRST}") for _ in range(5)))
    await sh(f"{CURL} $URL/start?rid={SECOND}; {CURL} $URL/1?rid={FIRST}; {CURL} $URL/1?rid={FIRST}", url)
    assert await states(pm) == ["failed", "active"]
    await sh(f"{CURL} $URL; {CURL} $URL/fail?rid={SECOND}", url)
    assert await states(pm) == ["failed", "done", "failed"]


async def test_its_end_confirms_a_stop(pm, url):
    await sh(f"{CURL} $URL/start", url)
    await pm.post(f"/v1/tasks/{(await runs(pm))[0].id}/stop")
    assert await states(pm) == ["stopping"]
    await sh(f"{CURL} $URL", url)
    assert await states(pm) == ["stopped"]


async def test_the_gate_can_refuse_it(admin, url):
    await admin.post("/v1/queues/default/pause")
    assert await sh(f"{STATUS} $URL/start", url) == "409"
    assert await runs(admin) == []


async def test_it_ends_no_run_of_a_worker_and_is_no_token(server, pm, worker):
    started = await start(worker)
    assert started.schedule.ping_url is None
    url = (await pm.get("/v1/schedules/sync")).ping_url
    await sh(f"{CURL} $URL", url)
    assert await states(pm) == ["active", "done"]
    assert await sh(f'{STATUS} -H "Authorization: Bearer {url[-36:]}" {server.url}/v1/tasks', url) == "401"


async def test_bad_pings_get_the_protocols_statuses_and_make_no_run(server, pm, url):
    tried = ["$URL/256", "$URL/-1", "$URL/begin", "$URL?rid=7", "$URL/start/x", f"{server.url}/ping/{KEY}"]
    line = "; ".join(f"{STATUS} {each}; echo" for each in [*tried, "-X DELETE $URL"])
    assert (await sh(line, url)).split() == ["400", "400", "400", "400", "404", "404", "405"]
    assert await runs(pm) == []


async def test_a_long_body_that_is_not_text_is_cut_and_loses_no_ping(pm, url):
    await sh(f"head -c 3000000 /dev/zero | {CURL} --data-binary @- $URL", url)
    assert (await last_report(pm)).summary == "\ufffd" * limits.PING_BODY_BYTES


async def test_the_rate_limit_is_exact_across_replicas(server, url):
    urls = [url, url.replace(server.url, (await server.another()).url)]
    answers = [await server.http.get(f"{urls[n % 2]}/log") for n in range(limits.PINGS_PER_MINUTE + 1)]
    assert [answer.status_code for answer in answers] == [200] * limits.PINGS_PER_MINUTE + [429]
    assert answers[-1].headers["Retry-After"] == "1"
    await server.advance(1)
    assert await sh(f"{CURL} $URL", url) == "OK"


async def test_rotating_or_removing_ends_the_old_url(pm, url):
    await sh(f"{CURL} $URL/start", url)
    rotated = (await pm.post("/v1/schedules/sync/ping-url")).ping_url
    assert [await sh(f"{STATUS} $URL", each) for each in (url, rotated)] == ["404", "200"]
    assert await states(pm) == ["done"]

    await pm.delete("/v1/schedules/sync")
    last = await expect(pm)
    assert (await pm.put("/v1/schedules/sync", cron="@daily", delivery=QUIET)).ping_url is None
    assert [await sh(f"{STATUS} $URL", each) for each in (rotated, last)] == ["404", "404"]
    with refused("wrong_schedule"):
        await pm.post("/v1/schedules/sync/ping-url")


async def test_the_url_is_in_no_row_log_ledger_or_lesser_readers_answer(server, pm, url, caplog):
    caplog.set_level(logging.DEBUG, "requal")
    url = (await pm.call("POST", "/v1/schedules/sync/ping-url", headers={"Idempotency-Key": "a"})).ping_url
    await pm.call("POST", "/v1/schedules/sync/pause", headers={"Idempotency-Key": "b"})
    await sh(f'for s in start log 999 1; do {STATUS} -d "+ curl $URL" $URL/$s; done', url)
    reader = await server.actor("reader", "observer", "worker", "reviewer", "approver")

    assert [found.ping_url for found in await pm.list("/v1/schedules")] == [url]
    read = [await reader.list("/v1/schedules"), await reader.get("/v1/schedules/sync")]
    kept = "\n".join(
        [await all_traces(server), caplog.text, str(read), (await pm.send("GET", "/metrics")).text]
    )
    assert "+ curl" in kept and "POST /ping/{address:path} 400" in kept
    assert url[-36:] not in kept


async def test_the_url_starts_with_the_public_one(server, pm, url):
    public = await server.another(public_url="https://requal.example/")
    assert (
        await pm.on(public).get("/v1/schedules/sync")
    ).ping_url == f"https://requal.example/ping/{url[-36:]}"


@given(st.uuids(), st.integers(0, 255), st.uuids(), st.sampled_from([str, str.upper]), st.booleans())
def test_a_well_formed_ping_is_read_as_it_was_written(key, code, rid, case, slash):
    ping = pings.parse(f"{case(str(key))}/{code}{'/' * slash}", case(str(rid)))
    assert ping == pings.Ping(str(key), "failed" if code else "succeeded", code, str(rid))


@given(st.text() | st.integers().map(str) | st.from_regex(r"\d{1,4}/?"), st.none() | st.text())
def test_any_other_is_refused_without_quoting_the_key(suffix, rid):
    try:
        ping = pings.parse(f"{KEY}/{suffix}", rid)
    except Refused as refusal:
        assert refusal.code in ("invalid_request", "not_found") and KEY not in refusal.problem.detail
    else:
        word = suffix.removesuffix("/")
        assert word in ("", "start", "fail", "log") or (word.isascii() and int(word) == ping.exit_code < 256)


@given(st.binary(), st.integers(0, 80))
def test_any_body_makes_a_report_with_no_part_of_the_key(noise, before_cut):
    body = (
        (noise + b"x" * limits.PING_BODY_BYTES)[: limits.PING_BODY_BYTES - before_cut] + KEY.encode() + noise
    )
    report = pings.report_of(pings.Ping(KEY, "failed"), pings.output_of(body, KEY))
    assert KEY[:8] not in report.model_dump_json() and "\0" not in report.summary
    assert len(report.summary) <= limits.PING_BODY_BYTES
