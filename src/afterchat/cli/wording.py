"""Messages in the words of the command line. Commands and flags are looked up, so each that is named exists."""

import re
import shlex
from collections.abc import Iterator

import click

from afterchat.messages import Arg, Op, Wording


class CommandWording(Wording):
    face = "cli"

    def operation(self, operation: Op) -> str:
        root = click.get_current_context().find_root().command
        for path, command in commands_below(root, "afterchat"):
            if getattr(command, "runs", None) == operation.name:
                typed = [_as_typed(command, Arg(name, value)) for name, value in operation.arguments.items()]
                return f"`{' '.join([path, *filter(None, typed)])}`"
        return f"`afterchat call {operation.name}`"

    def argument(self, argument: Arg) -> str:
        return _as_typed(click.get_current_context().command, argument) or super().argument(argument)


def commands_below(command: click.Command, path: str) -> Iterator[tuple[str, click.Command]]:
    """Give each command with the words that start it. The shortest way to one comes first."""
    children = getattr(command, "commands", {})
    for name, child in children.items():
        yield f"{path} {name}", child
    for name, child in children.items():
        yield from commands_below(child, f"{path} {name}")


def _label(usage: str) -> str:
    """Name an argument by what it requires: PATH for PATH[:LINE], and REF for [REF]."""
    required = re.sub(r"\[.*?\]", "", usage).strip(" .")
    return required or re.sub(r"[\[\].]", "", usage)


def _as_typed(command: click.Command, argument: Arg) -> str | None:
    """Give the flag or the word by which this command takes the argument, if it does."""
    parameter = next((one for one in command.params if one.name == argument.name), None)
    if parameter is None:
        return None
    if not isinstance(parameter, click.Option):
        return argument.value or _label(parameter.human_readable_name)
    if parameter.is_flag and argument.value == "false":
        return next(iter(parameter.secondary_opts), None)
    flag = next(one for one in parameter.opts if one.startswith("--"))
    if parameter.is_flag or argument.value is None:
        return flag
    return f"{flag} {shlex.quote(argument.value)}"


WORDING = CommandWording()
