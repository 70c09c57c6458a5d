"""A role is a command, and an agent of its own to act as."""

import json
import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import cast

from afterchat import config
from afterchat.clients import launch, settings
from afterchat.domain.caller import Caller
from afterchat.errors import Invalid
from afterchat.harness import presets
from afterchat.harness.options import Options, RoleName
from afterchat.local import git
from afterchat.local.context import Store
from afterchat.schemas.agents import Enlisted
from afterchat.system import shell

# The person's own key stays with the harness. The role's is in its settings file.
_WITHHELD = ("AFTERCHAT_TOKEN", "AFTERCHAT_URL", "AFTERCHAT_DATABASE_URL", *git.HOOK_VARIABLES)


def label(command: str) -> str:
    """A command's preset and model, which others may see. The rest of it may hold a key."""
    name, more = presets.preset_in(command)
    model = next((value for word, value in pairwise(more) if word in ("--model", "-m")), "")
    return f"{name} {model}".strip()[:100] if name else "a command"


def require_installed(role: str, command: str) -> None:
    if (name := presets.preset_in(command)[0]) and not shell.which(name):
        raise Invalid(f"The {role} is {name}, which is not on the PATH. Install it, or name another client.")


def anchored(command: str) -> str:
    """Make a script's relative path absolute. In the worktree it is missing, or is there for the builder to change."""
    first = next(iter(command.split()), "")
    is_ours = os.path.dirname(first) and not Path(first).is_absolute() and shell.which(first)  # noqa: PTH120
    return command.replace(first, shell.for_the_system([str(Path(first).absolute())]), 1) if is_ours else command


@dataclass
class Role:
    name: RoleName
    command: str
    how: launch.Launch

    @classmethod
    def enlisted(cls, name: RoleName, command: str, store: Store, person: Caller, project: str) -> "Role":
        client = "-".join(filter(None, [presets.preset_in(command)[0], name]))
        file = settings.path_for(client, project)
        asked = {"client": client, "project": project, "needs_token": bool(config.server_url()), "apply": True}
        asked["token"] = settings.saved(file).get("AFTERCHAT_TOKEN")
        made = cast(Enlisted, store.call(person, "enlist_client", asked))
        settings.save(file, made.agent, made.token or "")
        return cls(name, command, launch.Launch(made.agent, file))

    @property
    def agent(self) -> str:
        return self.how.agent

    @property
    def counts_whole_conversation(self) -> bool:
        """Whether the cost that it reports for a turn includes the earlier turns."""
        return presets.preset_in(self.command)[0] == "claude"

    def start(
        self, options: Options, scratch: Path, session: str | None, budget: float | None
    ) -> tuple[str | list[str], dict[str, str]]:
        """The command and the environment for one turn."""
        servers = {"afterchat": self.how.mcp()}
        if options.browser and self.name == "reviewer":
            servers["playwright"] = shell.words(options.browser)
        name, more = presets.preset_in(self.command)
        home = scratch.with_name(self.name)
        turn = presets.Turn(more, servers, self.how.shell(), options.allow, session, budget, home)
        try:
            command = presets.PRESETS[name](turn) if name else self.command
        except (OSError, ValueError) as error:
            raise Invalid(f"The settings of {name} cannot be read: {error}. Fix them, and resume.") from None
        file = scratch / "mcp.json"
        file.write_text(json.dumps({"mcpServers": turn.as_config()}))
        inherited = {key: value for key, value in os.environ.items() if key not in (*_WITHHELD, "AFTERCHAT_HOME")}
        path = os.pathsep.join([str(_our_command(scratch)), os.environ.get("PATH", os.defpath)])
        return command, inherited | turn.shell | turn.environment | {"PATH": path, "AFTERCHAT_HARNESS_MCP": str(file)}


def _our_command(scratch: Path) -> Path:
    """Make a folder that holds only `afterchat`, since ours also has a Python that would hide the project's."""
    folder = scratch / "bin"
    folder.mkdir(exist_ok=True)
    shell.write_alias(folder, "afterchat", launch.program())
    return folder
