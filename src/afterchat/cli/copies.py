import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from afterchat import config
from afterchat.cli import options, output
from afterchat.cli.base import Command, caller
from afterchat.errors import NeedsConsent, Refused

if TYPE_CHECKING:
    from afterchat.schemas.copies import Copied
    from afterchat.schemas.imports import ImportReport

_path = click.argument("path", type=click.Path(path_type=Path, readable=False))


@contextmanager
def _local_store(purpose: str, *, with_accounts: bool = False, opened: bool = True) -> Iterator[None]:
    from afterchat.ops import gateway

    if config.server_url():
        raise Refused(f"AFTERCHAT_URL names a server, and {purpose} needs the store itself. Run it on that machine.")
    gateway.load(web=with_accounts)
    with ExitStack() as stack:
        if opened:
            stack.enter_context(gateway.using_store())
        stack.enter_context(output.operation_progress())
        yield


def _show(result: "Copied") -> None:
    output.show(result)
    if result.lost:
        click.get_current_context().exit(1)


@click.command(cls=Command)
@_path
@options.several(
    "-p", "--project", metavar="KEY", help="Only this project. Such an export can be imported, but not restored."
)
def export(path: Path, project: list[str]) -> None:
    """Export the store to a new folder of Markdown and JSON Lines, without passwords, tokens or credentials.

    A PATH that ends in .zip gives one file. Nothing is overwritten. If the store has lost a file's bytes, the rest is
    still written, and the exit code is 1.
    """
    with _local_store("an export"):
        from afterchat.ops.copies import exporting

        result = exporting.export(caller(writes=False), path.absolute(), list(project or ()))
    _show(result)


@click.command(cls=Command)
@click.argument("path", type=click.Path(readable=False))
@click.option("--with-key", is_flag=True, help="Include the key, so anyone with the file can read credentials.")
def backup(path: str, with_key: bool) -> None:
    """Back up the whole store to one file. Others can keep working meanwhile.

    If PATH is a folder, the file is named by the time. Nothing is overwritten. If the store has lost a file's bytes,
    the rest is still written, and the exit code is 1.
    """
    from afterchat.ops.copies import on_disk

    with _local_store("a backup", with_accounts=True):
        from afterchat.ops.copies import exporting

        is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112  It never raises.
        file = Path(path, f"{on_disk.dated('afterchat')}.zip" if is_folder else "")
        result = exporting.backup(caller(writes=False), file.absolute(), with_key=with_key)
    _show(result)


@click.command(cls=Command)
@_path
@click.option("--accept-damage", is_flag=True, help="Restore even if the backup's ledger is not valid.")
@click.option("--revoke-all", is_flag=True, help="Also revoke every agent, person, runner, credential and token in it.")
def restore(path: Path, accept_damage: bool, revoke_all: bool) -> None:
    """Replace the store with a backup or an export, from either database.

    It is checked first, and what the store held is kept in backups/ in the data folder. The daily backups are there
    too. What was revoked or purged since the copy was made stays so.
    """
    from afterchat.ops.copies import opening
    from afterchat.warm import control

    def attempt(question: str | None = None) -> "Copied":
        who = caller(writes=False, question=question)
        with _local_store("a restore", with_accounts=True, opened=False), opening.reading(path) as copy:
            from afterchat.ops.copies import restoring

            restored = restoring.restore(who, copy, accept_damage=accept_damage, revoke_all=revoke_all)
        # What it keeps in memory is of the former store.
        control.stop_unless_a_server()
        return restored

    try:
        _show(attempt())
    except NeedsConsent as error:
        if not sys.stdin.isatty():
            raise
        _show(attempt(f"This will {error.deed}. Continue?"))


def merged(path: Path, project: str | None, *, dry_run: bool) -> "ImportReport":
    from afterchat.ops.copies import opening

    with _local_store("importing an export"), opening.reading(path) as copy:
        from afterchat.ops.copies import merging

        return merging.merge(caller(writes=False), copy, project, dry_run=dry_run)
