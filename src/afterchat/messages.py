"""Messages that name operations and arguments as values, so that each face can say them in its own words.

    say("{} is held. Take it with {}.", task.ref, Op("start_work", takeover="true"))

A model reads "start_work with takeover=true", and the command line prints "`afterchat start --takeover`". Any other
value is plain text, which no face changes. As a string, a message has the tools' words.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, LiteralString, Self


class Op:
    """An operation, with any arguments to call it with."""

    def __init__(self, name: str, /, **arguments: object) -> None:
        self.name = name
        self.arguments = {key: str(value) for key, value in arguments.items()}

    def __str__(self) -> str:
        return _wording.get().operation(self)


class Arg:
    """An argument of the call that is being answered, with any value to give it."""

    def __init__(self, name: str, value: str | None = None) -> None:
        self.name, self.value = name, value

    def __str__(self) -> str:
        return _wording.get().argument(self)


class PerFace:
    """Words that differ as a whole between faces. A face that is not named gets the default."""

    def __init__(self, default: str, /, *, cli: str | None = None, web: str | None = None) -> None:
        given = {"tools": default, "cli": cli, "web": web}
        self.texts = {face: text for face, text in given.items() if text is not None}

    def __str__(self) -> str:
        return worded(self.texts.get(_wording.get().face, self.texts["tools"]))


Part = str | Op | Arg | PerFace


class Message(str):
    """A string that keeps its parts. An f-string or `+` loses them, so build on one with `say` or `joined`."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(inner for part in parts for inner in _parts_of(part))
        return message

    def __str__(self) -> str:
        # So that `str(error)` keeps the parts.
        return self


def _parts_of(part: Part) -> tuple[Part, ...]:
    return part.parts if isinstance(part, Message) else (part,)


def say(template: LiteralString, *values: object) -> Message:
    """Fill each {} of the template, as `str.format` does."""
    # Not at the top, since a hook loads this module and says nothing with it.
    from string import Formatter

    parts: list[Part] = []
    left = iter(values)
    for text, field, spec, _ in Formatter().parse(template):
        parts.append(text)
        if field is None:
            continue
        value = next(left)
        if isinstance(value, Op | Arg | PerFace):
            parts.append(value)
        else:
            parts.append(format(value, spec) if spec else str(value))
    return Message(*parts)


def joined(separator: str, items: Iterable[Part]) -> Message:
    parts = [part for item in items for part in (separator, item)]
    return Message(*parts[1:])


class Wording:
    """The words of the MCP tools and the JSON API. Another face overrides them."""

    face = "tools"

    def operation(self, operation: Op) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in operation.arguments.items())
        return f"{operation.name} with {arguments}" if arguments else operation.name

    def argument(self, argument: Arg) -> str:
        return argument.name if argument.value is None else f"{argument.name}={argument.value}"

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Use these words for whatever is turned into text meanwhile. Never call an operation within it."""
        token = _wording.set(self)
        try:
            yield
        finally:
            _wording.reset(token)

    def of(self, text: str) -> str:
        with self.in_use():
            return worded(text)


_TOOLS = Wording()
_wording = ContextVar("wording", default=_TOOLS)


def worded(text: str) -> str:
    """Give a message in the words that are in use."""
    return "".join(map(str, _parts_of(text)))


def to_json(text: str) -> list[Any]:
    """Give a message's parts in the form in which a server sends them to our own client."""
    return [_part_to_json(part) for part in _parts_of(text)]


def _part_to_json(part: Part) -> object:
    match part:
        case Op():
            return {"operation": part.name, "arguments": part.arguments}
        case Arg():
            return {"argument": part.name, "value": part.value}
        case PerFace():
            return {face: to_json(text) for face, text in part.texts.items()}
    return part


def from_json(parts: list[Any]) -> Message:
    return Message(*map(_part_from_json, parts))


def _part_from_json(part: Any) -> Part:
    match part:
        case {"operation": str(name), "arguments": dict(arguments)}:
            return Op(name, **arguments)
        case {"argument": str(name), "value": value}:
            return Arg(name, value)
        case {"tools": list(default)}:
            others = {face: from_json(part[face]) for face in ("cli", "web") if face in part}
            return PerFace(from_json(default), **others)
    return str(part)
