"""The installed Afterchat, driven as a model drives it."""

import asyncio
import os
import re
import subprocess
import sys
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from mcp import Client, StdioServerParameters

from bench.search.system import Document

COMMAND = str(Path(sys.executable).with_name("afterchat"))


@dataclass
class Project:
    """One project of a store."""

    client: Client
    environment: dict[str, str]
    key: str = ""
    # The same note, made twice within a minute, is one note.
    ids: dict[str, list[str]] = field(default_factory=dict)
    last_reply: str = ""
    modes = ("",)
    mode = ""

    async def call(self, tool: str, **arguments: object) -> str:
        result = await self.client.call_tool(tool, arguments)
        self.last_reply = result.content[0].text
        if result.is_error:
            raise RuntimeError(self.last_reply)
        return self.last_reply

    async def another(self) -> "Project":
        key = f"P{int(self.key[1:] or 0) + 1}"
        await self.call("create_project", key=key)
        return replace(self, key=key, ids={})

    async def create(self, document: Document) -> None:
        reply = await self.call("create_note", project=self.key, title=document.title, body=document.text)
        self.ids.setdefault(reply.split()[0], []).append(document.id)

    async def settle(self) -> None:
        await asyncio.to_thread(
            subprocess.run, [COMMAND, "reindex"], env=self.environment, check=True, capture_output=True
        )

    async def search(self, query: str, limit: int) -> list[str]:
        reply = await self.call("search", project=self.key, query=query, limit=limit)
        return [name for ref in re.findall(r"(?m)^P\d+-N\d+", reply) for name in self.ids.get(ref, ())]


@dataclass
class Afterchat:
    name: str = "Afterchat"
    settings: dict[str, str] = field(default_factory=dict)
    postgres: str | None = None

    def version(self) -> str:
        return subprocess.run([COMMAND, "--version"], check=True, capture_output=True, text=True).stdout.split()[-1]

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[Project]:
        with self.environment(folder) as environment:
            # Fetches the model, if this is the first run.
            subprocess.run([COMMAND, "reindex"], env=environment, check=True, capture_output=True)
            async with serving(environment) as store:
                yield await store.another()

    @contextmanager
    def environment(self, folder: Path) -> Iterator[dict[str, str]]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AFTERCHAT_")}
        environment["AFTERCHAT_EMBEDDINGS"] = os.environ.get("AFTERCHAT_EMBEDDINGS", "")
        environment |= {"AFTERCHAT_HOME": str(folder), **self.settings}
        if not self.postgres:
            yield environment
            return
        name = f"afterchat_bench_{uuid.uuid4().hex}"
        with psycopg.connect(self.postgres, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
            try:
                yield environment | {"AFTERCHAT_DATABASE_URL": urlsplit(self.postgres)._replace(path=name).geturl()}
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@asynccontextmanager
async def serving(environment: dict[str, str]) -> AsyncIterator[Project]:
    # Outside any repository, as the peers know nothing of git either.
    server = StdioServerParameters(command=COMMAND, args=["mcp"], env=environment, cwd=environment["AFTERCHAT_HOME"])
    async with Client(server) as client:
        yield Project(client, environment)
