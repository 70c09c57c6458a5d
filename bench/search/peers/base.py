"""What the adapters share: a server kept to its folder, and the way back from its keys to documents."""

import json
import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from ..system import Document

QUIET = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}


class PeerError(Exception):
    """A call failed, which must not pass for a search that found nothing."""


class Peer:
    name: str

    def __init__(self, installs: Path) -> None:
        self.installs = installs


class PythonPeer(Peer):
    def version(self) -> str:
        packages = (self.installs / self.name).glob("lib/python*/site-packages")
        [found] = distributions(name=self.name, path=[str(path) for path in packages])
        return found.version

    def program(self, name: str) -> Path:
        return self.installs / self.name / "bin" / name

    def model_cache(self, name: str) -> Path:
        # Without its model a peer would try a download, or quietly search by words.
        cache = self.installs / "models" / name
        if not any(cache.rglob("model.onnx")):
            raise FileNotFoundError(f"{self.name} has no model in {cache}: install the peers first")
        return cache

    def link_model_cache(self, name: str, folder: Path) -> None:
        """For a peer that looks only in ~/.cache."""
        (home(folder) / ".cache").mkdir(exist_ok=True)
        (home(folder) / ".cache" / name).symlink_to(self.model_cache(name))


class NodePeer(Peer):
    package: str

    def version(self) -> str:
        return json.loads((self.installs / "node/node_modules" / self.package / "package.json").read_bytes())["version"]

    def program(self, name: str) -> Path:
        return self.installs / "node/node_modules/.bin" / name


class PeerStore:
    modes: tuple[str, ...] = ("",)
    mode = ""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.ids: dict[str, str] = {}
        self.refused = 0

    async def settle(self) -> None:
        """Most peers index a note before they answer."""

    async def call(self, tool: str, **arguments: Any) -> str:
        result = await self.client.call_tool(tool, arguments)
        text = "\n".join(part.text for part in result.content if part.type == "text")
        if result.is_error:
            raise PeerError(f"{tool}: {text}")
        return text

    def saved(self, document: Document, key: str | None) -> None:
        """No key, or another document's, means that the peer did not keep this one."""
        if key is None or key in self.ids:
            self.refused += 1
        else:
            self.ids[key] = document.id

    def documents(self, keys: Iterable[str], limit: int) -> list[str]:
        return list(dict.fromkeys(self.ids[key] for key in keys))[:limit]


def home(folder: Path) -> Path:
    path = folder.resolve() / "home"
    path.mkdir(parents=True, exist_ok=True)
    return path


def environment(folder: Path) -> dict[str, str]:
    """Nothing else is inherited, so no key, proxy or setting of the caller's reaches a peer."""
    return {"PATH": os.environ["PATH"], "HOME": str(home(folder)), "TMPDIR": str(home(folder)), **QUIET}


@asynccontextmanager
async def connect(command: Sequence[Path | str], folder: Path, settings: Mapping[str, str]) -> AsyncIterator[Client]:
    program, *arguments = map(str, command)
    env = {**environment(folder), **settings}
    server = StdioServerParameters(command=program, args=arguments, env=env, cwd=home(folder))
    with (folder / "stderr.log").open("a") as log:
        async with Client(stdio_client(server, errlog=log), mode="legacy", read_timeout_seconds=300) as client:
            # Otherwise the client would fetch the schemas during the first timed call.
            await client.list_tools()
            yield client
