"""A program written against 0.1.0. It must go on working as it is."""

from contextlib import suppress

from requal import Client, LeaseLost, OperationUnknown, Worker

admin = Client()
agent = Client(agent=True)


def work(handler, queue):
    Worker(handler, queue, max_tasks=1).run()


def state_of(task):
    return admin.tasks.status(task).state


def an_effect_a_review_and_a_dependant():
    def ship(job):
        job.progress("shipping")
        job.checkpoint({"step": 1})
        return job.effect(lambda permit: permit.arguments, key="k", target="prod", action="ship", arguments=7)

    admin.policies.set("allow", target="prod")
    admin.tasks.create("Ünïcode 😀", id="dev", queue="dev")
    admin.tasks.create("QA", id="qa", queue="qa", prerequisites=[{"task": "dev", "condition": "accepted"}])
    work(ship, "dev")
    admin.tasks.review("dev", admin.tasks.get("dev").report_id, "accept")
    work(lambda job: job.upstream["dev"] * 6, "qa")
    assert admin.reports.get(admin.tasks.get("qa").report_id).output == 42


def a_failure_and_its_recovery():
    admin.tasks.create("Flaky", id="flaky", queue="flaky", review="waived")
    work(lambda job: 1 / 0, "flaky")
    assert state_of("flaky") == "failed"
    [incident] = admin.incidents.list().all()
    admin.incidents.acknowledge(incident.id)
    admin.recoveries.run(["flaky"], reason="Once more.")
    work(lambda job: "fine", "flaky")
    assert state_of("flaky") == "done"
    assert admin.incidents.close(incident.id).state == "closed"


def an_approval_a_question_and_an_unknown_outcome():
    admin.tasks.create("Refund", id="refund")
    attempt = agent.attempts.claim_task("refund")
    question = agent.questions.ask(attempt.id, "How much?")
    admin.questions.answer(question.id, "5")
    refund = {"key": "refund", "target": "bank", "action": "refund", "arguments": {"amount": 5}}
    operation = agent.operations.propose(attempt.id, **refund)
    admin.operations.approve(operation.id, operation.digest)
    permit = attempt.permit(**refund)
    attempt.record(permit.operation_id, permit.send, "unknown", error="It timed out.")
    with suppress(OperationUnknown):
        attempt.permit(**refund)
        raise AssertionError("It was permitted again.")
    attempt.report("failed", error="Its outcome is unknown.")
    assert admin.operations.resolve(operation.id, "succeeded", reason="Seen.").state == "succeeded"


def a_forced_stop_and_a_schedule():
    admin.tasks.create("Endless", id="endless")
    attempt = agent.attempts.claim_task("endless")
    admin.tasks.stop("endless")
    assert attempt.heartbeat().directive == "stop"
    assert admin.tasks.stop("endless", force=True, reason="It hangs.").state == "stopped"
    with suppress(LeaseLost):
        attempt.heartbeat()
        raise AssertionError("It kept its lease.")
    admin.schedules.set(
        "yearly", cron="0 3 1 1 *", task={"title": "Yearly"}, delivery={"mode": "not_required"}
    )


def everything_can_be_read():
    lists = (admin.operations, admin.questions, admin.incidents, admin.grants, admin.schedules, admin.events)
    for resource in (*lists, admin.principals, admin.policies):
        assert list(resource.list())
    for resource in (admin.queues, admin.workers):  # which may be empty as yet
        list(resource.list())
    for task in admin.tasks.list():
        assert admin.tasks.status(task.id).id == admin.tasks.get(task.id).id
        assert list(admin.tasks.attempts(task.id))
    assert admin.summary().queues
    assert admin.inbox()


an_effect_a_review_and_a_dependant()
a_failure_and_its_recovery()
an_approval_a_question_and_an_unknown_outcome()
a_forced_stop_and_a_schedule()
everything_can_be_read()
admin.tasks.create("Left for later", id="later", queue="later", review="waived")
