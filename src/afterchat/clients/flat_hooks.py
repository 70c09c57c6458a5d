from typing import Any

from afterchat.clients.base import Client, Place
from afterchat.clients.editing.changes import Changes
from afterchat.clients.launch import Launch


class WithFlatHooks(Client):
    """A client whose hooks have a file of their own with a version, and stand in no groups."""

    def group(self, hook: dict[str, Any]) -> dict[str, Any]:
        return hook

    def set_hooks(self, files: Changes, place: Place, how: Launch | None) -> None:
        with files.tree(self.hooks_file(place)) as tree:
            if how:
                tree.set(["version"], tree.get("version") or 1)
        super().set_hooks(files, place, how)
        with files.tree(self.hooks_file(place)) as tree:
            if tree.data() == {"version": 1}:
                tree.remove("version")
