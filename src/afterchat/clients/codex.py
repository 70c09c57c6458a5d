import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterchat.clients.base import SERVER, USUAL_EVENTS, Client, Entry, Place, Probe, folder, project_key
from afterchat.clients.editing.changes import Changes
from afterchat.clients.launch import Launch
from afterchat.errors import Refused
from afterchat.local import git

if TYPE_CHECKING:
    from afterchat.schemas.health import Finding

_NOT_LAZY = ["deferred", "code_mode"]
# The other way, `required = true`, would keep Codex from starting wherever Afterchat is missing.
_GRACE = "mcp_optional_startup_grace_ms"
_GRACE_MS = 20_000
# Marked, so that a value of the user's own is known from ours, and can be put back.
_OUR_LINE = f"{_GRACE} = {_GRACE_MS}  # For afterchat\n"
_SET_ASIDE = "# Before afterchat: "
_OUR_LINE_AS_SAVED = re.compile(rf"(?m)^[ \t]*{_GRACE}\b.*# For afterchat[ \t\r]*\n?")
_THEIR_LINE = re.compile(rf"""(?m)^[ \t]*['"]?{_GRACE}\b""")


def _home() -> Path:
    return folder("CODEX_HOME", ".codex")


class Codex(Client):
    name, title = "codex", "Codex"
    servers_key = "mcp_servers"
    events = USUAL_EVENTS
    matchers = {"tool": "Bash|apply_patch"}
    shell_table = ("shell_environment_policy", "set")

    def servers_file(self, place: Place) -> Path:
        return place.pick(".codex/config.toml", _home() / "config.toml")

    def hooks_file(self, place: Place) -> Path:
        return self.servers_file(place).with_name("hooks.json")

    def instructions_file(self, place: Place) -> Path:
        usual = place.pick("AGENTS.md", _home() / "AGENTS.md")
        override = usual.with_name("AGENTS.override.md")
        return override if override.exists() else usual

    def entry(self, how: Launch) -> dict[str, Any]:
        return super().entry(how) | {"omit_tools_from": _NOT_LAZY, "startup_timeout_sec": _GRACE_MS // 1000}

    def connect(self, files: Changes, place: Place, how: Launch) -> None:
        self._require_no_address(place.top)
        file = self.servers_file(place)
        grace = files.read(file).get(_GRACE)
        if not _waits(grace):
            text = files.text(file)
            if grace is not None:
                text = _THEIR_LINE.sub(rf"{_SET_ASIDE}\g<0>", text, count=1)
            files.put(file, _OUR_LINE + text)
        super().connect(files, place, how)

    def _require_no_address(self, top: Path) -> None:
        """Refuse if the team's entry has an address. Codex would merge it with our command, and then not start."""
        teams = self.servers_file(Place(top, "project"))
        try:
            address = Changes().read(teams).get(self.servers_key, SERVER, "url")
        except Refused:
            return
        if address and teams != self.servers_file(Place(top, "user")):
            raise Refused(
                f"{teams} already connects Codex to {SERVER} by its address, and Codex would not start with both. "
                "Nothing was changed. Use that entry, or remove it and run this again."
            )

    def remove_server(self, files: Changes, place: Place) -> None:
        file = self.servers_file(place)
        text, count = _OUR_LINE_AS_SAVED.subn("", files.text(file))
        if count:
            files.put(file, text.replace(_SET_ASIDE, ""))
        super().remove_server(files, place)

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        return ["Approve Afterchat's hooks in `/hooks`. Until then, Codex silently skips them."]

    def faults(self, files: Changes, entry: Entry, top: Path) -> Iterator["Finding"]:
        own = files.read(self.servers_file(Place(top, "user")))
        omitted = entry.values.get("omit_tools_from")
        if not (isinstance(omitted, list) and all(way in omitted for way in _NOT_LAZY)):
            setting = 'omit_tools_from = ["deferred", "code_mode"]'
            detail = f"the entry in {entry.file} lacks {setting}, so the model is told nothing of the tools"
            yield self.fail("loading", detail, self.again(entry.scope))
        grace = files.read(self.servers_file(Place(top, "project"))).get(_GRACE) or own.get(_GRACE)
        if not (entry.values.get("required") is True or _waits(grace)):
            detail = f"{entry.file} lacks {_GRACE} = {_GRACE_MS}, so the first request does not wait for the tools"
            yield self.fail("loading", detail, self.again(entry.scope))
        folders = (top, git.top_folder(top) or top)
        trusted = (own.get("projects", project_key(own, path), "trust_level") for path in folders)
        if entry.place.layer == "project" and "trusted" not in trusted:
            detail = f'{top} has no trust_level = "trusted" in Codex\'s own settings, so it ignores {entry.file}'
            yield self.fail("approval", detail, "Start Codex here, and trust the project when it asks.")
        hooks = str(self.hooks_file(entry.place))
        states = own.items("hooks", "state")
        approved = [key for key, values in states if key.startswith(hooks) and values.get("trusted_hash")]
        if not approved:
            detail = f"no hook of {hooks} is approved, so Codex skips them"
            yield self.warn("approval", detail, "Approve them in `/hooks`.")
        elif skipped := self._unapproved(files, entry.place, approved):
            detail = f"these hooks of {hooks} are not approved, so Codex skips them: {', '.join(skipped)}"
            yield self.warn("approval", detail, "Approve them in `/hooks`.")

    def _unapproved(self, files: Changes, place: Place, approved: list[str]) -> list[str]:
        # A key is FILE:post_tool_use:GROUP:HOOK.
        events = {key.split(":")[-3].replace("_", "") for key in approved if key.count(":") >= 3}
        ours = [name for event, name in self.events.items() if self.hooks(files, place, event)]
        return [name for name in ours if name.lower() not in events]

    def probe(self, url: str, scratch: Path, top: Path) -> Probe:
        provider = f'{{name="stand-in", base_url="{url}/v1", env_key="AFTERCHAT_STAND_IN", wire_api="responses"}}'
        # The model stays the user's own: for a name that it does not know, Codex loads every tool, and passes falsely.
        settings = ['model_provider="afterchat_probe"', f"model_providers.afterchat_probe={provider}"]
        settings += ["analytics.enabled=false", "check_for_update_on_startup=false"]
        arguments = ["codex", "exec", "--ephemeral", *(word for one in settings for word in ("-c", one)), "hi"]
        return Probe(arguments, {"AFTERCHAT_STAND_IN": "stand-in"})


def _waits(grace: object) -> bool:
    return isinstance(grace, int) and grace >= _GRACE_MS // 2
