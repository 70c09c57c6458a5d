from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Give the items in lists of at most `size`. Python has `itertools.batched` only from 3.12."""
    left = iter(items)
    while batch := list(islice(left, size)):
        yield batch
