async def test_a_page_follows_a_log_into_the_next_attempt_and_each_is_there_whole(console, pm, worker):
    await pm.create("a", max_attempts=2, backoff_seconds=0)
    (address,) = (await console.open("/console/tasks/a")).having("section", "data-next")

    async def new_lines():
        nonlocal address
        lines, wait = [], 0
        while not wait:
            answer = (await console.http.get(address)).json()
            lines += [line["text"] for line in answer["lines"]]
            address, wait = answer["next"], answer["wait"]
        return lines

    assert await new_lines() == []
    first, many = await worker.claim("a"), [f"line {number}" for number in range(2500)]
    await worker.act(first, "logs", lines=many)
    assert await new_lines() == ["[Attempt 1]", *many]
    await worker.act(first, "logs", lines=["<x-evil>\u202elast"], cut=2)
    await worker.report(first, "failed")
    await worker.act(await worker.claim("a"), "logs", lines=["second"])
    ending = ["[2 lines cut]", "<x-evil>⟨U+202E⟩last"]
    assert await new_lines() == [*ending, "[Attempt 2]", "second"]

    page = await console.open("/console/tasks/a")
    assert "[Attempt 2] second" in page.text and "line 7" not in page.text
    whole = await console.http.get([link for link in page.links if "/logs/" in link][-1])
    assert whole.headers["content-type"].startswith("text/plain")
    assert whole.text.splitlines() == [*many, *ending]
