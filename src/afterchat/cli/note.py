from typing import Any

import click

from afterchat.cli import base, options, records
from afterchat.cli.base import Group, run
from afterchat.domain import vocabulary

_ref = options.ref_argument("ref", "note")
_kind = options.word("-k", "--kind", among=vocabulary.NOTE_KINDS)
_tier = options.word(
    "--tier", among=("pinned", "desk", "archive"), help="Briefings have pinned notes in full, and no archived ones."
)
_fields = base.options(
    options.long_texts_of("note"),
    _kind,
    options.several("--supersedes", metavar="REF", help="A note that this one replaces."),
    _tier,
    options.several("--path", "--paths", "paths", metavar="PATH", help="A path or glob that the note is about."),
)


@click.group(cls=Group)
def note() -> None:
    """Save, list and change notes, such as decisions and rules."""


@note.command(runs="create_note")
@click.argument("title")
@base.options(options.project, _fields, options.tags, options.link, options.edit)
def add(**arguments: Any) -> None:
    """Create a note. With --project GLOBAL it shows in every project."""
    records.save("create_note", arguments, "body")


@note.command("list")
@base.options(options.project, _kind, _tier, options.tags, options.limit, options.cursor)
@options.word("-s", "--status", among=("open", "superseded", "deleted", "all"))
def list_(**arguments: Any) -> None:
    """List current notes, newest first."""
    run("list_items", {"type": "note", **arguments})


@note.command(runs="update_note")
@base.options(_ref, _fields, options.editing)
@options.text("--append", help="Text to add at the end.")
@click.option("--old-text", help="An exact passage to replace. It must occur once.")
@click.option("--new-text", help="The text that replaces --old-text.")
@click.option("--superseded-by", metavar="REF", help="The note that replaces this one.")
def edit(**arguments: Any) -> None:
    """Change a note. With --edit, its body opens in $EDITOR."""
    records.save("update_note", arguments, "body")


@note.command(context_settings=options.ANY_TEXT)
@_ref
@options.text_argument
def append(ref: str, text: str) -> None:
    """Add to a note's end. A TEXT of - reads standard input."""
    run("update_note", {"ref": ref, "append": text})


records.add_shared_commands(note, "note")
