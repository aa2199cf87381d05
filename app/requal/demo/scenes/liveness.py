from requal.demo.narrator import Narrator
from requal.demo.stage import Stage


def play(stage: Stage, tell: Narrator) -> None:
    tell.open("Green health, dead work", "An agent hung for eight hours, and /health answered 200 all along.")

    tell.say("Two workers take a task each. One wedges but keeps heartbeating. The other gets kill -9.")
    stage.create("index", "Index the manual", input={"hangs": True}, stall_seconds=2)
    stage.create("crawl", "Crawl the changelog", input={"hangs": True})
    stage.start_worker("index", "alpha")
    doomed = stage.start_worker("crawl", "bravo")
    stage.started("crawl")
    doomed.kill()

    stalled, lost = stage.incident("index", "stalled"), stage.incident("crawl", "lost")
    wedged, killed = stage.pm.tasks.liveness("index"), stage.pm.tasks.liveness("crawl")
    tell.check("Health of the service", stage.pm.health().status, "pass")
    tell.check("Liveness of the wedged task", wedged.verdict, "stalled", wedged.detail)
    tell.check("Liveness of the killed task", killed.verdict, "lost", killed.detail)
    for incident in (stalled, lost):
        tell.check(f"Incident: {incident.title}", incident.state, "detected")

    stage.unhang(wedged.attempt_id)
    stage.when("index", "review")
