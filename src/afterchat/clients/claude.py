import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterchat.clients.base import SERVER, USUAL_EVENTS, Client, Entry, Place, Probe, folder, project_key
from afterchat.clients.editing.changes import Changes, is_tracked
from afterchat.clients.editing.tree import Tree
from afterchat.clients.launch import Launch
from afterchat.errors import Refused
from afterchat.local import git

if TYPE_CHECKING:
    from afterchat.schemas.health import Finding

_LOCAL = ".claude/settings.local.json"
_EXCLUDED = f"# For afterchat\n/{_LOCAL}\n"


def _home() -> Path:
    return folder("CLAUDE_CONFIG_DIR", ".claude")


def _main_worktree(top: Path) -> Path:
    """The folder under which Claude Code keeps a repository's personal settings, for all the worktrees."""
    main = git.top_folder(top)
    return main if main and (main / ".git").is_dir() else top


def memory_folder(top: Path) -> Path:
    """The folder of what Claude Code remembers of this repository, for all its worktrees."""
    main = _main_worktree(top)
    with suppress(Refused):
        chosen = Changes().read(main / _LOCAL).get("autoMemoryDirectory")
        # A committed file could name any folder of the user's.
        if chosen and isinstance(chosen, str) and not is_tracked(main / _LOCAL):
            return main / os.path.expanduser(chosen)  # noqa: PTH111  Path's own raises for an unknown user.
    return _home() / "projects" / re.sub("[^A-Za-z0-9]", "-", str(main)) / "memory"


def _exclude_file(top: Path) -> Path:
    return Path(git.identity(top)[0], "info", "exclude")


class Claude(Client):
    name, title = "claude", "Claude Code"
    layers = ("local", "project", "user")
    events = USUAL_EVENTS
    matchers = {"tool": "Read|Edit|MultiEdit|Write|NotebookEdit|Bash|PowerShell"}
    shell_table = ("env",)
    follows_imports = True

    def servers_file(self, place: Place) -> Path:
        return place.pick(".mcp.json", folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")

    def own_folder(self) -> Path:
        return _home()

    def hooks_file(self, place: Place) -> Path:
        if place.layer == "local":
            return _main_worktree(place.top) / _LOCAL
        return place.pick(".claude/settings.json", _home() / "settings.json")

    shell_file = hooks_file

    def servers_table(self, tree: Tree, place: Place) -> list[str]:
        if place.layer == "local":
            return ["projects", project_key(tree, _main_worktree(place.top)), self.servers_key]
        return [self.servers_key]

    def can_use_local_files(self, top: Path) -> bool:
        main = _main_worktree(top)
        # In these cases it may look for the file only in the folder that it starts in.
        if sys.platform == "win32" or main == Path.home().resolve() or not (main / ".git").is_dir():
            return False
        file = main / _LOCAL
        if file.resolve() != file or is_tracked(file):
            return False
        # A rule in .gitignore that starts with "!" outranks ours.
        rule = git.run(main, "check-ignore", "--verbose", "-z", "--stdin", stdin=_LOCAL.encode() + b"\0")
        return not (rule and rule.split("\0")[2].startswith("!"))

    def connect(self, files: Changes, place: Place, how: Launch) -> None:
        if place.layer == "local":
            exclude = _exclude_file(place.top)
            text = files.text(exclude)
            if f"/{_LOCAL}" not in text.splitlines():
                line_break = "\n" if text and not text.endswith("\n") else ""
                files.put(exclude, text + line_break + _EXCLUDED)
        super().connect(files, place, how)

    def remove(self, files: Changes, place: Place) -> None:
        super().remove(files, place)
        # Whatever else the file holds is personal too.
        if place.layer == "local" and not files.text(self.hooks_file(place)):
            exclude = _exclude_file(place.top)
            files.put(exclude, files.text(exclude).replace(_EXCLUDED, ""))

    def instructions_file(self, place: Place) -> Path:
        # It reads AGENTS.md only where there is no CLAUDE.md, so making one would hide the other.
        there = (name for name in ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md") if (place.top / name).exists())
        return place.pick(next(there, "AGENTS.md"), _home() / "CLAUDE.md")

    def read_at_start(self, top: Path) -> list[Path]:
        own = [folder / name for folder in (top, *top.parents) for name in ("CLAUDE.md", "CLAUDE.local.md")]
        memory = memory_folder(top) / "MEMORY.md"
        return [*super().read_at_start(top), *own, *sorted(top.glob(".claude/rules/**/*.md")), memory]

    def entry(self, how: Launch) -> dict[str, Any]:
        return {"type": "stdio", **super().entry(how), "alwaysLoad": True}

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        return [f"Claude Code asks before each tool call. To allow them all, add mcp__{SERVER} in /permissions."]

    def faults(self, files: Changes, entry: Entry, top: Path) -> Iterator["Finding"]:
        if entry.values.get("alwaysLoad") is not True:
            detail = f'the entry in {entry.file} lacks "alwaysLoad": true, so the model is shown only the tools\' names'
            yield self.fail("loading", detail, self.again(entry.scope))
        own = self.servers_file(Place(top, "user"))
        of_project = ("projects", project_key(files.read(own), _main_worktree(top)))
        settings_files = [(self.hooks_file(place), ()) for place in self.places(top)]
        lists = ["disabledMcpServers"]
        if entry.place.layer == "project":
            lists.append("disabledMcpjsonServers")
        for file, steps in [(own, of_project), *settings_files]:
            tree = files.read(file)
            for key in lists:
                names = tree.get(*steps, key)
                if isinstance(names, list) and entry.name in names:
                    fix = "Remove it from that list, or enable it in `/mcp`."
                    yield self.fail("approval", f"{key} in {file} turns it off", fix)
            denied = tree.get(*steps, "permissions", "deny")
            if isinstance(denied, list):
                for rule in denied:
                    if isinstance(rule, str) and rule.rstrip("_*") in ("mcp", f"mcp__{entry.name}"):
                        detail = f"permissions.deny in {file} has {rule}"
                        yield self.fail("approval", detail, "Remove it from that list.")
            if tree.get(*steps, "disableAllHooks") is True:
                yield self.fail("approval", f"disableAllHooks in {file} stops its hooks", "Remove that setting.")

    def unreadable(self, files: Changes, place: Place) -> Iterator["Finding"]:
        file = self.servers_file(place)
        try:
            json.loads(files.text(file) or "{}")
        except ValueError as error:
            detail = f"{file} has a comment or a trailing comma ({error}), so Claude Code ignores all of it"
            yield self.fail("loading", detail, "Make it plain JSON.")

    def probe(self, url: str, scratch: Path, top: Path) -> Probe:
        environment = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "stand-in",
            "ANTHROPIC_AUTH_TOKEN": "",
            **{f"CLAUDE_CODE_USE_{cloud}": "" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")},
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # It would otherwise load every tool at once for an endpoint that is not Anthropic's, and so pass falsely.
            "ENABLE_TOOL_SEARCH": os.environ.get("ENABLE_TOOL_SEARCH", "true"),
        }
        # The user's own settings can name an endpoint, and only these outrank them.
        settings = json.dumps({"env": environment})
        return Probe(["claude", "-p", "hi", "--no-session-persistence", "--settings", settings], environment)
