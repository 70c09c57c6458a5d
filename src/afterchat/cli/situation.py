"""What a command must know of the process that it was typed in. With it, another process can run the command."""

import os
import sys
from typing import NamedTuple

from afterchat import config
from afterchat.cli.answers import Form, Screen, Who
from afterchat.local import git, shells
from afterchat.text.controls import UNSTORABLE

_OF_A_TERMINAL = ("TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE")


class ShellIdentity(NamedTuple):
    """Whether a client's settings say who its shell is, and why it may not act if they forbid that."""

    is_known: bool
    refusal: str


class Situation(NamedTuple):
    # From the variable, and not from the flag.
    agent: str
    shell: shells.Shell | None
    identity: ShellIdentity | None
    reads_a_terminal: bool
    form: Form


class QuickRun:
    """A command of `quick.py` at work. It is the object of click's context."""

    def __init__(self, situation: Situation, key: str) -> None:
        self.situation, self.key = situation, key
        self.printed = ""
        self.complaint = ""


class NeedsOwnProcess(Exception):
    pass


def here(identity: ShellIdentity | None) -> Situation:
    return Situation(config.agent(), shells.current(), identity, sys.stdin.isatty(), _form())


def _form() -> Form:
    if not sys.stdout.isatty():
        return "plain"
    import shutil

    variables = {name: os.environ[name] for name in _OF_A_TERMINAL if name in os.environ}
    return Screen(shutil.get_terminal_size().columns, variables)


def agent_or_owner(named: str | None, shell: shells.Shell | None) -> Who:
    if named:
        return Who(agent=UNSTORABLE.sub("?", named))
    # It is named after the client, as with an `afterchat mcp` that names no agent.
    return Who(client=UNSTORABLE.sub("?", shell.mcp_name)) if shell else Who()


def use_client_identity() -> ShellIdentity | None:
    """Take on the agent and the store of a client's MCP server, if this is that client's shell."""
    shell = shells.current()
    if not shell or config.agent():
        return None
    from afterchat.clients import identity

    found = identity.of_shell(shell.client, git.here()) if shell.client else identity.Identity()
    for name, value in found.variables.items():
        os.environ[name] = os.environ.get(name) or value
    return ShellIdentity(found.is_known, found.refusal)
