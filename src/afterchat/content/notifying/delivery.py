"""Handing a message to a child process, which has a time limit. No error quotes an address, a command or an answer."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from afterchat import config
from afterchat.domain import limits
from afterchat.errors import Invalid
from afterchat.system import processes

# For another person's address. Proxies are left out, since a proxy would connect where the child may not.
_PASSED_ON = ("PYTHON", "LD_", "DYLD_", "LANG", "LC_", "SYSTEMROOT", "HOME", "USERPROFILE", "APPDATA", "SSL_CERT_")
_IDENTITY = ("AFTERCHAT_AGENT", "AFTERCHAT_TOKEN", "AFTERCHAT_SETTINGS")
_NOT_FOUND = (127, 9009)


class Undelivered(Exception):
    pass


def service_of(url: str, *, is_owners: bool) -> str:
    """Check an address without using it, and name its service."""
    try:
        return str(_ask_child(url, None, is_owners=is_owners)["service"])
    except Undelivered as error:
        raise Invalid(f"Nothing was added: {error}.") from None


def to_address(url: str, message: dict[str, Any], *, is_owners: bool) -> None:
    _ask_child(url, message, is_owners=is_owners)


def to_command(command: str, message: dict[str, Any]) -> None:
    # Any process may be the sender, and the command must not act as that one's agent.
    variables = {name: value for name, value in os.environ.items() if name not in _IDENTITY}
    folder = Path.home() if Path.home().is_dir() else None
    status, _ = _run(command, message, env=variables, cwd=folder, stdout=subprocess.DEVNULL)
    if status in _NOT_FOUND:
        raise Undelivered(f"the command was not found (exit code {status}). Name the program by its full path")
    if status:
        raise Undelivered(f"the command ended with exit code {status}")


def _ask_child(url: str, message: dict[str, Any] | None, *, is_owners: bool) -> dict[str, Any]:
    variables = {name: value for name, value in os.environ.items() if is_owners or name.startswith(_PASSED_ON)}
    if not is_owners:
        # Or `requests` would sign in with the passwords in the owner's ~/.netrc.
        variables["NETRC"] = os.devnull
    if certificates := variables.get("SSL_CERT_FILE"):
        variables.setdefault("REQUESTS_CA_BUNDLE", certificates)
    request = {"url": url, "message": message, "is_owners": is_owners, "allowed": config.fetch_hosts()}
    command = [sys.executable, "-P", "-m", "afterchat.content.notifying.child"]
    _, printed = _run(command, request, env=variables, stdout=subprocess.PIPE)
    try:
        answer = dict(json.loads(printed.splitlines()[-1]))
    except (IndexError, ValueError):
        raise Undelivered("the process that sends it crashed, or was stopped") from None
    if "error" in answer:
        raise Undelivered(answer["error"])
    return answer


def _run(command: str | list[str], given: dict[str, Any], **how: Any) -> tuple[int, bytes]:
    try:
        with processes.group(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, **how) as child, child:
            try:
                printed, _ = child.communicate(json.dumps(given).encode() + b"\n", limits.NOTIFY_SEND_S)
            except subprocess.TimeoutExpired:
                child.kill()
                raise Undelivered(f"it did not finish within {limits.NOTIFY_SEND_S} seconds") from None
            return child.returncode, printed
    except OSError as error:
        raise Undelivered(f"no process could be started for it ({error.strerror})") from None
