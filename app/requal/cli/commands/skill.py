"""The recovery skill, for an agent that coordinates through MCP."""

from importlib.resources import files

import click


@click.command()
def skill() -> None:
    """Print the recovery skill for a coordinating agent.

    Save it as requal-recovery/SKILL.md in your agent's folder of skills.
    """
    text = (files("requal") / "skills" / "requal-recovery" / "SKILL.md").read_text(encoding="utf-8")
    click.echo(text, nl=False)


COMMANDS = [skill]
