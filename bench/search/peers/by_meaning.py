"""The peers that search by meaning. All three get the same model, all-MiniLM-L6-v2."""

import asyncio
import json
import re
import sqlite3
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from mcp import Client

from ..system import Document
from .base import PeerError, PeerStore, PythonPeer, connect, home


class BasicMemoryStore(PeerStore):
    modes = ("hybrid", "vector")
    EMBEDDED = """
        SELECT count(*) FROM (
            SELECT 1 FROM search_vector_chunks GROUP BY entity_id HAVING min(embedding_status = 'ready')
        )
    """
    STALLED_SECONDS = 120
    TITLE_BYTES = 180  # The title names a file. If that is too long, the note is accepted but never indexed.

    def __init__(self, client: Client, database: Path) -> None:
        super().__init__(client)
        self.database = database
        self.titles: Counter[str] = Counter()

    async def create(self, document: Document) -> None:
        title = document.title.encode()[: self.TITLE_BYTES].decode(errors="ignore")
        content = document.text if title == document.title else f"{document.title}\n\n{document.text}"
        # A note is keyed by its folder and a slug of its title. The folder's name is searchable, so no bare number.
        slug = re.sub(r"[\W_]", "", title.casefold())
        self.titles[slug] += 1
        directory = "notes" if self.titles[slug] == 1 else f"notes{self.titles[slug]}"
        note = {"title": title, "content": content, "directory": directory}
        try:
            answer = json.loads(await self.call("write_note", **note, output_format="json"))
        except PeerError:
            answer = {}
        self.saved(document, answer["file_path"] if answer.get("action") == "created" else None)

    async def settle(self) -> None:
        # It embeds in the background, and its database shows how far it is.
        done, progressed = 0, time.monotonic()
        while done < len(self.ids):
            with closing(sqlite3.connect(f"{self.database.as_uri()}?mode=ro", uri=True, timeout=60)) as database:
                [(embedded,)] = database.execute(self.EMBEDDED)
            if embedded > done:
                done, progressed = embedded, time.monotonic()
            elif time.monotonic() - progressed > self.STALLED_SECONDS:
                raise PeerError(f"basic-memory embedded only {done} of {len(self.ids)} notes")
            await asyncio.sleep(0.1)

    async def search(self, query: str, limit: int) -> list[str]:
        answer = await self.call(
            "search_notes", query=query, search_type=self.mode, page_size=limit, output_format="json"
        )
        # It explains a failed search in Markdown, without marking it as an error.
        if not answer.startswith("{"):
            raise PeerError(f"search_notes: {answer}")
        return self.documents((hit["file_path"] for hit in json.loads(answer)["results"]), limit)


class BasicMemory(PythonPeer):
    name = "basic-memory"

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[BasicMemoryStore]:
        settings = {
            "BASIC_MEMORY_SEMANTIC_SEARCH_ENABLED": "true",
            "BASIC_MEMORY_SEMANTIC_EMBEDDING_MODEL": "sentence-transformers/all-MiniLM-L6-v2",
            "BASIC_MEMORY_SEMANTIC_EMBEDDING_CACHE_DIR": str(self.model_cache("fastembed")),
            # The default, 0.55, goes with its own model, bge-small. With MiniLM it drops right answers.
            "BASIC_MEMORY_SEMANTIC_MIN_SIMILARITY": "0",
            "BASIC_MEMORY_AUTO_UPDATE": "false",
            "BASIC_MEMORY_FORCE_LOCAL": "true",
            "BASIC_MEMORY_NO_PROMOS": "1",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        async with connect([self.program("basic-memory"), "mcp"], folder, settings) as client:
            yield BasicMemoryStore(client, home(folder) / ".basic-memory/memory.db")


class MemoryServiceStore(PeerStore):
    modes = ("semantic", "hybrid")

    async def create(self, document: Document) -> None:
        try:
            answer = await self.call("memory_store", content=f"{document.title}\n\n{document.text}")
        except PeerError:
            answer = ""
        key = re.match(r"Memory stored successfully \(hash: (\w+)\)", answer)
        self.saved(document, key[1] if key else None)

    async def search(self, query: str, limit: int) -> list[str]:
        answer = await self.call("memory_search", query=query, mode=self.mode, limit=min(limit, 100))
        if answer.startswith("Error"):
            raise PeerError(f"memory_search: {answer}")
        return self.documents(re.findall(r"^ *Hash: ([0-9a-f]{64})$", answer, re.MULTILINE), limit)


class MemoryService(PythonPeer):
    name = "mcp-memory-service"

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[MemoryServiceStore]:
        self.link_model_cache("mcp_memory", folder)
        settings = {
            "MCP_MEMORY_STORAGE_BACKEND": "sqlite_vec",
            "MCP_MEMORY_BASE_DIR": str(home(folder) / "memory"),
            "MCP_MEMORY_USE_ONNX": "1",
            "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
            "MCP_MEMORY_ALLOW_HASH_EMBEDDINGS": "0",
            "MCP_SEMANTIC_DEDUP_ENABLED": "false",
            "MCP_MDNS_ENABLED": "false",
        }
        async with connect([self.program("memory"), "server"], folder, settings) as client:
            yield MemoryServiceStore(client)


class MemPalaceStore(PeerStore):
    modes = ("vector", "union")
    LONGEST_QUERY = 250
    split = False

    async def create(self, document: Document) -> None:
        content = f"{document.title}\n\n{document.text}"
        try:
            answer = json.loads(await self.call("mempalace_add_drawer", wing="project", room="notes", content=content))
        except PeerError:
            answer = {}
        self.split |= answer.get("chunks", 1) > 1
        self.saved(document, answer.get("drawer_id"))

    async def search(self, query: str, limit: int) -> list[str]:
        # Its limit counts chunks, and several may come from one document.
        chunks = min(limit * 3 if self.split else limit, 100)
        text = await self.call(
            "mempalace_search", query=query[: self.LONGEST_QUERY], limit=chunks, candidate_strategy=self.mode
        )
        answer = json.loads(text)
        if "error" in answer or answer.get("vector_disabled"):
            raise PeerError(f"mempalace_search: {text}")
        return self.documents((hit["drawer_id"].partition("_chunk_")[0] for hit in answer["results"]), limit)


class MemPalace(PythonPeer):
    name = "mempalace"

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[MemPalaceStore]:
        self.link_model_cache("chroma", folder)
        settings = {"MEMPALACE_EMBEDDING_MODEL": "minilm", "ANONYMIZED_TELEMETRY": "False"}
        async with connect([self.program("mempalace-mcp")], folder, settings) as client:
            yield MemPalaceStore(client)
