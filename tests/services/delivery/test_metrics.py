from prometheus_client.parser import text_string_to_metric_families

from tests.harness.clock import slow_clock


async def scrape(actor):
    families = text_string_to_metric_families((await actor.send("GET", "/metrics")).text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


async def test_metrics_show_what_is_bad_in_this_workspace_only(server, admin, pm, worker, receiver):
    await slow_clock(server)
    receiver.answers["ops"] = 410
    await receiver.channel(admin, topics=[])
    await admin.within("elsewhere").create("theirs", queue="private")
    await pm.put("/v1/schedules/sync", kind="expect", every_seconds=60, delivery={"channel": "ops"})
    await pm.create("digest", delivery={"channel": "ops"})
    await pm.create("lost")
    await worker.run("digest")
    await worker.claim("lost")
    await server.advance(120)
    await server.sweep("outbox", "schedules")

    found = await scrape(pm)

    assert found["requal_undelivered_results", "default"] == 1
    assert found["requal_attempts", "lost", "default"] == 1
    assert found["requal_tasks", "default", "review", "default"] == 1
    assert found["requal_incidents", "missed_run", "critical", "detected", "default"] == 1
    assert found["requal_channel_broken", "ops", "default"] == 1
    assert found["requal_schedule_missed", "sync", "default"] == 1
    assert (found["requal_health_passing", "database"], found["requal_health_passing", "channels"]) == (1, 0)
    assert not any("private" in series for series in found)


async def test_requests_are_counted_by_route_and_never_by_what_a_caller_wrote(server, pm):
    for name in "ab":
        await pm.send("GET", f"/v1/tasks/{name}")
        await pm.send("PROPFIND", f"/{name}")
        await pm.send("GET", f"/gateway/{name}/x")

    found = await scrape(pm)

    assert found["requal_request_seconds_count", "GET", "/v1/tasks/{task_id}", "404"] == 2
    assert found["requal_request_seconds_count", "OTHER", "(no route)", "404"] == 2
    assert found["requal_request_seconds_count", "GET", "/gateway/{address:path}", "403"] == 2
