"""The words that may follow `afterchat import`: a path, a subcommand, and the options for importing again."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from afterchat.cli.base import Command, options

if TYPE_CHECKING:
    from afterchat.local.sources import Source

_COMMANDS = {"github": "import_github.github", "list": "import_undo.list_", "undo": "import_undo.undo"}
_OF_A_SOURCE = (".md", ".markdown", ".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".png", ".jpg", ".jpeg", ".pdf")


class Following(NamedTuple):
    prefer: str | None = None
    drop_missing: bool = False


BY_DEFAULT = Following()
following_options = options(
    click.option(
        "--prefer", type=click.Choice(["source", "here"]), help="Which side wins where both have changed a field."
    ),
    click.option("--drop-missing", is_flag=True, help="Drop the open tasks that the source no longer has."),
)


class ImportCommand(Command):
    """A command that takes a path, and has subcommands too. A click group could not take the path."""

    @property
    def commands(self) -> dict[str, click.Command]:
        places = {word: path.split(".") for word, path in _COMMANDS.items()}
        return {
            word: getattr(import_module(f"afterchat.cli.{module}"), name) for word, (module, name) in places.items()
        }

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        places = self._places_of_words(args)
        word = args[places[0]] if places else ""
        if word not in _COMMANDS or (len(places) == 1 and _is_plainly_a_source(Path(word))):
            return super().make_context(info_name, args, parent, **extra)
        rest = args[: places[0]] + args[places[0] + 1 :]
        return self.commands[word].make_context(f"{info_name} {word}", rest, parent, **extra)

    def _places_of_words(self, args: list[str]) -> list[int]:
        """Find the arguments that are neither options nor their values. Whatever follows -- is a path."""
        with_a_value = [one for one in self.params if isinstance(one, click.Option) and not one.is_flag]
        names = {name for option in with_a_value for name in option.opts}
        places = []
        words = enumerate(args)
        for place, word in words:
            if word == "--":
                break
            if word in names:
                next(words, None)
            elif not word.startswith("-"):
                places.append(place)
        return places


def _is_plainly_a_source(path: Path) -> bool:
    """Whether it is a file, or a folder of notes and exports. A repository may have a package of that name."""
    if not os.path.isdir(path):  # noqa: PTH112  It never raises.
        return os.path.isfile(path)  # noqa: PTH113
    has_content = False
    for _, folders, names in os.walk(path):
        if {".beads", ".taskmaster", ".obsidian", ".git", "backlog"}.intersection(folders):
            return True
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in (name.lower() for name in names if not name.startswith(".")):
            if not name.endswith(_OF_A_SOURCE):
                return False
            has_content |= not name.startswith("readme")
    return has_content


def command_for(source: "Source") -> str:
    from afterchat.system import shell

    path = short_path(source.path)
    return shell.for_any(["afterchat", "import", f"./{path}" if path.startswith("-") else path])


def short_path(path: Path) -> str:
    """Spell a path from the current folder, if it lies in that."""
    from afterchat.local import git

    here = git.here().resolve()
    return git.printable(str(path.relative_to(here) if path.is_relative_to(here) else path))
