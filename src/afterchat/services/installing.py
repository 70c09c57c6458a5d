"""Writing, finding and removing services' files. The service manager itself is never called."""

import os
import shlex
import sys
from pathlib import Path

from afterchat.errors import Refused
from afterchat.services.launchd import Launchd
from afterchat.services.service import MARK, File, Manager, Service, night_file, private_folder
from afterchat.services.systemd import Systemd
from afterchat.system import disk

_MANAGERS: dict[str, type[Manager]] = {"linux": Systemd, "darwin": Launchd}


def manager_for(name: str, *, is_system: bool) -> Manager:
    if sys.platform not in _MANAGERS:
        raise Refused(
            "Services need systemd (Linux) or launchd (macOS). On Windows, add `afterchat serve` to Task Scheduler "
            'with the trigger "At log on" and no time limit, or install the service in WSL.'
        )
    return _MANAGERS[sys.platform](name, is_system=is_system)


def installed() -> list[Manager]:
    found = []
    for is_system in (False, True):
        pattern = manager_for("*", is_system=is_system).path
        for path in sorted(pattern.parent.glob(pattern.name)):
            if _is_ours(path):
                found.append(manager_for(path.stem.removeprefix("afterchat-"), is_system=is_system))
    return found


def _is_ours(path: Path) -> bool:
    try:
        return MARK.encode() in path.read_bytes()
    except PermissionError:
        # Only root may read a system job of launchd's.
        return True
    except OSError:
        return False


def install(manager: Manager, service: Service) -> list[str]:
    """Write the files. Returns the commands that put in place those that only root may write."""
    if manager.path.exists() and not _is_ours(manager.path):
        raise Refused(f"{manager.path} was not written by Afterchat. Delete it, or choose another --name.")
    files = manager.files(service)
    try:
        contents = [file.text.encode() for file in files]
    except UnicodeError:
        raise Refused("A service takes only UTF-8, and an argument, a path or a variable is not. Change it.") from None
    # Some people keep their whole config folder in git.
    disk.write_private(private_folder() / ".gitignore", b"*\n")
    commands = []
    for file, content in zip(files, contents, strict=True):
        commands += _write(file, content, is_system=manager.is_system)
    night_file(manager).unlink(missing_ok=True)
    return commands


def _write(file: File, content: bytes, *, is_system: bool) -> list[str]:
    mode = 0o600 if file.is_private else 0o644
    try:
        disk.write_private(file.path, content)
    except PermissionError:
        if not is_system:
            raise
        copy = _waiting_copy(file.path)
        disk.write_private(copy, content)
        return [
            shlex.join(["sudo", "mkdir", "-p", str(file.path.parent)]),
            shlex.join(["sudo", "install", "-m", f"{mode:o}", str(copy), str(file.path)]),
        ]
    file.path.chmod(mode)
    return []


def _waiting_copy(path: Path) -> Path:
    return private_folder() / "system" / path.name


def remove(manager: Manager) -> list[str]:
    """Delete the files. Returns the command that deletes those that only root may."""
    paths = [manager.path, *manager.other_paths()]
    left = []
    for path in paths:
        try:
            if os.path.lexists(path):
                path.unlink()
        except PermissionError:
            left.append(str(path))
        if manager.is_system:
            _waiting_copy(path).unlink(missing_ok=True)
    # The night's file stays: until the manager has forgotten the service, it could start it again.
    return [shlex.join(["sudo", "rm", *left])] if left else []
