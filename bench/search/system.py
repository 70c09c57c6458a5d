"""What the benchmark needs of a memory server."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Document:
    id: str
    title: str
    text: str


class Store(Protocol):
    """One empty store, behind a real MCP client."""

    # Its ways to search, the default first, and the one to use now. Each is measured.
    modes: tuple[str, ...]
    mode: str

    async def create(self, document: Document) -> None:
        """Save it as one note, with the one tool call that a model would make."""

    async def settle(self) -> None:
        """Return once all that was saved is fully indexed."""

    async def search(self, query: str, limit: int) -> Sequence[str]:
        """The documents' ids, best first, from one tool call."""


class System(Protocol):
    name: str

    def version(self) -> str: ...

    def open(self, folder: Path) -> AbstractAsyncContextManager[Store]:
        """Start a server that keeps all its state in this new, empty folder."""
