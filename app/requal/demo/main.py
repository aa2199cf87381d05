"""The demo from start to end."""

import importlib
import math
import time
from collections.abc import Sequence

from requal.cli.output import Output
from requal.cli.text import counted
from requal.demo import samples
from requal.demo.processes import Service
from requal.demo.transcript import Transcript
from requal.demo.waiting import DemoFailed, interruptions_deferred, wait_for
from requal.demo.workspace import DemoWorkspace


def run(scenarios: Sequence[str], out: Output, *, keep: bool) -> None:
    """`scenarios` names modules of `requal.demo.scenarios`."""
    started, transcript = time.monotonic(), Transcript(out)
    out.line("Starting a throw-away Requal, on a real Postgres. Every answer below is the service's own.")
    with interruptions_deferred(), Service() as service:
        for name in scenarios:
            with DemoWorkspace(service) as demo:
                importlib.import_module(f"requal.demo.scenarios.{name}").run(demo, transcript)
        seconds = time.monotonic() - started
        out.line()
        out.line(
            f"All {counted(transcript.checks, 'answer')} were as they must be, in {seconds:.0f} s.",
            "bold green",
        )
        if keep:
            _keep(service, out)
    if not keep:
        out.next_steps(
            [("Look around in the console:", ["demo", "--keep"]), ("Run a server of your own:", ["serve"])]
        )


def _keep(service: Service, out: Output) -> None:
    with DemoWorkspace(service) as demo:
        samples.create(demo)
    out.heading("The server is still up, with things for you to decide")
    out.fields({"Console": f"{service.url}/console", "Token": service.tokens["admin"]})
    out.line()
    out.line("Or, in another terminal:")
    out.line(f"  export REQUAL_URL={service.url} REQUAL_TOKEN={service.tokens['admin']}", "cyan")
    out.line("  requal inbox", "cyan")
    out.line()
    out.line("Ctrl-C ends it, and deletes its data.")
    try:
        wait_for("the server to end", lambda: not service.is_running, math.inf)
    except KeyboardInterrupt:
        return  # which is how it is meant to end
    raise DemoFailed("The server has ended by itself.")
