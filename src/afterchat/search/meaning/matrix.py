"""Vectors as they are stored, and all of a store's in memory. A scan of them is exact, and needs no index to keep."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from afterchat.search.meaning.model import Vector

# So many rows as floats stay in the processor's cache.
_BLOCK = 256


def row_type(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("scale", "<f4"), ("values", np.int8, (dimensions,))])


def pack(vectors: Vector) -> list[bytes]:
    rows = np.empty(len(vectors), row_type(vectors.shape[1]))
    rows["scale"] = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
    rows["values"] = np.rint(vectors / rows["scale"][:, None])
    return [row.tobytes() for row in rows]


def unpack(packed: Sequence[bytes], dimensions: int) -> Vector:
    """Turn stored vectors into floats. One that is malformed comes out as zeros."""
    kind = row_type(dimensions)
    rows = np.frombuffer(b"".join(one if len(one) == kind.itemsize else bytes(kind.itemsize) for one in packed), kind)
    return np.asarray(rows["values"] * np.nan_to_num(rows["scale"], posinf=0, neginf=0)[:, None], np.float32)


class Matrix:
    """All vectors in memory. It only grows, and a scan sees it as it was, so it may be extended during reads."""

    def __init__(self, dimensions: int) -> None:
        self.row_type = row_type(dimensions)
        self.row_of: dict[int, int] = {}
        self._chunks = np.empty(0, np.int64)
        self._rows = np.empty(0, self.row_type)
        self._sum = np.zeros(dimensions, np.float64)
        self.size = 0

    def extend(self, chunks: Sequence[int], packed: Iterable[bytes]) -> None:
        new = np.frombuffer(b"".join(packed), self.row_type)
        if not np.isfinite(new["scale"]).all():  # One such would spoil the mean, and with it every score.
            new = new.copy()
            new["scale"][~np.isfinite(new["scale"])] = 0
        start, end = self.size, self.size + len(new)
        if end > len(self._rows):
            room = end + end // 4
            self._rows = np.concatenate([self._rows[:start], np.empty(room - start, self.row_type)])
            self._chunks = np.concatenate([self._chunks[:start], np.empty(room - start, np.int64)])
        self._rows[start:end], self._chunks[start:end] = new, chunks
        self._sum = self._sum + new["scale"] @ new["values"].astype(np.float32)
        self.row_of.update(zip(chunks, range(start, end), strict=True))
        self.size = end

    def mean(self) -> Vector:
        return (self._sum / max(self.size, 1)).astype(np.float32)

    def rows_of(self, chunks: Iterable[int], size: int) -> NDArray[np.int64]:
        return np.array([row for chunk in chunks if (row := self.row_of.get(chunk, size)) < size], np.int64)

    def chunks_at(self, rows: NDArray[np.int64]) -> list[int]:
        return list(self._chunks[rows].tolist())

    def scan(self, vector: Vector, only: NDArray[np.int64] | None = None) -> Vector:
        """The vector's product with every row, or with `only` those."""
        size = self.size
        rows = self._rows[:size] if only is None else self._rows[only]
        values, products = rows["values"], np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _BLOCK):
            np.dot(values[start : start + _BLOCK].astype(np.float32), vector, out=products[start : start + _BLOCK])
        return np.asarray(products * rows["scale"])


def best_first(scores: Vector, most: int) -> NDArray[np.int64]:
    best = np.argpartition(-scores, most)[:most] if len(scores) > most else np.arange(len(scores))
    return np.asarray(best[np.argsort(-scores[best], kind="stable")])


def says_nothing(packed: bytes) -> bool:
    return not (len(packed) > 4 and any(packed[4:]) and np.isfinite(np.frombuffer(packed[:4], "<f4")).all())
