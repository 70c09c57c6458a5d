"""Reading a command line of the manual by the real command tree, without running it."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import click

from afterchat.cli import top


def words_of(line):
    """With each operator of the shell as a word of its own."""
    lexer = shlex.shlex(re.sub(r"(^|\s)#\s.*", "", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    # As in a shell, a ~ in quotes stays.
    return [str(Path(one).expanduser()) if one.startswith("~/") and f" {one}" in line else one for one in lexer]


def is_operator(word):
    return bool(word) and set(word) <= set("();<>|&")


def calls_in(line):
    """The arguments of each `afterchat` in it."""
    words = words_of(line)
    starts = [at + 1 for at, word in enumerate(words) if word == "afterchat"]
    return [list(takewhile(lambda word: not is_operator(word), words[start:])) for start in starts]


def every_command(command=top.afterchat):
    yield command
    for inner in getattr(command, "commands", {}).values():
        yield from every_command(inner)


def flags_of(command):
    return {"--help", *(flag for one in command.params for flag in (*one.opts, *one.secondary_opts))}


def top_context():
    """Any other context must lie within this one: a command keeps the flags for help that it is first given."""
    return click.Context(top.afterchat, **top.afterchat.context_settings)


def parse(arguments, *, is_whole=True):
    """It raises what click would. A mention in a sentence may leave arguments out, and have placeholders."""
    command, context = top.afterchat, top_context()
    while isinstance(command, click.Group):
        _, arguments, _ = command.make_parser(click.Context(command, context)).parse_args(list(arguments))
        if not arguments and (command.invoke_without_command or not is_whole):
            return
        if not (arguments and (command := command.get_command(context, arguments[0]))):
            raise click.UsageError(f"No such command: {arguments[:1]}")
        arguments = arguments[1:]
    if not command.context_settings.get("allow_interspersed_args", True):
        # What follows its first argument is another command's.
        command.make_context(command.name, arguments, context, resilient_parsing=not is_whole)
        return
    # A command that takes any text would take a misspelt flag for that.
    for word in takewhile(lambda word: word != "--", arguments):
        if re.fullmatch("--[a-z-]+", word) and word not in flags_of(command):
            raise click.NoSuchOption(word)
    try:
        command.make_context(command.name, arguments, context)
    except (click.MissingParameter, click.BadOptionUsage):
        if is_whole:
            raise
    except click.BadParameter as error:
        if is_whole or not re.search("'[A-Z]+'", error.message):
            raise
