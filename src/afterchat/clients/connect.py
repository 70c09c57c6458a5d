"""Connecting a client, as a set of changes to its personal files.

A client reads most of those files in every folder, so the commands in them name the list of connected repositories,
with --connections. In any other folder the server offers no tools, the hooks say nothing, and no store is opened.
"""

from contextlib import suppress
from pathlib import Path

from afterchat.clients import CLIENTS, committed_settings, launch, settings
from afterchat.clients.base import SERVER, Client, Entry, Place, Scope
from afterchat.clients.editing.changes import Changes, is_tracked
from afterchat.clients.launch import Launch
from afterchat.errors import Refused
from afterchat.local import connections, git
from afterchat.local.connections import RECALL_HOOKS, Connection


class SetUp:
    """One client's connections, and the one among them that a command is about."""

    def __init__(self, client: Client, top: Path, scope: Scope) -> None:
        self.client = client
        self.top = top
        self.scope = scope
        self.files = Changes()
        self.user = Place(top, "user")
        self.repository, self.repository_id = git.identity(top) if scope == "project" else ("", "")
        self.user_entry = client.user_entry()
        self.list_file = client.connections_file()
        self.shared_options: list[str] = []
        self.before = connections.parse(self.files.text(self.list_file), self.list_file)
        if self.user_entry and _names_its_settings(self.user_entry):
            has_stop_hook = bool(client.hooks(Changes(), self.user, "stop"))
            self.before = [one for one in self.before if one.repository]
            self.before.append(Connection(str(self.user_entry.settings), stop_hook=has_stop_hook))
        self.current = next(filter(self._is_meant, self.before), None)

    def _is_meant(self, connection: Connection) -> bool:
        if self.scope == "user":
            return not connection.repository
        return bool(connection.repository) and connection.is_of(self.repository, self.repository_id)

    def settings_in_use(self) -> Path | None:
        if self.current:
            return Path(self.current.settings)
        found = committed_settings.entry(self.client, self.top) if self.scope == "project" else None
        return found.settings if found else None

    def has_stop_hook(self) -> bool:
        if self.current:
            return self.current.stop_hook
        return self.scope == "project" and committed_settings.has_stop_hook(self.client, self.top)

    def turned_off(self, wishes: dict[str, bool | None]) -> tuple[str, ...]:
        """List the hooks to leave out. One for which there is no wish stays as it is."""
        before = (self.current and self.current.turned_off) or []
        return tuple(one for one in RECALL_HOOKS if (one in before if wishes[one] is None else not wishes[one]))

    def add(self, how: Launch) -> None:
        how = how._replace(connections=self.list_file)
        is_local = self.scope == "project" and self.client.can_use_local_files(self.top)
        new = Connection(str(how.settings), self.repository, self.repository_id, how.stop_hook, is_local)
        new = new._replace(turned_off=list(how.turned_off))
        after = [one for one in self.before if not self._is_meant(one)] + [new]
        if self.scope == "project" and not is_local:
            self._require_no_entry_by_hand()
        self._save(after, trust=how.trust)
        if self.scope == "user":
            return
        place = Place(self.top, "local") if is_local else self.user
        if is_local:
            self.client.connect(self.files, place, how)
        elif self.current and self.current.has_local_files:
            self._remove_local()
        options = committed_settings.options(self.client, self.top, how)
        if not is_local:
            self._share(options, after)
        self.client.add_options(self.files, place, options)
        committed_settings.take_out(self.client, self.files, self.top)

    def _share(self, options: dict[str, object], after: list[Connection]) -> None:
        """Refuse options that would change the other repositories, which use the same entry, or be lost to theirs."""
        values = self.user_entry.values if self.user_entry else {}
        self.shared_options = sorted(key for key, value in options.items() if values.get(key) != value)
        old = committed_settings.entry(self.client, self.top)
        sharing = [one for one in after if not one.has_local_files]
        if old and self.shared_options and len(sharing) > 1:
            raise Refused(
                f"{old.file} sets {', '.join(self.shared_options)} for this repository alone, and your connected "
                f"repositories share one entry, in {self.client.servers_file(self.user)}. Nothing was changed. "
                "Add the setting to that entry, or remove it from this one. Then run this again."
            )

    def remove(self) -> None:
        after = [one for one in self.before if not self._is_meant(one)]
        if self.scope == "user":
            # There is no folder left in which to disconnect a repository that was deleted.
            after = [one for one in after if Path(one.repository).exists()]
        # With an empty list our entry has no use. An interrupted removal can leave it so.
        if after != self.before or (not after and (self.scope == "user" or self._has_our_entry())):
            self._save(after)
        if self.scope == "project":
            self._remove_local()
            committed_settings.take_out(self.client, self.files, self.top)

    def _remove_local(self) -> None:
        if "local" in self.client.layers:
            self.client.remove(self.files, Place(self.top, "local"))

    def _has_our_entry(self) -> bool:
        entry = self.user_entry
        return entry is not None and ("--connections" in entry.command or _names_its_settings(entry))

    def _require_no_entry_by_hand(self) -> None:
        """Refuse to replace an entry that the user wrote, which would leave their other folders without tools."""
        entry = self.user_entry
        if entry and not self._has_our_entry():
            raise Refused(
                f"{entry.file} has an entry {SERVER} of your own, for every folder. Nothing was changed. To replace "
                f"it, run `afterchat connect {self.client.name} --scope user`. To connect only this repository, "
                "remove that entry first."
            )

    def _save(self, after: list[Connection], *, trust: bool = False) -> None:
        """Write the list, and keep our settings in the user's files for as long as a connection needs them."""
        self.files.put(self.list_file, connections.as_text(after))
        needing = [one for one in after if not one.has_local_files]
        if needing:
            stop_hook = any(one.stop_hook for one in needing)
            turned_off = tuple(event for event in RECALL_HOOKS if not any(one.wants(event) for one in needing))
            self.client.connect(self.files, self.user, Launch("", Path(), stop_hook, trust, self.list_file, turned_off))
            self.client.add_instructions(self.files, self.user)
        elif self.scope == "user" or self._has_our_entry() or any(not one.has_local_files for one in self.before):
            self.client.remove(self.files, self.user)
            for file in self.client.files_it_may_have_marked(self.user):
                if not any(self._reads(one, file) for one in CLIENTS.values()):
                    self.client.remove_instructions(self.files, file)

    def _reads(self, client: Client, file: Path) -> bool:
        its = client.instructions_file(self.user)
        with suppress(Refused):
            return bool(its and its.resolve() == file.resolve() and client.entries_at(self.files, self.user))
        return False

    def notices(self, how: Launch) -> list[str]:
        client = self.client
        is_local = self.scope == "project" and client.can_use_local_files(self.top)
        place = Place(self.top, "local") if is_local else self.user
        notices = client.for_the_user(place, how)
        if self.shared_options:
            options = ", ".join(self.shared_options)
            notices.append(f"Your setting of {options} now holds in every repository that you connect.")
        if how.stop_hook and "stop" not in client.events:
            notices.append(f"{client.title} has no stop hook, so none was added.")
        if lacking := [event for event in RECALL_HOOKS if how.wants(event) and event not in client.recalls_at()]:
            notices.append(f"{client.title} takes no text from these hooks, which were left out: {', '.join(lacking)}.")
        if how.trust and client.name != "gemini":
            notices.append("--trust is only for gemini, and changed nothing.")
        notices += [f"{fault.detail}. {fault.fix}" for fault in client.unreadable(self.files, place)]
        if client.is_always_lazy:
            notices.append(
                f"{client.title} shows tools only to a model that looks for them, and no setting changes that."
            )
        with suppress(Refused):  # `doctor` reports a team's file that cannot be parsed.
            first = client.entries(self.files, self.top)[0]
            if first.name != SERVER or (first.place.layer != place.layer and not first.connection):
                notices.append(
                    f"Here the entry {first.name} in {first.file} wins over this one. Remove it to use this one."
                )
        return notices + self.to_commit()

    def to_commit(self) -> list[str]:
        tracked = [str(file) for file in self.files.paths if file.is_relative_to(self.top) and is_tracked(file)]
        if self.scope == "user" or not tracked:
            return []
        return [
            f"Commit {' and '.join(tracked)}, which had one machine's paths. "
            f"Each teammate runs `afterchat connect {self.client.name}` once."
        ]


def _names_its_settings(entry: Entry) -> bool:
    """Whether a user's entry names its own private file. It serves every folder, and can become a connection."""
    named = launch.option(entry.command, "--settings")
    return bool(named) and settings.saved(Path(named)).get("AFTERCHAT_AGENT") in (None, entry.agent)
