"""Running the user's own client against a stand-in for its model, to see what a model would really be sent."""

import json
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from afterchat import config
from afterchat.clients.base import Client, Entry
from afterchat.content.text import shown
from afterchat.errors import Refused
from afterchat.schemas.health import Finding
from afterchat.system import processes, shell

_PATIENCE_S = 90
_BRIEFING = "# Briefing on "
_RECALLED = "# From Afterchat's memory"


def findings(
    client: Client, entry: Entry, top: Path, offered: list[dict[str, Any]], *, has_prompt_hook: bool
) -> Iterator[Finding]:
    try:
        request = first_request(client, top)
    except Refused as error:
        yield client.warn("probe", str(error), "Ask the model, in a new chat, which Afterchat tools it sees.")
        return
    # A client may list the names of tools that it has not loaded, so only a description counts.
    texts = list(_texts(request))
    sent = [tool for tool in offered if any(tool["description"][:60] in text for text in texts)]
    fix = f"Fix what is reported above, and give the approvals that connect names. {client.again(entry.scope)}"
    detail = f"the first request has {len(sent)} of the {len(offered)} tools"
    yield client.passes("probe", detail) if sent and sent == offered else client.fail("probe", detail, fix)
    if any(_BRIEFING in text for text in texts):
        yield client.passes("probe", "the first request has the briefing")
    else:
        yield client.fail("probe", "the first request has no briefing", fix)
    if not has_prompt_hook:
        return
    # In a probe, the hook says that it has nothing to say.
    if any(_RECALLED in text for text in texts):
        yield client.passes("probe", "the first request has the prompt hook's text")
    else:
        yield client.fail("probe", "the first request has no text from the prompt hook", fix)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def first_request(client: Client, top: Path) -> Any:
    with _stand_in() as (url, requests), tempfile.TemporaryDirectory() as scratch:
        if not (probe := client.probe(url, Path(scratch), top)):
            raise Refused(f"{client.title} cannot be run against a stand-in")
        if not (program := shell.which(probe.arguments[0])):
            raise Refused(f"{probe.arguments[0]} is not on the PATH, so it was not run")
        # Should a setting of the user's still name a real model, the way there is closed.
        direct = f"127.0.0.1,localhost,{urlsplit(config.server_url()).hostname or '::1'}"
        closed = {"HTTPS_PROXY": url, "https_proxy": url, "NO_PROXY": direct, "no_proxy": direct}
        environment = os.environ | closed | probe.environment | {"AFTERCHAT_PROBE": "1", "PWD": str(top)}
        log = Path(scratch, "log")
        with log.open("wb") as output, _running([program, *probe.arguments[1:]], top, environment, output) as process:
            deadline = time.monotonic() + _PATIENCE_S
            while time.monotonic() < deadline and (process.poll() is None or not requests.empty()):
                with suppress(queue.Empty):
                    return requests.get(timeout=0.1)
        said = " ".join(shown(log.read_bytes()).split())[-300:]
        if "trusted directory" in said:
            raise Refused(f"{probe.arguments[0]} does not trust this folder; start it here once, and say that you do")
        raise Refused(f"{probe.arguments[0]} sent no request with tools. It said: {said or 'nothing'}")


@contextmanager
def _running(
    command: list[str], top: Path, environment: dict[str, str], output: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
    with ExitStack() as stack:
        try:
            process = stack.enter_context(processes.group(command, cwd=top, env=environment, **streams))
        except OSError as error:
            raise Refused(f"{command[0]} cannot be run: {error.strerror}") from None
        try:
            yield process
        finally:
            # Refused, it ends by itself, and stops the servers that it started.
            with suppress(subprocess.TimeoutExpired):
                process.wait(3)


@contextmanager
def _stand_in() -> Iterator[tuple[str, "queue.Queue[Any]"]]:
    """Serve as a model that refuses every request, and keep those with tools: a client may first ask for a title."""
    requests: queue.Queue[Any] = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            with suppress(ValueError, AttributeError, OSError):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
                if "count_tokens" not in self.path and (body.get("tools") or "additional_tools" in _texts(body)):
                    requests.put(body)
            refusal = b'{"error": {"type": "invalid_request_error", "message": "This was a probe by Afterchat."}}'
            with suppress(OSError):
                self.send_response(400)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(refusal)))
                self.end_headers()
                self.wfile.write(refusal)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
