"""Starting a configured command as a client would."""

import json
import os
import queue
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afterchat.clients import launch
from afterchat.clients.base import Entry
from afterchat.errors import Refused, Unavailable
from afterchat.system import shell

_PATIENCE_S = 30
# All that the strictest clients pass on.
_PASSED = (
    *("HOME", "PATH", "USER", "LOGNAME", "LANG", "TMPDIR"),
    *("SYSTEMROOT", "USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA", "TEMP"),
)


@dataclass(frozen=True)
class ServerAnswers:
    tools: list[dict[str, Any]]
    instructions: str
    briefing: str


@contextmanager
def _started(
    command: list[str], top: Path, variables: dict[str, str], cwd: str = ""
) -> Iterator[subprocess.Popen[str]]:
    command = [word.replace("${workspaceFolder}", str(top)) for word in command]
    program = _trusted_program(command, top)
    environment = {name: os.environ[name] for name in _PASSED if name in os.environ} | {"AFTERCHAT_PROBE": "1"}
    environment |= {name: value for name, value in variables.items() if name.startswith("AFTERCHAT_")}
    folder = top / cwd.replace("${workspaceFolder}", str(top))
    try:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [program, *command[1:]], cwd=folder, env=environment, encoding="utf-8", errors="replace", **pipes
        )
    except (OSError, ValueError) as error:
        raise Refused(f"{command[0]} cannot be started in {folder}: {error}") from None
    with process:
        try:
            yield process
        finally:
            process.kill()


def _trusted_program(command: list[str], top: Path) -> str:
    """The command's program, if it is Afterchat. Looking at a repository's settings must not run what they like."""
    arguments = launch.arguments_of(command)
    if arguments is None or arguments[:1] not in (["mcp"], ["hook"]) or command[1] == "-m":
        raise Refused(f"its command, {shell.for_any(command)[:200] or 'none'}, is not Afterchat, and was not run")
    program = shell.which(str(top / command[0]) if os.path.dirname(command[0]) else command[0])  # noqa: PTH120
    if not program:
        raise Refused(f"{command[0]} does not exist, or cannot be run")
    is_ours = os.path.abspath(program) == launch.program()[0]  # noqa: PTH100  A virtual environment's python is a link.
    real = Path(program).resolve()
    # A link in the repository could give any program our name.
    is_renamed = launch.arguments_of([str(real), *command[1:]]) != arguments
    if not is_ours and (is_renamed or real.is_relative_to(top) or Path(program).parent.resolve().is_relative_to(top)):
        raise Refused(f"{command[0]} is a file of this repository, or a link to another program, and was not run")
    return str(program)


def as_a_client(entry: Entry, top: Path) -> ServerAnswers:
    with _started(entry.command, top, entry.variables, str(entry.values.get("cwd", ""))) as server:
        lines: queue.Queue[str] = queue.Queue()
        threading.Thread(target=_pass_on, args=(server, lines), daemon=True).start()

        def ask(method: str, **params: Any) -> Any:
            with suppress(OSError, ValueError, LookupError, TypeError, queue.Empty):
                message = {"jsonrpc": "2.0", "method": method, "params": params}
                is_notification = "notifications" in method
                print(json.dumps(message if is_notification else message | {"id": 1}), file=server.stdin, flush=True)
                return {} if is_notification else json.loads(lines.get(timeout=_PATIENCE_S))["result"]
            server.kill()
            said = server.stderr.read().strip().rpartition("\n")[2] if server.stderr else ""
            raise Refused(f"it gave no answer to {method}: {said[:300] or 'it said nothing'}")

        client = {"name": "doctor", "version": "1"}
        hello = ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        ask("notifications/initialized")
        tools = ask("tools/list")["tools"]
        answer = ask("tools/call", name="briefing", arguments={"peek": True})
    if answer.get("isError"):
        raise Unavailable(f"it lists {len(tools)} tools, but they fail: {answer['content'][0]['text']}")
    return ServerAnswers(tools, hello.get("instructions", ""), answer["content"][0]["text"])


def _pass_on(server: subprocess.Popen[str], lines: queue.Queue[str]) -> None:
    with suppress(ValueError, OSError):
        for line in server.stdout or ():
            lines.put(line)
    lines.put("")


def as_a_hook(command: list[str], top: Path) -> str:
    """Run a start hook, and return the text that it gives the model."""
    with _started(command, top, {}) as hook, suppress(subprocess.TimeoutExpired, ValueError):
        answer = json.loads(hook.communicate(json.dumps({"cwd": str(top)}), timeout=_PATIENCE_S)[0])
        return str(answer.get("additional_context") or answer.get("hookSpecificOutput", {}).get("additionalContext"))
    raise Refused("it gave no answer")
