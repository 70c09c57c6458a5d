"""What the commands for tasks, notes and files share."""

from typing import Any

import click

from afterchat.cli import flags, options, reading
from afterchat.cli.base import get_fields, run
from afterchat.errors import AfterchatError, Refused
from afterchat.messages import say


def save(operation: str, arguments: dict[str, Any], field: str) -> None:
    """Create or update a record. With --edit, the field is first written in the user's editor."""
    if not arguments.pop("edit"):
        run(operation, arguments)
        return
    flags.require_own_process()
    record = get_fields(arguments["ref"]) if "ref" in arguments else {}
    written = _edit(arguments.get(field) or record.get(field, ""))
    if record:
        arguments["if_revision"] = arguments["if_revision"] or record.get("revision")
        if not written.strip():
            arguments["clear"].append(field)
    try:
        run(operation, {**arguments, field: written})
    except AfterchatError as error:
        import tempfile

        with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="afterchat-", suffix=".md", delete=False) as f:
            f.write(written)
        raise Refused(say("{}\nWhat you wrote is kept in {}", error, f.name)) from None


def _edit(text: str) -> str:
    written = click.edit(text, extension=".md", require_save=False) or ""
    # click ends the text with a newline for the editor's sake.
    return written if text.endswith("\n") else written.removesuffix("\n")


def add_shared_commands(group: click.Group, noun: str) -> None:
    operation = f"update_{noun}"
    ref = options.ref_argument("ref", noun)

    @group.command(help=f"Move a {noun} to another project. It gets a new ref, and the old one still works.")
    @ref
    @options.ref_argument("key", "project")
    def move(ref: str, key: str) -> None:
        run(operation, {"ref": ref, "move_to": key})

    @group.command(help=f"Go back to an earlier revision of a {noun}, saved as a new revision.")
    @ref
    @click.argument("revision", type=click.IntRange(min=1))
    def revert(ref: str, revision: int) -> None:
        run(operation, {"ref": ref, "revert_to": revision, "if_revision": get_fields(ref).get("revision")})

    add_deleting(group, noun)


def add_deleting(group: click.Group, noun: str) -> None:
    operation = f"update_{noun}"
    ref = options.ref_argument("ref", noun)
    group.add_command(reading.show)

    @group.command(help=f"Hide a {noun}. `restore` undoes it.")
    @ref
    def delete(ref: str) -> None:
        run(operation, {"ref": ref, "deleted": True})

    @group.command(help=f"Bring a deleted {noun} back.")
    @ref
    def restore(ref: str) -> None:
        run(operation, {"ref": ref, "deleted": False})
