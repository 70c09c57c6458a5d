"""The repositories that a client is connected in.

Most clients have one personal file for all folders. Their entry there names this list, and `afterchat mcp` and the
hooks look up the repository that they are started in. So its subfolders and worktrees need no file of their own.
"""

import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from afterchat import config
from afterchat.errors import Refused
from afterchat.local import git, own_repository

RECALL_HOOKS = ("prompt", "tool", "subagent-start")
HOOKS = ("session-start", "stop", "compact", *RECALL_HOOKS)


def is_wanted(event: str, stop_hook: bool, turned_off: Collection[str]) -> bool:
    if event == "compact":
        return not {"prompt", "tool"} <= set(turned_off)
    return stop_hook if event == "stop" else event not in turned_off


class Connection(NamedTuple):
    # The private file that names the store and the agent.
    settings: str
    # The repository's git folder. Empty for the connection that serves every other folder.
    repository: str = ""
    # The id in its git config, if it has one, which survives a move.
    repository_id: str = ""
    stop_hook: bool = False
    # Whether the client has personal files for this repository alone, so that those for all folders are not needed.
    has_local_files: bool = False
    # Those of `RECALL_HOOKS` that the user does not want. None in a connection from before there were any.
    turned_off: list[str] | None = None

    def wants(self, event: str) -> bool:
        return is_wanted(event, self.stop_hook, self.turned_off or ())

    def is_of(self, repository: str, repository_id: str) -> bool:
        if self.repository == repository:
            return True
        # A copy has the same id too, and is a repository of its own while the original is there.
        return bool(repository_id) and self.repository_id == repository_id and not Path(self.repository).exists()

    def use(self) -> None:
        # The user's own variable is meant for their shell.
        os.environ.pop("AFTERCHAT_AGENT", None)
        config.use_settings(self.settings)


def parse(text: str | bytes, file: Path) -> list[Connection]:
    try:
        connections = [Connection(**one) for one in json.loads(text or "[]")]
        if not all(isinstance(one.settings, str) and isinstance(one.repository, str) for one in connections):
            raise ValueError("a path in it is not a string")
    except (ValueError, TypeError) as error:
        raise Refused(f"{file} is damaged: {error}. Delete it, and connect the client again.") from None
    return connections


def as_text(connections: Iterable[Connection]) -> str:
    listed = [one._asdict() for one in sorted(connections, key=lambda one: one.repository)]
    return json.dumps(listed, indent=2) + "\n" if listed else ""


def read(file: Path) -> list[Connection]:
    try:
        return parse(file.read_bytes(), file)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise Refused(f"{file} cannot be read: {error.strerror}. Fix that, and try again.") from None


def serving(connections: list[Connection], folder: Path) -> Connection | None:
    """Find the connection of the folder's repository, or else the one for every folder."""
    repository = str(own_repository.common_dir(folder) or "")
    own = [one for one in connections if one.repository and one.repository == repository]
    # Only a repository that has moved is known by its id, and reading that takes a run of git.
    if not own and any(one.repository and not Path(one.repository).exists() for one in connections):
        identity = git.identity(folder)
        own = [one for one in connections if one.repository and one.is_of(*identity)]
    if not own and (outer := git.superproject(folder)):
        return serving(connections, outer)
    others = [one for one in connections if not one.repository]
    return next(iter(own + others), None)


def is_harness_turn() -> bool:
    # A run's worktree is of a connected repository too, but its roles have agents and prompts of their own.
    return "AFTERCHAT_HARNESS_MCP" in os.environ
