"""The product as real processes: the command, MCP clients, the server, and git."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx2
import pytest

from afterchat.system import liveness
from afterchat.warm import client

ROOT = Path(__file__).parents[2]
COMMAND = [str(Path(sys.executable).with_name("afterchat"))]
# Under pytest on Linux these come from a fork server: see tests/support/forked.
FORKED_COMMAND = [*COMMAND]
FORKED_PYTHON = [sys.executable]
QUIET_BROWSER = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *(
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1",
    ),
)


def needs(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def shared_data(path):
    """Outside data, which is never copied into the project."""
    found = ROOT.parent / "shared" / "data" / path
    needs(found.exists(), f"../shared/data/{path}")
    return found


def afterchat(*arguments, cwd=None, stdin="", env=None, exits=0):
    done = subprocess.run(
        [*FORKED_COMMAND, *map(str, arguments)],
        cwd=cwd,
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        env={**os.environ, **(env or {})},
        capture_output=True,
        timeout=120,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    assert done.returncode == exits, done.stderr or done.stdout
    return done


def afterchat_json(*arguments, **options):
    return json.loads(afterchat(*arguments, "--json", **options).stdout)


def end_warm_processes(folder):
    """Kill those of the stores directly in this folder, and those for servers, which have their files in the cache."""
    client.disconnect()
    for file in (*folder.glob("*/warm*.lock"), *folder.glob("*/afterchat/servers/warm*.lock")):
        with suppress(OSError, ValueError):
            liveness.end(json.loads(file.read_bytes())["process"], patience_s=0)


def python(code, *arguments, cold=False, env=None, **options):
    """A process that runs `code`, with the tests' helpers at hand."""
    program = [sys.executable] if cold else FORKED_PYTHON
    code = f"import sys; sys.path.append({str(ROOT)!r})\n{code}"
    command = [*program, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | (env or {}), text=True, **options)


def git(folder, *arguments):
    fixed = {f"GIT_{who}_DATE": "2026-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", folder, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | fixed, check=True, capture_output=True, text=True).stdout.strip()


def repository(folder, *, commit=True):
    """All of these have the same first commit, as copies of one template do."""
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    if commit:
        git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


@contextmanager
def serving(*arguments, env=None, cold=False, **options):
    command = [*(COMMAND if cold else FORKED_COMMAND), "serve", "--port", "0", *arguments]
    with subprocess.Popen(
        command, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, text=True, **options
    ) as server:
        try:
            server.url = re.search(r"http://\S+", server.stdout.readline())[0]
            yield server
        finally:
            server.terminate()


def http(url, token=None, headers=None, **options):
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    options.setdefault("verify", _authorities())
    return httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=60, **options)


@cache
def _authorities():
    """Each client would read the system's certificates anew, which takes longer than most tests."""
    return httpx2.create_ssl_context(trust_env=False)


class Chat:
    """A real MCP client. `await chat.TOOL(**arguments)` gives the text of a call that must succeed."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, tool):
        return lambda **arguments: self._call(tool, arguments, fails=False)

    def refused(self, tool, **arguments):
        return self._call(tool, arguments, fails=True)

    async def _call(self, tool, arguments, fails):
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert result.is_error == fails, content.text
        assert result.structured_content is None
        return content.text


@asynccontextmanager
async def stdio_chat(*arguments, name="test-client", cwd=None, env=None, mode="auto", **options):
    from mcp import Client, StdioServerParameters, types

    server = StdioServerParameters(
        command=FORKED_COMMAND[0], args=["mcp", *arguments], cwd=cwd, env=os.environ | (env or {})
    )
    async with Client(server, client_info=types.Implementation(name=name, version="1"), mode=mode, **options) as client:
        yield Chat(client)


@asynccontextmanager
async def http_chat(url, token, *, name="test-client", mode="auto", path="/mcp", auth=None):
    from mcp import Client, types
    from mcp.client.streamable_http import streamable_http_client

    info = types.Implementation(name=name, version="1")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, auth=auth, verify=_authorities(), trust_env=False, timeout=60) as session,
        Client(streamable_http_client(url + path, http_client=session), client_info=info, mode=mode) as client,
    ):
        yield Chat(client)
