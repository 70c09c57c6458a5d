"""The commands that are run all day. Even their arguments are read in the warm process, since loading click is slow.

What needs the caller's terminal, or is wrong usage, is given up before anything is written, and then run as any other.
"""

import errno
import os
import sys
from typing import NamedTuple

from afterchat import config
from afterchat.cli import situation
from afterchat.cli.disks import drop_output, explaining_disks
from afterchat.cli.situation import NeedsOwnProcess, QuickRun, Situation
from afterchat.errors import AfterchatError
from afterchat.system import sockets
from afterchat.text.controls import harmless
from afterchat.warm import client, sides

# They print only through `base.run`, and call `flags.require_own_process` before they use the caller's machine.
COMMANDS = (
    *("briefing", "search", "why", "show", "history", "task", "note", "runbook"),
    *("checkpoint", "decision", "question", "answer", "handover", "instructions", "review"),
)


class Ending(NamedTuple):
    status: int
    printed: str
    complaint: str


def status_of(arguments: list[str]) -> int | None:
    """Run a quick command, and give its exit status. None if it must be run as any other."""
    if not (sockets.ARE_THERE and arguments and arguments[0] in COMMANDS):
        return None
    # Who is acting decides which store is meant, and so which warm process.
    if any(one in ("-h", "--help") or one.startswith("--agent") for one in arguments):
        return None
    ending = _ending(arguments)
    return ending and _show(ending)


def _ending(arguments: list[str]) -> Ending | None:
    variables = os.environ.copy()
    try:
        identity = situation.use_client_identity()
        config.use_settings(None)
        ending = _run(arguments, situation.here(identity), os.urandom(16).hex())
    except AfterchatError:  # A setting is wrong.
        ending = None
    if not ending:
        os.environ.clear()
        os.environ.update(variables)
    return ending


@client.in_warm_process
def _run(arguments: list[str], where: Situation, key: str) -> Ending | None:
    with sides.loading:
        import click

        from afterchat.cli import top

    run = QuickRun(where, key)
    try:
        with top.afterchat.make_context("afterchat", [*arguments], obj=run, help_option_names=[]) as context:
            top.afterchat.invoke(context)
    except click.exceptions.Exit as ending:
        return Ending(ending.exit_code, run.printed, run.complaint)
    except (NeedsOwnProcess, click.ClickException):
        return None
    return Ending(0, run.printed, run.complaint)


def _show(ending: Ending) -> int:
    status, complaint = ending.status, ending.complaint
    try:
        with explaining_disks():
            print(ending.printed, end="", flush=True)
    except AfterchatError as error:
        status, complaint = status or error.exit_code, complaint or str(error)
    except OSError as error:
        if error.errno != errno.EPIPE:
            raise
        drop_output(sys.stdout)
        status = status or 1
    if complaint:
        try:
            print(harmless(complaint) if sys.stderr.isatty() else complaint, file=sys.stderr, flush=True)
        except OSError:
            drop_output(sys.stderr)
    return status
