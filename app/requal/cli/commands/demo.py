import click

from requal.cli.errors import Exit, Failure

SCENARIOS = ("liveness", "recovery", "delivery", "effects", "gateway", "stop")


@click.command()
@click.argument(
    "scenarios", nargs=-1, type=click.Choice(SCENARIOS, case_sensitive=False), metavar="[SCENARIO]..."
)
@click.option(
    "--keep", is_flag=True, help="Then leave the server up until Ctrl-C, to look around its console."
)
def demo(scenarios: tuple[str, ...], keep: bool) -> None:
    """Play six real failures against a throw-away server.

    It starts a server and workers of its own, touches none of your data, and leaves nothing behind. Each
    scenario checks what it shows, and the exit code is 1 if the service misbehaves.

    \b
    liveness  A wedged worker and a killed one, under green health.
    recovery  A recovery under a grant, and a release with its proof.
    delivery  Runs that fail, overrun, never start, or reach nobody.
    effects   Deployments that time out, and happen once.
    gateway   Refunds by an agent that never holds the key.
    stop      A stop that holds, through kill -9 of the server.
    """
    from requal.cli.output import Output
    from requal.contract.errors import RequalError
    from requal.demo import main
    from requal.demo.waiting import DemoFailed

    try:
        main.run(list(dict.fromkeys(scenarios or SCENARIOS)), Output(), keep=keep)
    except (DemoFailed, RequalError) as error:
        raise Failure(f"The demo failed. {error}", Exit.NOT_GOOD) from None


COMMANDS = [demo]
