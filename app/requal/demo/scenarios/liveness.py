from requal.demo.transcript import Transcript
from requal.demo.workspace import DemoWorkspace


def run(demo: DemoWorkspace, out: Transcript) -> None:
    out.open("Green health, dead work", "An agent hung for eight hours, and /health answered 200 all along.")

    out.say("Two workers take a task each. One wedges but keeps heartbeating. The other gets kill -9.")
    demo.create("index", "Index the manual", input={"hangs": True}, stall_seconds=2)
    demo.create("crawl", "Crawl the changelog", input={"hangs": True})
    demo.start_worker("index", "alpha")
    doomed = demo.start_worker("crawl", "bravo")
    demo.started("crawl")
    doomed.kill()

    stalled, lost = demo.incident("index", "stalled"), demo.incident("crawl", "lost")
    wedged, killed = demo.pm.tasks.liveness("index"), demo.pm.tasks.liveness("crawl")
    out.check("Health of the service", demo.pm.health().status, "pass")
    out.check("Liveness of the wedged task", wedged.verdict, "stalled", wedged.detail)
    out.check("Liveness of the killed task", killed.verdict, "lost", killed.detail)
    for incident in (stalled, lost):
        out.check(f"Incident: {incident.title}", incident.state, "detected")

    demo.unhang(wedged.attempt_id)
    demo.when("index", "review")
