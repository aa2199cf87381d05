"""The root command, which gathers the commands of every module in `requal.cli.commands`."""

import importlib
import pkgutil

import click

from requal import __version__
from requal.cli import commands


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="requal")
def main() -> None:
    """A recovery control plane for AI agents."""


for _module in pkgutil.iter_modules(commands.__path__):
    for _command in importlib.import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        main.add_command(_command)
