"""The peers that search by words only."""

import json
import re
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ..system import Document
from .base import NodePeer, PeerError, PeerStore, connect, environment, home


class ReferenceMemoryStore(PeerStore):
    async def create(self, document: Document) -> None:
        # An entity whose name is taken would be dropped.
        name, copy = document.title, 1
        while name in self.ids:
            copy += 1
            name = f"{document.title} ({copy})"
        entity = {"name": name, "entityType": "note", "observations": [document.text]}
        created = json.loads(await self.call("create_entities", entities=[entity]))
        self.saved(document, name if created else None)

    async def search(self, query: str, limit: int) -> list[str]:
        found = json.loads(await self.call("search_nodes", query=query))
        return self.documents((entity["name"] for entity in found["entities"]), limit)


class ReferenceMemory(NodePeer):
    name = "server-memory"
    package = "@modelcontextprotocol/server-memory"

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[ReferenceMemoryStore]:
        settings = {"MEMORY_FILE_PATH": str(home(folder) / "memory.jsonl")}
        async with connect(["node", self.program("mcp-server-memory")], folder, settings) as client:
            yield ReferenceMemoryStore(client)


class BacklogStore(PeerStore):
    LONGEST = 200  # Its schemas refuse a longer title or query.

    async def create(self, document: Document) -> None:
        title = document.title[: self.LONGEST]
        content = document.text if title == document.title else f"{document.title}\n\n{document.text}"
        try:
            answer = await self.call("document_create", title=title, content=content)
        except PeerError:
            answer = ""
        key = re.search(r"^Document (doc-\d+) ", answer, re.MULTILINE)
        self.saved(document, key[1] if key else None)

    async def search(self, query: str, limit: int) -> list[str]:
        answer = await self.call("document_search", query=query[: self.LONGEST], limit=min(limit, 100))
        return self.documents(re.findall(r"^  (doc-\d+) - ", answer, re.MULTILINE), limit)


class Backlog(NodePeer):
    name = "Backlog.md"
    package = "backlog.md"

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[BacklogStore]:
        backlog = ["node", self.program("backlog")]
        # Without this it may look upwards, and find a project that holds the store's folder.
        settings = {"BACKLOG_CWD": str(home(folder))}
        init = [*backlog, "init", "notes", "--defaults", "--no-git", "--integration-mode", "none"]
        env = environment(folder) | settings
        with (folder / "stderr.log").open("a") as log:
            subprocess.run(
                init, cwd=home(folder), env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True
            )
        async with connect([*backlog, "mcp", "start"], folder, settings) as client:
            yield BacklogStore(client)
