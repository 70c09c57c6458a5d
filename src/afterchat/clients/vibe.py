from pathlib import Path
from typing import Any

from afterchat.clients import launch
from afterchat.clients.base import HOOK_TIMEOUT_S, SERVER, Client, Place, folder
from afterchat.clients.editing.changes import Changes
from afterchat.clients.editing.tree import Tree
from afterchat.clients.launch import Launch
from afterchat.system import shell


class Vibe(Client):
    name, title = "vibe", "Mistral Vibe"
    servers_key = "mcp_servers"
    events = {"tool": "post_tool", "stop": "post_agent"}
    matchers = {"tool": "re:read_file|write_file|edit|search_replace|bash"}
    is_always_lazy = True

    def servers_file(self, place: Place) -> Path:
        return place.pick(".vibe", folder("VIBE_HOME", ".vibe")) / "config.toml"

    def hooks_file(self, place: Place) -> Path:
        return self.servers_file(place).with_name("hooks.toml")

    def instructions_file(self, place: Place) -> Path:
        return place.pick("AGENTS.md", folder("VIBE_HOME", ".vibe") / "AGENTS.md")

    def entry(self, how: Launch) -> dict[str, Any]:
        return {"name": SERVER, "transport": "stdio", **super().entry(how)}

    def _at(self, tree: Tree, place: Place) -> list[str | int]:
        """The path of our entry, or of a new one. Vibe's servers are a list."""
        ours = (n for n, values in tree.items(self.servers_key) if values.get("name") == SERVER)
        servers = tree.get(self.servers_key)
        end = len(servers) if isinstance(servers, list) else 0
        return [self.servers_key, next(ours, end)]

    def set_hooks(self, files: Changes, place: Place, how: Launch | None) -> None:
        """Write or remove our hooks. Vibe's are one list, in which each has a name and a type."""
        for event, kind in self.events.items():
            with files.tree(self.hooks_file(place)) as tree:
                found = self._hooks_at(tree, kind)
                if place.layer == "project":
                    found = [at for at in found if "--settings" in tree.get(*at, "command")]
                if how and how.wants(event):
                    self._put_hook(tree, found.pop(0) if found else None, how, event)
                for at in reversed(found):
                    tree.remove(*at)

    def _put_hook(self, tree: Tree, at: list[str | int] | None, how: Launch, event: str) -> None:
        hook: dict[str, Any] = {"name": f"{SERVER}-{event}", "type": self.events[event]}
        if event in self.matchers:
            hook["match"] = self.matchers[event]
        hook |= {"command": shell.for_any(how.hook(event, self.name)), "timeout": HOOK_TIMEOUT_S}
        if not at:
            tree.append(["hooks"], hook)
            return
        for key, value in hook.items():
            tree.set([*at, key], value)

    def _hooks_at(self, tree: Tree, event_name: str) -> list[list[str | int]]:
        hooks = [(n, hook) for n, hook in tree.items("hooks") if hook.get("type") == event_name]
        return [["hooks", n] for n, hook in hooks if launch.event_of(hook.get("command"))]
