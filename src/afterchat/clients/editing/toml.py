from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from afterchat.clients.editing.tree import Steps, Tree, Unusable


class Toml(Tree):
    def data(self) -> Any:
        import tomllib

        try:
            return tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise Unusable(f"it is not valid TOML ({error})") from None

    def _put(self, parent: Steps, step: str | int, value: Any) -> None:
        def put(container: Any) -> None:
            if isinstance(step, int) and step == len(container):
                container.append(value)
            else:
                container[step] = value

        if not self._appended(parent, step, value, put):
            self._edit(parent, put)

    def _appended(self, parent: Steps, step: str | int, value: Any, put: Callable[[Any], None]) -> bool:
        """Try to add a new table at the end. Beside its siblings it would part a comment from the next table."""
        import tomlkit

        expected, before = self.data(), self.text
        if not (isinstance(value, dict) or (isinstance(value, list) and isinstance(value[0], dict))):
            return False
        put(reduce(getitem, parent, expected))
        nested: Any = value
        for one in reversed([*parent, step]):
            nested = [nested] if isinstance(one, int) else {one: nested}
        self.text = f"{before.rstrip()}\n\n{tomlkit.dumps(nested)}".lstrip("\n")
        with suppress(Unusable):
            if self.data() == expected:
                return True
        self.text = before
        return False

    def _delete(self, steps: Steps) -> None:
        self._edit(steps[:-1], lambda container: container.__delitem__(steps[-1]))

    def _edit(self, steps: Steps, change: Callable[[Any], object]) -> None:
        """Change the document, and make the same change to plain data to be sure that the new text says just that."""
        import tomlkit
        from tomlkit.exceptions import TOMLKitError

        expected, before = self.data(), self.text
        try:
            document = tomlkit.parse(before)
            both: list[Any] = [expected, document]
            for root in both:
                change(reduce(getitem, steps, root))
        except (TOMLKitError, ValueError) as error:
            raise Unusable(f"it cannot be edited in place ({error})") from None
        self.text = document.as_string().strip("\n") + "\n"
        # A comment above the next table counts as part of the one that went.
        self.text = "".join(f"{line}\n" for line in _with_comments(before.splitlines(), self.text.splitlines()))
        if _pruned(self.data()) != _pruned(expected):
            raise Unusable("it cannot be edited in place without changing other settings")


def _with_comments(old: list[str], new: list[str]) -> Iterator[str]:
    from difflib import SequenceMatcher

    for tag, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        added = new[first:last]
        yield from added
        if tag != "equal":
            yield from (line for line in old[start:end] if line.lstrip().startswith("#") and line not in added)


def _pruned(value: Any) -> Any:
    """Drop empty tables and lists. A table that only held others has no line of its own, and goes with the last."""
    if not isinstance(value, dict):
        return value
    return {key: inner for key, one in value.items() if (inner := _pruned(one)) not in ({}, [])}
