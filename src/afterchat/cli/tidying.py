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
    """List decisions on one subject, duplicates, and notes about files that are gone.

    Each comes with the commands that settle it. Nothing is asked, and nothing changes by itself.
    """
    if not click.get_current_context().invoked_subcommand:
        run("tidy", arguments)


@tidy.command()
@click.argument("note")
@_others
def replace(note: str, others: tuple[str, ...]) -> None:
    """Say that NOTE holds, and replaces the others."""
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
    """Keep the notes beside one another, or a single one although its files are gone."""
    run("settle", {"how": "keep", "notes": notes})


@tidy.command()
@_notes
def reopen(notes: tuple[str, ...]) -> None:
    """Take back a replace, a merge or a keep among these notes."""
    run("settle", {"how": "reopen", "notes": notes})
