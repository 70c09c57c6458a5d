"""What JSON and TOML files have in common: a tree that is read and changed by paths."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

Steps = Sequence[str | int]


class Unusable(Exception):
    """The file cannot be read, or has something else where a table or a list must be."""


class Tree(ABC):
    def __init__(self, text: str) -> None:
        self.text = text
        self._read = text, self.data()
        if not isinstance(self.get(), dict):
            raise Unusable("it is not an object")

    @abstractmethod
    def data(self) -> Any: ...

    @abstractmethod
    def _put(self, parent: Steps, step: str | int, value: Any) -> None:
        """Set a value in a parent that exists. An index past its end appends."""

    @abstractmethod
    def _delete(self, steps: Steps) -> None: ...

    def _has_comments(self, steps: Steps) -> bool:
        return False

    def get(self, *steps: str | int) -> Any:
        if self._read[0] is not self.text:
            self._read = self.text, self.data()
        found = self._read[1]
        for step in steps:
            if isinstance(found, dict):
                found = found.get(step)
            elif isinstance(found, list) and isinstance(step, int) and step < len(found):
                found = found[step]
            else:
                return None
        return found

    def items(self, *steps: str | int) -> list[tuple[Any, dict[str, Any]]]:
        """The tables in a table or a list, by key or index."""
        found = self.get(*steps)
        if not isinstance(found, dict | list):
            return []
        pairs = found.items() if isinstance(found, dict) else enumerate(found)
        return [(key, one) for key, one in pairs if isinstance(one, dict)]

    def set(self, steps: Steps, value: Any) -> None:
        *parent, step = steps
        if self.get(*steps) == value:
            return
        if (container := self.get(*parent)) is None:
            self.set(parent, [value] if isinstance(step, int) else {step: value})
        elif isinstance(container, list if isinstance(step, int) else dict):
            self._put(parent, step, value)
        else:
            expected = "a list" if isinstance(step, int) else "an object or a table"
            raise Unusable(f"{'.'.join(map(str, parent))} is not {expected}")

    def append(self, steps: Steps, value: Any) -> None:
        found = self.get(*steps)
        self.set([*steps, len(found) if isinstance(found, list) else 0], value)

    def remove(self, *steps: str | int) -> None:
        """Remove a value, and the tables and lists that this leaves empty."""
        if self.get(*steps) is not None:
            self._delete(steps)
            if steps[:-1] and not self.get(*steps[:-1]) and not self._has_comments(steps[:-1]):
                self.remove(*steps[:-1])
