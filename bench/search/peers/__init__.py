"""Other MCP memory servers, each driven over stdio by the SDK's client."""

from pathlib import Path

from ..system import System
from .by_meaning import BasicMemory, MemoryService, MemPalace
from .by_words import Backlog, ReferenceMemory
from .installs import install

__all__ = ["install", "peers"]


def peers(folder: Path) -> list[System]:
    """`folder` is one that `install` has filled."""
    return [peer(folder.resolve()) for peer in (BasicMemory, MemoryService, MemPalace, ReferenceMemory, Backlog)]
