from requal.demo.target import CountingTarget, Fault
from requal.demo.transcript import Transcript
from requal.demo.waiting import wait_for
from requal.demo.workspace import DemoWorkspace, deployment

_FAULTS: dict[str, Fault] = {"web": "dropped", "api": "late", "db": "reply_lost"}


def run(demo: DemoWorkspace, out: Transcript) -> None:
    out.open(
        "Approved, timed out, deployed twice",
        "An approved deployment timed out, so the agent sent it again. The first one had gone through.",
    )
    prod = demo.serve(CountingTarget(final_negatives=True))
    _time_out(demo, out, prod)
    _look_up(demo, out, prod)
    _call_a_person(demo, out)


def _time_out(demo: DemoWorkspace, out: Transcript, prod: CountingTarget) -> None:
    out.say(
        "ADMIN approves three deployments, and all time out. The request for web is dropped, that for api is "
        "still on its way, and db is deployed but its reply is lost. The agent cannot tell which is which."
    )
    for name, fault in _FAULTS.items():
        prod.fail_next(name, fault)
        demo.create(name, f"Deploy {name}", queue="deploys", input=deployment(prod, name, timeout=0.5))
    demo.start_worker("deploys", "echo")
    for name in _FAULTS:
        demo.approve(name)
    for name in _FAULTS:
        demo.operation(name, "unknown")
        demo.when(name, "inbox")
    out.check(
        "Operations of web, api and db", [demo.operation(name).state for name in _FAULTS], ["unknown"] * 3
    )
    out.check("Times deployed, as prod counts them", [prod.count(name) for name in _FAULTS], [0, 0, 1])
    demo.admin.recoveries.run(list(_FAULTS), reason="Try again.")
    with out.refusal("A retry, even under ADMIN's own grant", "not_dispatchable", quote=True):
        demo.agent.attempts.claim_task("db")


def _look_up(demo: DemoWorkspace, out: Transcript, prod: CountingTarget) -> None:
    out.say("ADMIN tells Requal where to ask prod. At first, prod's index lags.")
    for name in _FAULTS:
        prod.lag(name, 1)
    demo.admin.targets.set("prod", lookup_url=prod.lookup_url, rejects_late_requests=True)
    wait_for("a lookup of db", lambda: demo.operation("db").lookups)
    db = demo.operation("db")
    out.check(f"prod says {db.lookups[0].finding} of db, which stays", db.state, "unknown")

    for name in _FAULTS:
        demo.when(name, "review")
        settled = demo.operation(name)
        label = f"prod says {settled.lookups[-1].finding} of {name}"
        outcome = "sent again" if len(prod.requests(name)) > 1 else "not sent again"
        out.check(label, outcome, "not sent again" if name == "db" else "sent again")

    out.say("The first request for api arrives at last. prod refuses its key, as absent_final promised.")
    prod.release("api")
    out.check("Times deployed, as prod counts them", [prod.count(name) for name in _FAULTS], [1, 1, 1])


def _call_a_person(demo: DemoWorkspace, out: Transcript) -> None:
    out.say("One more times out, at a target that cannot be asked.")
    legacy = demo.serve(CountingTarget())
    legacy.fail_next("billing", "reply_lost")
    given = deployment(legacy, "billing", to="mainframe", timeout=0.5)
    demo.create("billing", "Deploy billing", queue="deploys", input=given)
    demo.approve("billing")
    incident = demo.incident("billing", "unknown_operation")
    awaiting = [operation.task_id for operation in demo.admin.inbox().unknown_operations]
    out.check("It stays unknown, in ADMIN's inbox", awaiting, ["billing"], incident.title)
    demo.when("billing", "inbox")
