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


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="afterchat")
def afterchat() -> None:
    """Work that outlives the chat: tasks, notes, files, search and history, shared by people and models.

    Begin with `afterchat init` in a git repository.
    """


for _command in (
    *(project.init, connect.connect, serving.serve, serving.mcp, hook.hook),
    *(reading.briefing, reading.search, reading.show, reading.history),
    *(*work.COMMANDS, ledger.watch, health.doctor, health.audit),
    *(task.task, note.note, file.file, project.project, agent.agent, user.user),
    *(workspace.workspace, credential.credential, runner.runner, harness.harness),
    *(importing.import_, copies.export, copies.backup, copies.restore),
    *(maintenance.purge, maintenance.reindex, maintenance.call, maintenance.completion),
):
    afterchat.add_command(_command)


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
