"""The command line. Its modules import nothing heavier than click until a command runs."""

import atexit
import gc
import os
import sys

import click

from afterchat import __version__
from afterchat.cli import (
    agent,
    connect,
    copies,
    credential,
    file,
    harness,
    health,
    hook,
    importing,
    ledger,
    logs,
    maintenance,
    note,
    project,
    reading,
    runner,
    serving,
    task,
    user,
    work,
    workspace,
)
from afterchat.cli.base import Group
from afterchat.system import streams

_SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Setting up": (project.init, connect.connect, serving.serve, serving.mcp, hook.hook),
    "Reading": (reading.briefing, reading.search, reading.show, reading.history),
    "Doing a task": (*work.COMMANDS, ledger.watch),
    "Checking": (health.doctor, health.audit),
    "Records and rights": (task.task, note.note, file.file, project.project, agent.agent, user.user),
    "Running things": (workspace.workspace, credential.credential, runner.runner, harness.harness),
    "Moving in and out": (importing.import_, copies.export, copies.backup, copies.restore),
    "Upkeep and scripts": (maintenance.purge, maintenance.reindex, maintenance.call, maintenance.completion),
}
_GUESSES = {
    "disconnect": "afterchat connect CLIENT --remove",
    "help": "afterchat --help",
    **dict.fromkeys(("login", "open", "signin"), "afterchat user link"),
    **dict.fromkeys(("board", "ui", "web"), "afterchat serve"),
}


class Top(Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _SECTIONS.items():
            self.list_in(formatter, heading, commands)

    def resolve_command(
        self, context: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _GUESSES and not context.resilient_parsing:
            context.fail(f"No such command '{args[0]}'. Run `{_GUESSES[args[0]]}`.")
        return super().resolve_command(context, args)


@click.group(
    cls=Top,
    commands=[one for commands in _SECTIONS.values() for one in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="afterchat")
def afterchat() -> None:
    """Work that outlives the chat: tasks, notes, files, search and history, shared by people and models.

    Begin with `afterchat init` in a git repository.
    """


def main() -> None:
    # Loading makes many objects and no garbage. Looking through them, then and at the exit, is a third of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    logs.start()
    streams.prepare()
    afterchat([_as_utf8(argument) for argument in sys.argv[1:]], prog_name="afterchat")


def _as_utf8(argument: str) -> str:
    """Under the C locale, Python hands over each byte above ASCII as a lone surrogate."""
    try:
        return os.fsencode(argument).decode() if sys.getfilesystemencoding() == "ascii" else argument
    except UnicodeError:
        return argument
