"""The commands that run the server or open its database.

Each imports the server when it runs, so that the other commands start without it.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from requal.contract.locations import DEFAULT_HOST, DEFAULT_PORT

_data_dir = click.option(
    "--data-dir",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Holds the embedded database and the token files.",
    show_default="REQUAL_DATA_DIR, or the user's data directory",
)


@click.command()
@click.option("--host", default=DEFAULT_HOST, show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    default=DEFAULT_PORT,
    show_default=True,
    help="0 picks a free one.",
)
@_data_dir
@click.option(
    "--processes",
    type=click.IntRange(1, 64),
    metavar="N",
    default=1,
    show_default=True,
    help="Replicas on this port. Each uses at most one core.",
)
def serve(host: str, port: int, data_dir: Path | None, processes: int) -> None:
    """Migrate the database and run the service.

    It uses REQUAL_DATABASE_URL, or else runs an embedded Postgres in the data directory.
    """
    gc.set_threshold(100_000)  # Importing makes no garbage, and looking for it slows the start.
    with _one_line_errors():
        from requal.server.serve import serve

        serve(host, port, data_dir, processes)


@click.command()
@_data_dir
@click.option(
    "--restored", is_flag=True, help="Also do what `requal restored` does, before any server starts."
)
def migrate(data_dir: Path | None, restored: bool) -> None:
    """Bring the database's schema up to date, and exit."""
    with _one_line_errors():
        from requal.server.migrate import migrate

        click.echo(migrate(data_dir, restored=restored))


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@_data_dir
@click.option("--overwrite", is_flag=True, help="Replace FILE, once the new backup is complete.")
@click.option("--without-tokens", is_flag=True, help="Leave admin-token and worker-token out.")
def backup(file: Path, data_dir: Path | None, overwrite: bool, without_tokens: bool) -> None:
    """Copy the embedded database and its token files to FILE.

    The server may keep running. The secret key is left out: keep a copy of it apart.
    """
    with _one_line_errors():
        from requal.server.backup.create import backup

        click.echo(backup(file, data_dir, overwrite=overwrite, with_tokens=not without_tokens))


@click.command()
@click.argument("file", type=click.Path(path_type=Path, exists=True, dir_okay=False))
@_data_dir
@click.option(
    "--nothing-lost", is_flag=True, help="The backup was taken after the server last ran: do not pause."
)
def restore(file: Path, data_dir: Path | None, nothing_lost: bool) -> None:
    """Load a backup into a new data directory or an empty database.

    With REQUAL_DATABASE_URL set it goes into that database, which is the way from the embedded Postgres to
    an external one. It then does what `requal restored` does.
    """
    with _one_line_errors():
        from requal.server.backup.restore import restore

        click.echo(restore(file, data_dir, nothing_lost=nothing_lost))


@click.command("rotate-key")
@_data_dir
def rotate_key(data_dir: Path | None) -> None:
    """Give the embedded database a new secret key, from its next start."""
    with _one_line_errors():
        from requal.server.secret_keys import rotate

        click.echo(rotate(data_dir))


@contextmanager
def _one_line_errors() -> Iterator[None]:
    from requal.server.errors import SetupError

    try:
        yield
    except SetupError as error:
        raise click.ClickException(str(error)) from None


COMMANDS = [serve, migrate, backup, restore, rotate_key]
