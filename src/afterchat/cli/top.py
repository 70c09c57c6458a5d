"""The command `afterchat`, with all that stand below it."""

from collections import UserDict
from importlib import import_module
from typing import Any

import click

from afterchat import __version__
from afterchat.cli.base import Group

# Each command as MODULE.NAME.
_SECTIONS = {
    "Setting up": ("project.init", "connect.connect", "serving.serve", "notify.notify", "chat.mcp", "hook.hook"),
    "Reading": ("reading.briefing", "reading.search", "reading.why", "reading.show", "reading.history"),
    "Doing a task": (
        *("work.start", "work.checkpoint", "work.decision", "work.question", "work.answer", "work.handover"),
        *("work.instructions", "work.finish", "work.check", "work.review", "work.runbook", "ledger.watch"),
        "land.land",
    ),
    "Checking": ("health.doctor", "health.audit", "tidying.tidy", "status.status"),
    "Records and permissions": ("task.task", "note.note", "file.file", "project.project", "agent.agent", "user.user"),
    "Running things": (
        "workspace.workspace",
        "credential.credential",
        "runner.runner",
        "harness.harness",
        "dispatch.dispatch",
        "service.service",
    ),
    "Moving in and out": ("importing.import_", "copies.export", "copies.backup", "copies.restore"),
    "Upkeep and scripts": (
        *("maintenance.purge", "maintenance.reindex", "status.stop", "maintenance.call", "maintenance.completion"),
    ),
}
# The modules whose commands are run all day. They log nothing unless they answer for themselves, in `answers.py`.
_QUICK = ("hook", "note", "reading", "task", "work")
_GUESSES = {
    "disconnect": "afterchat connect CLIENT --remove",
    "help": "afterchat --help",
    **dict.fromkeys(("login", "open", "signin"), "afterchat user link"),
    **dict.fromkeys(("board", "ui", "web"), "afterchat serve"),
}


def _name(path: str) -> str:
    return path.partition(".")[2].removesuffix("_")


_PATHS = {_name(path): path for paths in _SECTIONS.values() for path in paths}


class _Commands(UserDict[str, Any]):
    """The commands by name. A module is imported when its command is asked for, since all would slow each start."""

    def __getitem__(self, name: str) -> Any:
        module, _, attribute = self.data[name].partition(".")
        return getattr(import_module(f"afterchat.cli.{module}"), attribute)


class Top(Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, paths in _SECTIONS.items():
            self.list_in(formatter, heading, [self.commands[_name(path)] for path in paths])

    def resolve_command(
        self, context: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _GUESSES and not context.resilient_parsing:
            context.fail(f"No such command '{args[0]}'. Run `{_GUESSES[args[0]]}`.")
        if _PATHS.get(args[0], "").partition(".")[0] not in _QUICK:
            from afterchat.cli import logs

            logs.start()
        return super().resolve_command(context, args)


@click.group(
    cls=Top,
    commands=_Commands(_PATHS),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="afterchat")
def afterchat() -> None:
    """Work that outlives the chat: tasks, notes, files, search and history, shared by people and models.

    Begin with `afterchat init` in a git repository.
    """
