"""A set-up with one machine's paths in the files that a team commits. `connect` takes it out of them.

Other servers, hooks and settings stay. So do an entry or a hook with no --settings, which work on every machine, and
instructions that are committed. An entry's `env` moves to the personal files only if the entry is not committed.
"""

from contextlib import suppress
from pathlib import Path

from afterchat.clients import CLIENTS, settings
from afterchat.clients.base import OTHER_WAYS, SERVER, Client, Entry, Place
from afterchat.clients.editing.changes import Changes, is_committed
from afterchat.clients.launch import Launch
from afterchat.errors import Refused

# A committed file is anyone's, and in personal files these would run their code without the client's approval.
_ENVIRONMENT = ("env", "environment", "envFile")


def _has_our_settings(client: Client, files: Changes, top: Path, file: Path) -> bool:
    """Whether a team's file names us and a private file. It is not parsed, so it need not be valid."""
    own = Place(top, "user")
    # In one's home folder, the team's files are the user's.
    if file.resolve() in (client.servers_file(own).resolve(), client.hooks_file(own).resolve()):
        return False
    try:
        return "--settings" in files.text(file) and SERVER in files.text(file)
    except Refused:
        return False


def entry(client: Client, top: Path, files: Changes | None = None) -> Entry | None:
    """The team's entry, if it names a private file. One that names none works on every machine, and is left alone."""
    files = files or Changes()
    place = Place(top, "project")
    if not _has_our_settings(client, files, top, client.servers_file(place)):
        return None
    return next((one for one in client.entries_at(files, place) if one.name == SERVER and one.settings), None)


def has_stop_hook(client: Client, top: Path) -> bool:
    files = Changes()
    place = Place(top, "project")
    if not _has_our_settings(client, files, top, client.hooks_file(place)):
        return False
    return any("--settings" in command for command in client.hooks(files, place, "stop") or ())


def options(client: Client, top: Path, how: Launch) -> dict[str, object]:
    """What this user has added to the entry, such as a timeout or tools that are turned off."""
    found = entry(client, top)
    if not (found and found.settings and settings.saved(found.settings)):
        return {}
    # Trust would spread to other repositories, and so takes --trust again.
    left_out = {*client.entry(how), *OTHER_WAYS, "trust"}
    if is_committed(found.file, "--settings"):
        left_out.update(_ENVIRONMENT)
    return {key: value for key, value in found.values.items() if key not in left_out}


def take_out(client: Client, files: Changes, top: Path) -> None:
    place = Place(top, "project")
    has_entry = entry(client, top, files) is not None
    if has_entry:
        client.remove_server(files, place)
    if _has_our_settings(client, files, top, client.hooks_file(place)):
        client.set_hooks(files, place, None)
    if not has_entry:
        return
    client.clear_shell(files, place)
    for file in client.files_it_may_have_marked(place):
        # The lines hold no path. Once committed they are the team's.
        if not is_committed(file, "afterchat:begin") and not _is_read_by_another(files, place, file):
            with files.marked(file) as page:
                page.remove()


def _is_read_by_another(files: Changes, place: Place, file: Path) -> bool:
    for client in CLIENTS.values():
        with suppress(Refused):
            if file in client.files_it_may_have_marked(place) and entry(client, place.top, files):
                return True
    return False
