"""What every embedding model offers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from afterchat.errors import Unavailable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Families that were trained with a prefix before a query and before a passage, and do not say so in their files.
_PREFIXES = {"nomic-embed": ("search_query: ", "search_document: "), "e5-": ("query: ", "passage: ")}


class EmbeddingsUnavailable(Unavailable):
    """The model cannot be used just now. The message says why, as a clause."""


class Embedding(NamedTuple):
    vector: "NDArray[np.float32]"
    # A row for each token, from a model whose tokens are worth matching.
    tokens: "NDArray[np.float32] | None" = None


class Embedder(Protocol):
    prefixes: tuple[str, str]
    batch_size: int

    def close(self) -> None: ...

    def embed(self, texts: Sequence[str], timeout: float) -> list[Embedding]:
        """Give one for each text. The timeout is for a server's answer."""

    def count_tokens(self, text: str) -> int:
        """Say how many rows of tokens the text's embedding has."""


def prefixes_for(name: str) -> tuple[str, str]:
    return next((pair for family, pair in _PREFIXES.items() if family in name.lower()), ("", ""))
