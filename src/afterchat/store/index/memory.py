"""What a process keeps of the index between calls. Any of it can be thrown away."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.db import connection

if TYPE_CHECKING:
    from afterchat.search.meaning.matrix import Matrix


@dataclass
class Memory:
    # For each term, how many chunks had it, of how many.
    common_terms: dict[str, tuple[int, int]] = field(default_factory=dict)
    matrix: "Matrix | None" = None
    # A space's id, and when the store's tables were made: a restore uses the same ids for other vectors.
    space: object = None
    last_vector: int = 0
    # Whether the database has it, and when that was asked.
    pgvector: tuple[bool, float] | None = None
    # The vectors' mean where they are not in memory, with the number of chunks that there were.
    mean: tuple[list[float], int] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    # Set when this process has written chunks, so that it is the one to embed them.
    wrote: bool = False
    # The first and last of a stretch of chunks that this process has seen to be embedded.
    embedded: tuple[int, int] = (0, 0)
    checked_at: float | None = None
    # For each project: which state of its commits' vectors this is, and those vectors.
    commit_vectors: "dict[str, tuple[object, Matrix]]" = field(default_factory=dict)


_memories: dict[str, Memory] = {}


def forget() -> None:
    _memories.clear()


def memory() -> Memory:
    name = connection.settings_dict["NAME"]
    return _memories.get(name) or _memories.setdefault(name, Memory())
