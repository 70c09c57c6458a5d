"""Token matching, or late interaction: how well each token of a query is met by some token of a passage.

Of a passage's tokens only the signs are stored, which is a bit for each dimension.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]


def signs(tokens: Rows, usual: Rows) -> bytes:
    """Pack a passage's tokens. `usual` is the model's average token, without which most signs would be the same."""
    return np.packbits(tokens > usual, axis=1).tobytes()


def is_sound(packed: bytes, dimensions: int) -> bool:
    return bool(packed) and not len(packed) % -(-dimensions // 8)


def rows(packed: bytes, dimensions: int) -> list[bytes]:
    """Give each token's signs."""
    width = -(-dimensions // 8)
    return [packed[at : at + width] for at in range(0, len(packed), width)]


def matches(query: Rows, passages: Sequence[bytes]) -> Rows:
    """Give for each passage the mean, over the query's tokens, of the best product with any of its own."""
    dimensions = query.shape[1]
    width = -(-dimensions // 8)
    # A sign is twice its bit less one, so the bits need not be turned into signs.
    totals = query.sum(axis=1)
    found = np.empty(len(passages), np.float32)
    for number, packed in enumerate(passages):
        bits = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(-1, width), axis=1, count=dimensions)
        best = (bits.astype(np.float32) @ query.T).max(axis=0)
        found[number] = (2 * best - totals).mean()
    return np.asarray(found / np.sqrt(dimensions), np.float32)
