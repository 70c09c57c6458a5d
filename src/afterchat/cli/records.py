"""The commands that several types of record have."""

import click

from afterchat.cli import options, reading
from afterchat.cli.base import ask, run


def add_shared_commands(group: click.Group, noun: str) -> None:
    operation = f"update_{noun}"
    ref = click.argument("ref", shell_complete=options.completing(noun))

    @group.command(help=f"Move a {noun} to another project. Its old ref still resolves.")
    @ref
    @click.argument("key", shell_complete=options.completing("project"))
    def move(ref: str, key: str) -> None:
        run(operation, {"ref": ref, "move_to": key})

    @group.command(help=f"Take a {noun} back to an earlier revision, as a new one.")
    @ref
    @click.argument("revision", type=click.IntRange(min=1))
    def revert(ref: str, revision: int) -> None:
        current = ask("get", {"refs": [ref]}).model_dump()["items"][0].get("revision")
        run(operation, {"ref": ref, "revert_to": revision, "if_revision": current})

    add_deleting(group, noun)


def add_deleting(group: click.Group, noun: str) -> None:
    operation = f"update_{noun}"
    ref = click.argument("ref", shell_complete=options.completing(noun))
    group.add_command(reading.show)

    @group.command(help=f"Hide a {noun}. `restore` undoes it.")
    @ref
    def delete(ref: str) -> None:
        run(operation, {"ref": ref, "deleted": True})

    @group.command(help=f"Bring a deleted {noun} back.")
    @ref
    def restore(ref: str) -> None:
        run(operation, {"ref": ref, "deleted": False})
