"""JSON, with the comments and trailing commas that editors allow. An edit changes only its own stretch of the text."""

import json
import re
from contextlib import suppress
from typing import Any

from afterchat.clients.editing.tree import Steps, Tree, Unusable

_BLANK = re.compile(r"(?:[ \t\r\n]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_CLOSING = {"{": "}", "[": "]"}
_DECODER = json.JSONDecoder()


class _Node:
    def __init__(self, start: int) -> None:
        # A member starts at its key, and its value at `start`.
        self.member_start = self.start = start
        self.end = 0
        self.key: str | int = ""
        self.comma: int | None = None
        self.value: Any = None
        self.children: list[_Node] = []


class Jsonc(Tree):
    _parsed: tuple[str, _Node] | None = None

    def __init__(self, text: str) -> None:
        if self._skip(text, 0) == len(text):  # It is empty, or has only comments.
            text = f"{text}{{}}\n" if text.strip() else "{}\n"
        super().__init__(text)

    @staticmethod
    def _skip(text: str, at: int) -> int:
        return blank.end() if (blank := _BLANK.match(text, at)) else at

    def data(self) -> Any:
        # Claude Code's file can have megabytes, and each command in its shell reads it.
        with suppress(ValueError, RecursionError):
            return json.loads(self.text)
        return self._node(()).value

    def _node(self, steps: Steps) -> _Node:
        if not self._parsed or self._parsed[0] is not self.text:
            try:
                root = self._parse(self._skip(self.text, 0))
                if (rest := self._skip(self.text, root.end)) < len(self.text):
                    raise json.JSONDecodeError("Extra data", self.text, rest)
            except (ValueError, RecursionError) as error:
                raise Unusable(f"it is not valid JSON ({error})") from None
            self._parsed = self.text, root
        node = self._parsed[1]
        for step in steps:
            node = next(child for child in reversed(node.children) if child.key == step)
        return node

    def _parse(self, at: int) -> _Node:
        text = self.text
        node = _Node(at)
        if not (closing := _CLOSING.get(text[at : at + 1])):
            node.value, node.end = _DECODER.raw_decode(text, at)
            return node
        at = self._skip(text, at + 1)
        while not text.startswith(closing, at):
            if node.children and node.children[-1].comma is None:
                raise json.JSONDecodeError(f"Expecting ',' or '{closing}'", text, at)
            member_start, key = at, len(node.children)
            if closing == "}":
                key, at = _DECODER.raw_decode(text, at)
                at = self._skip(text, at)
                if not (isinstance(key, str) and text.startswith(":", at)):
                    raise json.JSONDecodeError("Expecting a name and ':'", text, member_start)
                at = self._skip(text, at + 1)
            child = self._parse(at)
            child.member_start, child.key = member_start, key
            node.children.append(child)
            at = self._skip(text, child.end)
            if text.startswith(",", at):
                child.comma = at
                at = self._skip(text, at + 1)
        values = {child.key: child.value for child in node.children}
        node.value = values if closing == "}" else list(values.values())
        node.end = at + 1
        return node

    def _splice(self, start: int, end: int, put: str = "") -> None:
        self.text = self.text[:start] + put + self.text[end:]

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _unit(self) -> str:
        return next((self._margin(child.member_start) for child in self._node(()).children), "") or "  "

    def _written(self, value: Any, margin: str) -> str:
        return json.dumps(value, indent=self._unit(), ensure_ascii=False).replace("\n", f"\n{margin}")

    def _put(self, parent: Steps, step: str | int, value: Any) -> None:
        node = self._node(parent)
        if any(child.key == step for child in node.children):
            old = self._node([*parent, step])
            self._splice(old.start, old.end, self._written(value, self._margin(old.start)))
            return
        name = f"{json.dumps(step, ensure_ascii=False)}: " if isinstance(step, str) else ""
        # After any comment on the last member, and before the space that leads up to the bracket.
        at = len(self.text[: node.end - 1].rstrip())
        if not node.children:
            outer = self._margin(node.start)
            margin = outer + self._unit()
            self._splice(at, node.end - 1, f"\n{margin}{name}{self._written(value, margin)}\n{outer}")
            return
        last = node.children[-1]
        margin = self._margin(last.member_start)
        if "\n" in self.text[node.start : node.children[0].member_start] + self.text[last.end : node.end]:
            member = f"\n{margin}{name}{self._written(value, margin)}"
        else:
            member = f" {name}{json.dumps(value, ensure_ascii=False)}"
        self._splice(at, at, member if last.comma is None else member + ",")
        if last.comma is None:
            self._splice(last.end, last.end, ",")

    def _delete(self, steps: Steps) -> None:
        parent, node = self._node(steps[:-1]), self._node(steps)
        before = parent.children[-2] if node.comma is None and len(parent.children) > 1 else None
        if node.comma is not None:
            self._splice(node.comma, node.comma + 1)
        # The line break before it may be what ends a comment.
        ends_its_line = not self.text[node.end :].partition("\n")[0].strip()
        lead = self.text[: node.member_start]
        self._splice(len(lead.rstrip() if ends_its_line else lead.rstrip(" ")), node.end)
        if before and before.comma is not None:
            self._splice(before.comma, before.comma + 1)
        left = self._node(steps[:-1])
        if not left.children and not self._has_comments(steps[:-1]):
            self._splice(left.start + 1, left.end - 1)

    def _has_comments(self, steps: Steps) -> bool:
        node = self._node(steps)
        return bool(self.text[node.start + 1 : node.end - 1].strip())
