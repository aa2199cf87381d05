from tests.services.tasks.support import await_children, child, delegate


async def test_a_person_goes_from_a_parent_to_its_children_and_back(console, pm, worker):
    await pm.create("plan", delegation={"max_tasks": 5, "queues": ["dev", "qa"]})
    await pm.create("stranger")
    await delegate(worker, plan := await worker.claim("plan"), child("one"), child("two"))
    await await_children(worker, plan)
    await worker.run("one")

    page = await console.open("/console/tasks/plan")
    assert "2, of which 1 open" in page.text
    assert "2 of 5 tasks used, to depth 1, in dev, qa" in page.text
    listed = await console.open("/console/tasks", parent="plan")
    assert any("parent=plan" in link for link in page.links)
    assert "/console/tasks/two" in listed.links and "/console/tasks/stranger" not in listed.links
    assert "/console/tasks/plan" in (await console.open("/console/tasks/two")).links
