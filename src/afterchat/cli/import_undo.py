import click

from afterchat.cli import flags, output
from afterchat.cli.base import Command, ask, is_agent, run

_PROJECT = click.option("-p", "--project", metavar="KEY", help="Default: this repository's project.")


@click.command("list", cls=Command, runs="list_imports")
@_PROJECT
@click.option("--before", type=int, metavar="NUMBER", help="Only the imports before this one.")
def list_(project: str | None, before: int | None) -> None:
    """List the imports, the newest first."""
    run("list_imports", {"project": project, "before": before})


@click.command(cls=Command, runs="undo_import")
@click.argument("number", type=int, required=False)
@_PROJECT
@click.option("--dry-run", is_flag=True, help="Only show what would be reversed.")
def undo(number: int | None, project: str | None, dry_run: bool) -> None:
    """Undo an import or a merge: delete what it added, and reverse what it changed.

    NUMBER is in the import's report and in `afterchat import list`. The default is your last import. Whatever somebody
    has worked on since is kept.
    """
    is_asked = flags.situation().reads_a_terminal and not is_agent()
    # The last import is fixed by its number first, so that a call which is sent twice cannot undo two.
    if dry_run or is_asked or number is None:
        preview = ask("undo_import", {"number": number, "project": project})
        if dry_run or preview.of.is_undone:
            output.show(preview)
            return
        if is_asked:
            output.show_before_asking(preview)
        number = preview.of.number
    run("undo_import", {"number": number, "apply": True}, question="Undo it?")
