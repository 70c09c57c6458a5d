from typing import Any

import click

from afterchat.cli import options
from afterchat.cli.base import Group, run

_others = click.argument("others", nargs=-1, required=True, metavar="OTHER...")
_notes = click.argument("notes", nargs=-1, required=True, metavar="NOTE...")


@click.group(cls=Group, invoke_without_command=True, runs="tidy")
@options.project
@options.limit
def tidy(**arguments: Any) -> None:
    """Find conflicting decisions, duplicate notes, and notes about removed files.

    This changes nothing, and prints the commands that resolve each finding. Notes are compared within each project,
    archived ones included, by their title and first paragraph. Finding removed files needs a checkout.
    """
    if not click.get_current_context().invoked_subcommand:
        run("tidy", arguments)


@tidy.command()
@click.argument("note")
@_others
def replace(note: str, others: tuple[str, ...]) -> None:
    """Mark the other notes as replaced by NOTE."""
    run("settle", {"how": "replace", "notes": [note, *others]})


@tidy.command()
@click.argument("note")
@_others
def merge(note: str, others: tuple[str, ...]) -> None:
    """Add the others' texts, tags, paths and links to NOTE, which then replaces them."""
    run("settle", {"how": "merge", "notes": [note, *others]})


@tidy.command()
@_notes
def keep(notes: tuple[str, ...]) -> None:
    """Stop listing these notes as a finding, until one of them is rewritten.

    Name a single note to keep it although its files are gone.
    """
    run("settle", {"how": "keep", "notes": notes})


@tidy.command()
@_notes
def reopen(notes: tuple[str, ...]) -> None:
    """Undo a replace, a merge or a keep among these notes. Merged text stays."""
    run("settle", {"how": "reopen", "notes": notes})
