"""What most clients have in common. Each says only where it differs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from afterchat import config
from afterchat.clients import launch
from afterchat.clients.editing.changes import Changes
from afterchat.clients.editing.tree import Tree
from afterchat.clients.launch import Launch
from afterchat.local import connections
from afterchat.local.connections import Connection
from afterchat.system import shell

if TYPE_CHECKING:
    from afterchat.schemas.health import Finding

SERVER = "afterchat"
HOOK_TIMEOUT_S = 15
# It names the tools, for the clients that show them only to a model that asks.
INSTRUCTIONS = """\
## Afterchat
Shared memory is the MCP server `afterchat`. If its tools are not in view, look for them by name. In a folder where it \
has none, skip this section.
- With no Afterchat briefing in this chat, or after a compaction, call `briefing`. Call `search` before deciding.
- Save decisions with `create_note` and work to do with `create_task`. Claim a task with `start_work`, and end with \
`finish_work` or a `log_work` handover."""
# Claude Code's names for our hooks' events, which other clients have taken over.
USUAL_EVENTS = {
    "session-start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "tool": "PostToolUse",
    "subagent-start": "SubagentStart",
    "stop": "Stop",
}
# What is connected: one repository, or all of the user's folders.
Scope = Literal["project", "user"]
# Whose files: the user's for one repository, those that its team commits, or the user's for all folders.
Layer = Literal["local", "project", "user"]
_SHELL_VARIABLES = ("AFTERCHAT_AGENT", "AFTERCHAT_SETTINGS")
# Of an entry that was written by hand, these would contradict ours.
OTHER_WAYS = ("url", "httpUrl", "headers", "http_headers", "bearer_token_env_var", "cwd", "enabled", "disabled")
OF_THE_STORE = ("AFTERCHAT_URL", "AFTERCHAT_TOKEN", "AFTERCHAT_DATABASE_URL", "AFTERCHAT_HOME")


def folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def project_key(tree: Tree, top: Path) -> str:
    """How a client's table of projects spells this folder. On Windows there are several ways."""
    keys = (str(key) for key, _ in tree.items("projects"))
    return next((key for key in keys if Path(key.removeprefix("\\\\?\\")) == top), str(top))


class Place(NamedTuple):
    # The top of the checkout.
    top: Path
    layer: Layer

    def pick(self, in_project: str, of_user: Path) -> Path:
        return self.top / in_project if self.layer == "project" else of_user


class Entry(NamedTuple):
    """A server in a client's settings that is Afterchat."""

    file: Path
    place: Place
    name: str
    values: dict[str, Any]
    # What its list of connections has for this folder, if it names one.
    connection: Connection | None = None

    @property
    def scope(self) -> Scope:
        if self.connection:
            return "project" if self.connection.repository else "user"
        return "user" if self.place.layer == "user" else "project"

    @property
    def command(self) -> list[str]:
        words: list[Any] = []
        for part in filter(None, [self.values.get("command"), self.values.get("args")]):
            words += part if isinstance(part, list) else [part]
        return [str(word) for word in words]

    @property
    def settings(self) -> Path | None:
        named = self.connection.settings if self.connection else launch.option(self.command, "--settings")
        return Path(named) if named else None

    @property
    def url(self) -> str:
        return str(self.values.get("httpUrl") or self.values.get("url") or "")

    @property
    def variables(self) -> dict[str, str]:
        table = self.values.get("env") or self.values.get("environment")
        return {name: str(value) for name, value in table.items()} if isinstance(table, dict) else {}

    @property
    def agent(self) -> str:
        return launch.option(self.command, "--agent") or self.variables.get("AFTERCHAT_AGENT", "")


class Probe(NamedTuple):
    """One run of the client, with its model replaced by the stand-in."""

    arguments: list[str]
    environment: dict[str, str]


class Client(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    # Its command, if that is not its name.
    program: ClassVar[str] = ""
    servers_key: ClassVar[str] = "mcpServers"
    # The one that wins comes first.
    layers: ClassVar[tuple[Layer, ...]] = ("project", "user")
    # Our hooks' events, and the client's names for them.
    events: ClassVar[dict[str, str]] = {}
    # By our event, what limits a hook to the tools that touch files. The others run every time.
    matchers: ClassVar[dict[str, str]] = {}
    # The table in the hooks' file or the servers' that sets variables in the model's shell.
    shell_table: ClassVar[tuple[str, ...]] = ()
    # Whether no setting is known that puts the tools in the first request.
    is_always_lazy: ClassVar[bool] = False

    # Whether `@path` in an instruction file brings that file in too.
    follows_imports: ClassVar[bool] = False

    @abstractmethod
    def servers_file(self, place: Place) -> Path: ...

    def is_installed(self) -> bool:
        """Whether its program is on the PATH or it has made its settings, as a desktop app does. It is not run."""
        return bool(shell.which(self.program or self.name)) or self.own_folder().is_dir()

    def own_folder(self) -> Path:
        return self.servers_file(Place(Path(), "user")).parent

    def hooks_file(self, place: Place) -> Path:
        return self.servers_file(place)

    def shell_file(self, place: Place) -> Path:
        return self.servers_file(place)

    def places(self, top: Path) -> list[Place]:
        return [Place(top, layer) for layer in self.layers]

    def can_use_local_files(self, top: Path) -> bool:
        """Whether it has personal files for this repository alone, which it finds from every subfolder and worktree."""
        return False

    def instructions_file(self, place: Place) -> Path | None:
        return place.top / "AGENTS.md" if place.layer == "project" else None

    def files_it_may_have_marked(self, place: Place) -> list[Path]:
        """The files that may hold our instructions. Which one the client reads can change after it is connected."""
        now = self.instructions_file(place)
        return [now, place.pick("AGENTS.md", now.with_name("AGENTS.md"))] if now else []

    def add_instructions(self, files: Changes, place: Place) -> None:
        if file := self.instructions_file(place):
            with files.marked(file) as page:
                page.put(INSTRUCTIONS)

    def remove_instructions(self, files: Changes, file: Path) -> None:
        with files.marked(file) as page:
            page.remove()

    def read_at_start(self, top: Path) -> list[Path]:
        """The instruction files that it puts before a chat, if they exist."""
        return list(filter(None, (self.instructions_file(Place(top, layer)) for layer in ("user", "project"))))

    def entry(self, how: Launch) -> dict[str, Any]:
        return {"command": how.mcp()[0], "args": how.mcp()[1:]}

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        """What to tell the user after connecting, such as the approvals that only they can give."""
        return []

    def faults(self, files: Changes, entry: Entry, top: Path) -> Iterator["Finding"]:
        """What in its settings keeps the tools or the briefing from the model."""
        return iter(())

    def unreadable(self, files: Changes, place: Place) -> Iterator["Finding"]:
        """Report the files that we can parse and the client cannot."""
        return iter(())

    def probe(self, url: str, scratch: Path, top: Path) -> Probe | None:
        return None

    def connect(self, files: Changes, place: Place, how: Launch) -> None:
        with files.tree(self.servers_file(place)) as tree:
            at = self._at(tree, place)
            tree.set(at, tree.get(*at) or self.entry(how))
            for key, value in self.entry(how).items():
                tree.set([*at, key], value)
            for key in set(OTHER_WAYS) - set(self.entry(how)):
                tree.remove(*at, key)
            # The private file says these now, and they may hold a secret.
            for table, name in product(("env", "environment"), OF_THE_STORE):
                tree.remove(*at, table, name)
        self.set_hooks(files, place, how)
        self.clear_shell(files, place)

    def add_options(self, files: Changes, place: Place, options: dict[str, object]) -> None:
        """Add to our entry the options that it lacks."""
        with files.tree(self.servers_file(place)) as tree:
            at = self._at(tree, place)
            for key, value in options.items():
                if tree.get(*at, key) is None:
                    tree.set([*at, key], value)

    def remove(self, files: Changes, place: Place) -> None:
        self.remove_server(files, place)
        self.set_hooks(files, place, None)
        self.clear_shell(files, place)

    def remove_server(self, files: Changes, place: Place) -> None:
        with files.tree(self.servers_file(place)) as tree:
            tree.remove(*self._at(tree, place))

    def clear_shell(self, files: Changes, place: Place) -> None:
        """Remove our fixed variables, which are wrong in other folders and harness runs. The client sets its own."""
        if not self.shell_table:
            return
        with files.tree(self.shell_file(place)) as tree:
            # An agent's name with no private file beside it was put there by hand.
            if tree.get(*self.shell_table, "AFTERCHAT_SETTINGS"):
                for name in _SHELL_VARIABLES:
                    tree.remove(*self.shell_table, name)

    def servers_table(self, tree: Tree, place: Place) -> list[str]:
        return [self.servers_key]

    def _at(self, tree: Tree, place: Place) -> list[str | int]:
        return [*self.servers_table(tree, place), SERVER]

    def entries(self, files: Changes, top: Path) -> list[Entry]:
        """The entries that offer tools in this checkout. The one that wins comes first."""
        found = []
        for place in self.places(top):
            # In one's home folder, the two may be one file.
            if place.layer == "project" and self.servers_file(place) == self.servers_file(Place(top, "user")):
                continue
            for entry in self.entries_at(files, place):
                if not (named := launch.option(entry.command, "--connections")):
                    found.append(entry)
                elif connection := _connection(files, Path(named), top):
                    found.append(entry._replace(connection=connection))
        return found

    def entries_at(self, files: Changes, place: Place) -> list[Entry]:
        file = self.servers_file(place)
        tree = files.read(file)
        servers = tree.items(*self.servers_table(tree, place))
        found = [Entry(file, place, str(values.get("name", key)), values) for key, values in servers]
        ours = [one for one in found if one.name == SERVER or launch.arguments_of(one.command) is not None]
        return sorted(ours, key=lambda one: one.name != SERVER)

    def user_entry(self) -> Entry | None:
        entries = self.entries_at(Changes(), Place(Path(), "user"))
        return next((one for one in entries if one.name == SERVER), None)

    def connections_file(self) -> Path:
        entry = self.user_entry()
        named = launch.option(entry.command, "--connections") if entry else ""
        return Path(named) if named else config.settings_folder() / f"{self.name}.connections.json"

    def recalls_at(self) -> list[str]:
        """The events at which it can be told something unasked."""
        return [event for event in connections.RECALL_HOOKS if event in self.events]

    def hook(self, command: str) -> dict[str, Any]:
        return {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_S}

    def set_hooks(self, files: Changes, place: Place, how: Launch | None) -> None:
        """Write or remove our hooks. With no matcher, a start hook also runs on a resume and after a compaction."""
        for event, event_name in self.events.items():
            with files.tree(self.hooks_file(place)) as tree:
                hook = None
                matcher = self.matchers.get(event, "")
                if how and how.wants(event):
                    hook = self.hook(shell.for_any(how.hook(event, self.name)))
                found = self._hooks_at(tree, event_name)
                if place.layer == "project":
                    # One that names no private file works on every machine, and is the team's own.
                    found = [at for at in found if "--settings" in tree.get(*at, "command")]
                # In its place, since Codex knows an approved hook by where it stands.
                limit = {"matcher": matcher} if matcher else {}
                if hook and found and _matcher(tree, found[0]) == matcher:
                    at = found.pop(0)
                    tree.set(at, hook if len(at) > 3 else limit | hook)
                elif hook:
                    tree.append(["hooks", event_name], limit | self.group(hook))
                for at in reversed(found):
                    is_alone = len(at) > 3 and len(tree.get(*at[:-1])) == 1
                    tree.remove(*(at[:3] if is_alone else at))

    def group(self, hook: dict[str, Any]) -> dict[str, Any]:
        return {"hooks": [hook]}

    def _hooks_at(self, tree: Tree, event_name: str) -> list[list[str | int]]:
        places: list[list[str | int]] = []
        for n, _ in tree.items("hooks", event_name):
            places.append(["hooks", event_name, n])
            places += [["hooks", event_name, n, "hooks", m] for m, _ in tree.items("hooks", event_name, n, "hooks")]
        return [at for at in places if launch.event_of(tree.get(*at, "command"))]

    def start_matcher(self, files: Changes, place: Place) -> str:
        """What limits the start hook to some starts, if anything does."""
        if "session-start" not in self.events:
            return ""
        tree = files.read(self.hooks_file(place))
        return next((_matcher(tree, at) for at in self._hooks_at(tree, self.events["session-start"])), "")

    def hooks(self, files: Changes, place: Place, event: str) -> list[list[str]] | None:
        """The commands that it runs for this event. None if it has no such event."""
        if event not in self.events:
            return None
        tree = files.read(self.hooks_file(place))
        found = []
        for at in self._hooks_at(tree, self.events[event]):
            with suppress(ValueError):
                found.append(shell.words(tree.get(*at, "command")))
        return found

    def hooks_in_force(self, files: Changes, place: Place, event: str = "session-start") -> list[list[str]]:
        """The event's hooks, without those whose list of connections has nothing for this folder."""
        found = []
        for command in self.hooks(files, place, event) or ():
            named = launch.option(command, "--connections")
            if not named or _connection(files, Path(named), place.top):
                found.append(command)
        return found

    def _finding(self, about: str, **fields: Any) -> "Finding":
        # Not at the top, since each command in a client's shell loads this module.
        from afterchat.schemas.health import Finding

        return Finding(name=f"{self.name} {about}", **fields)

    def fail(self, about: str, detail: str, fix: str) -> "Finding":
        return self._finding(about, result="fail", detail=detail, fix=fix)

    def warn(self, about: str, detail: str, fix: str) -> "Finding":
        return self._finding(about, result="warn", detail=detail, fix=fix)

    def passes(self, about: str, detail: str) -> "Finding":
        return self._finding(about, result="pass", detail=detail)

    def again(self, scope: Scope, *more: str) -> str:
        for_all = ["--scope user"] if scope == "user" else []
        words = ["afterchat connect", self.name, *for_all, *more]
        return f"Run `{' '.join(words)}`."


def _connection(files: Changes, file: Path, top: Path) -> Connection | None:
    return connections.serving(connections.parse(files.text(file), file), top)


def _matcher(tree: Tree, at: list[str | int]) -> str:
    return str(tree.get(*at[:3], "matcher") or "").strip(".*")
