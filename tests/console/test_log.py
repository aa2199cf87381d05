async def test_a_tasks_page_shows_its_latest_log_as_text_and_leads_to_earlier_ones(console, pm, worker):
    await pm.create("a", max_attempts=2, backoff_seconds=0)
    for line in ("<x-evil>first", "second"):
        held = await worker.claim("a")
        await worker.act(held, "logs", lines=[line], cut=2)
        await worker.report(held, "failed")
    latest = await console.open("/console/tasks/a")
    assert "second" in latest.text and "[2 lines cut]" in latest.text and "first" not in latest.text

    (link,) = [link for link in latest.having("a", "href") if link.endswith("#log")]
    assert "<x-evil>first" in (await console.open(link)).text
