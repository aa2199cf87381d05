from requal.demo.narrator import Narrator
from requal.demo.stage import Stage, deployment
from requal.demo.target import CountingTarget, Fault
from requal.demo.waiting import wait_for

_FAULTS: dict[str, Fault] = {"web": "dropped", "api": "late", "db": "reply_lost"}


def play(stage: Stage, tell: Narrator) -> None:
    tell.open(
        "Approved, timed out, deployed twice",
        "An approved deployment timed out, so the agent sent it again. The first one had gone through.",
    )
    prod = stage.serve(CountingTarget(final_negatives=True))
    _time_out(stage, tell, prod)
    _look_up(stage, tell, prod)
    _call_a_person(stage, tell)


def _time_out(stage: Stage, tell: Narrator, prod: CountingTarget) -> None:
    tell.say(
        "ADMIN approves three deployments, and all time out. The request for web is dropped, that for api is "
        "still on its way, and db is deployed but its reply is lost. The agent cannot tell which is which."
    )
    for name, fault in _FAULTS.items():
        prod.fail_next(name, fault)
        stage.create(name, f"Deploy {name}", queue="deploys", input=deployment(prod, name, timeout=0.5))
    stage.start_worker("deploys", "echo")
    for name in _FAULTS:
        stage.approve(name)
    for name in _FAULTS:
        stage.operation(name, "unknown")
        stage.when(name, "inbox")
    tell.check(
        "Operations of web, api and db", [stage.operation(name).state for name in _FAULTS], ["unknown"] * 3
    )
    tell.check("Times deployed, as prod counts them", [prod.count(name) for name in _FAULTS], [0, 0, 1])
    stage.admin.recoveries.run(list(_FAULTS), reason="Try again.")
    with tell.refusal("A retry, even under ADMIN's own grant", "not_dispatchable", quote=True):
        stage.agent.attempts.claim_task("db")


def _look_up(stage: Stage, tell: Narrator, prod: CountingTarget) -> None:
    tell.say("ADMIN tells Requal where to ask prod. At first, prod's index lags.")
    for name in _FAULTS:
        prod.lag(name, 1)
    stage.admin.targets.set("prod", lookup_url=prod.lookup_url, rejects_late_requests=True)
    wait_for("a lookup of db", lambda: stage.operation("db").lookups)
    db = stage.operation("db")
    tell.check(f"prod says {db.lookups[0].finding} of db, which stays", db.state, "unknown")

    for name in _FAULTS:
        stage.when(name, "review")
        settled = stage.operation(name)
        label = f"prod says {settled.lookups[-1].finding} of {name}"
        outcome = "sent again" if len(prod.requests(name)) > 1 else "not sent again"
        tell.check(label, outcome, "not sent again" if name == "db" else "sent again")

    tell.say("The first request for api arrives at last. prod refuses its key, as absent_final promised.")
    prod.release("api")
    tell.check("Times deployed, as prod counts them", [prod.count(name) for name in _FAULTS], [1, 1, 1])


def _call_a_person(stage: Stage, tell: Narrator) -> None:
    tell.say("One more times out, at a target that cannot be asked.")
    legacy = stage.serve(CountingTarget())
    legacy.fail_next("billing", "reply_lost")
    given = deployment(legacy, "billing", to="mainframe", timeout=0.5)
    stage.create("billing", "Deploy billing", queue="deploys", input=given)
    stage.approve("billing")
    incident = stage.incident("billing", "unknown_operation")
    awaiting = [operation.task_id for operation in stage.admin.inbox().unknown_operations]
    tell.check("It stays unknown, in ADMIN's inbox", awaiting, ["billing"], incident.title)
    stage.when("billing", "inbox")
