"""A store whose server and commands run under caps, and what each step costs there."""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import psutil

from afterchat import config

COMMAND = str(Path(sys.executable).with_name("afterchat"))
_PATIENCE = 5


@dataclass
class Step:
    name: str
    cpu_s: float
    peak_mb: float
    fault: str


class Capped:
    """A server, and commands, on one store. A call with `says` must have those words in its answer, as a refusal."""

    def __init__(self, folder: Path, memory: int, cpu_s: int, mock: str) -> None:
        self.folder, self.cpu_s, self.mock, self.steps, self.key = folder, cpu_s, mock, [], ""
        self.memory, self.capped = memory, ["prlimit", f"--data={memory}", "--core=0"]
        self.env = {name: value for name, value in os.environ.items() if name not in config.VARIABLES}
        self.env |= {"AFTERCHAT_HOME": str(folder / "home"), "AFTERCHAT_EMBEDDINGS": "off"}
        self.env["AFTERCHAT_FETCH_HOSTS"] = mock.removeprefix("http://")

    def prepare(self) -> None:
        """A backup loads all that a server does, so every table is made."""
        run = partial(subprocess.check_output, env=self.env, stderr=subprocess.DEVNULL)
        run([COMMAND, "backup", self.folder / "empty.zip"])
        self.token = json.loads(run([COMMAND, "user", "token", "--as-owner", "--json"]))["token"]

    def copied_to(self, folder: Path) -> "Capped":
        shutil.copytree(self.folder / "home", folder / "home")
        other = Capped(folder, self.memory, self.cpu_s, self.mock)
        other.token = self.token
        return other

    @contextmanager
    def serving(self) -> Iterator[None]:
        serve = [*self.capped, COMMAND, "serve", "--port", "0"]
        with psutil.Popen(serve, env=self.env, cwd=self.folder, stdout=subprocess.PIPE, text=True) as self.server:
            try:
                link = next(line.strip() for line in self.server.stdout if "/sign-in/" in line)
                with httpx2.Client(base_url=link.partition("/sign-in/")[0], trust_env=False, timeout=None) as self.http:
                    self.http.get(link)
                    self.api("", "configure_workspaces", native=True)
                    yield
            finally:
                self.server.terminate()

    def start(self, key: str) -> None:
        self.key = key
        self.api("", "create_project", key=key)
        self.agent = json.loads(self.api("", "add_agent", name=key, write=key, exec=True))["token"]
        # So that no step pays for loading code.
        self.tool("", "create_note", project=key, title="First")
        self.page("", f"/r/{key}-N1")
        self.steps = []

    def _cpu_s(self) -> float:
        return sum(self.server.cpu_times()[:4])

    def _note(self, name: str, cpu_s: float, peak_kb: int, text: str, is_refused: bool, says: str | None) -> str:
        is_right = says in text if says else not is_refused
        self.steps += [Step(name, cpu_s, peak_kb / 1024, "" if is_right else text[:200] or "no answer")] * bool(name)
        if not (name or is_right):
            raise RuntimeError(text[:300])
        return text

    def send(self, name: str, method: str, path: str, says: str | None = None, token: str = "", **request: Any) -> str:
        proc, before = Path(f"/proc/{self.server.pid}"), self._cpu_s()
        (proc / "clear_refs").write_text("5")  # The peak begins afresh.
        self.server.rlimit(resource.RLIMIT_CPU, (int(before) + 1 + self.cpu_s, resource.RLIM_INFINITY))
        headers = {"Accept": "application/json, text/event-stream"} | request.pop("headers", {})
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        try:
            answer = self.http.request(method, path, headers=headers, **request)
        except httpx2.TransportError as error:
            raise RuntimeError(f"{name}: the server has ended, as it does at a cap ({error})") from None
        peak = int(re.search(r"VmHWM:\s+(\d+)", (proc / "status").read_text())[1])
        is_refused = answer.is_error or (path == "/mcp" and answer.json().get("result", {}).get("isError", True))
        return self._note(name, self._cpu_s() - before, peak, answer.text, is_refused, says)

    def api(self, step: str, operation: str, /, says: str | None = None, **arguments: Any) -> str:
        return self.send(step, "POST", f"/api/{operation}", says, self.token, json=arguments)

    def tool(self, step: str, tool: str, /, says: str | None = None, **arguments: Any) -> str:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        return self.send(step, "POST", "/mcp", says, self.agent, json=call)

    def page(self, step: str, path: str, **query: str) -> str:
        return self.send(step, "GET", path, params=query, headers={"Accept": "text/html"})

    def upload(self, step: str, content: Any, name: str, says: str | None = None, **request: Any) -> str:
        where = {"project": self.key, "name": name}
        return self.send(step, "PUT", "/api/files", says, self.token, params=where, content=content, **request)

    @contextmanager
    def patient(self) -> Iterator[None]:
        """For work that no call waits for."""
        self.cpu_s *= _PATIENCE
        yield
        self.cpu_s //= _PATIENCE

    def indexed(self, ref: str) -> None:
        """As part of the step that stored it, which leaves to the background whatever takes long."""
        with self.patient():
            self.api("index", "reindex", file=ref)
        self._join_steps()

    def ended(self, step: str, says: str = "exit", **arguments: Any) -> None:
        """A command in a workspace, however many calls it outlasts on a busy machine."""
        said = self.tool(step, "exec", wait_s=40, **arguments)
        while running := re.search(r"(WS-[\d.]+) \[running", said):
            said = self.tool(step, "exec_control", ref=running[1], wait_s=40)
            self._join_steps()
        if says not in said:
            self.steps[-1].fault = said[:200]

    def _join_steps(self) -> None:
        rest, step = self.steps.pop(), self.steps[-1]
        step.cpu_s, step.peak_mb = step.cpu_s + rest.cpu_s, max(step.peak_mb, rest.peak_mb)
        step.fault = step.fault or rest.fault

    def command(self, step: str, *arguments: object, says: str | None = None) -> str:
        """Under GNU time, since a child of this process would count this one's memory as its own."""
        capped = [*self.capped, f"--cpu={self.cpu_s}", "time", "-f", "%U %S %M", COMMAND]
        done = subprocess.run(
            [*capped, *map(str, arguments), "-p", self.key], env=self.env, capture_output=True, text=True, input=""
        )
        said, _, used = (done.stdout + done.stderr).rstrip().rpartition("\n")
        user, system, peak = used.split()
        text = said if says and says in said else said[-200:]
        return self._note(step, float(user) + float(system), int(peak), text, bool(done.returncode), says)
