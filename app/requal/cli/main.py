"""The root command, which gathers the commands of every module in `requal.cli.commands`."""

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from requal import __version__
from requal.cli import commands
from requal.cli.errors import one_line_errors
from requal.cli.options import connection_options

_OBJECTS_PER_COLLECTION = 5_000

# By what a person is doing.
SECTIONS = {
    "Get started": "demo serve",
    "Create work": "submit tasks schedules",
    "Run work": "worker yield reviewer run claude codex opencode",
    "See what is happening": "status logs summary usage incidents deliveries workers events",
    "Decide what awaits you": "inbox review operations questions",
    "Recover or stop work": "recover grants stop queues skill",
    "Set up a workspace": "apply config workspace policy secrets targets channels push-workers",
    "Manage access": "login logout whoami principals tokens",
    "Look after the server": "health migrate backup restore restored rotate-key",
    "Check records": "decisions export verify audit",
}


class _Root(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, names in SECTIONS.items():
            rows = [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in names.split()]
            with formatter.section(title):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors():
            return super().invoke(ctx)


@click.group(
    "requal",
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="The token comes from REQUAL_TOKEN, from `requal login`, or from a local server's data directory.",
)
@click.version_option(__version__, prog_name="requal")
@connection_options
def main() -> None:
    """A recovery control plane for AI agents."""
    # Imports make objects that live to the end. Looking for garbage among them would slow every command.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


for _module in pkgutil.iter_modules(commands.__path__):
    for _command in importlib.import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        main.add_command(_command)
