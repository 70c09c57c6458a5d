"""How every operation's arguments are read: leniently in form, strictly in name."""

import re
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails

from afterchat import messages
from afterchat.domain import limits
from afterchat.domain.vocabulary import did_you_mean, quoted
from afterchat.errors import BadArgument, Invalid, UnknownArgument
from afterchat.messages import Arg, Message, joined, say
from afterchat.text import call_markup
from afterchat.text.controls import UNSTORABLE

# Not by `strip`, which copies a text that ends in a newline.
_BLANK = re.compile(r"\s*+")
_BLANK_LIST = re.compile(r"\s*+(\[\])?\s*+")
# Over every list's own limit. Looking through millions of items would take seconds.
_LONGEST_LIST = 2 * limits.IMPORT_RECORDS
# Over every limit but that of a file's content. Split into words, a text takes twenty times its size.
_LONGEST_TEXT = 2 * limits.TEXT_BYTES
_FILE_CONTENT = ("text", "base64")
# These may quote the markup that an earlier call leaked, to find it or to take it out.
_LOOKED_FOR = ("old_text", "query", "find")

# Names that other tools use, for which the nearest spelling would be a poor hint.
_OTHER_NAMES = {
    "id": ("ref", "refs", "key"),
    "file": ("ref", "path"),
    "file_path": ("path",),
    "filename": ("name",),
    "title": ("name",),
    "data": ("base64",),
    "member": ("source", "ref"),
    "range": ("lines",),
    "start_line": ("lines",),
    "end_line": ("lines",),
    "query": ("find",),
    "grep": ("find",),
    "sheet": ("pages",),
    "slide": ("pages",),
    "ids": ("refs",),
    "task": ("ref", "refs"),
    "task_id": ("ref", "refs"),
    "note_id": ("ref", "refs"),
    "name": ("title",),
    "summary": ("title",),
    "description": ("context", "body"),
    "content": ("body", "context", "text"),
    "text": ("body", "context", "query"),
    "body": ("context",),
    "context": ("body",),
    "note": ("comment", "body"),
    "append": ("comment",),
    "comment": ("append",),
    "labels": ("tags",),
    "state": ("status",),
    "type": ("types", "kind", "event"),
    "kind": ("types", "event"),
    "category": ("kind",),
    "criteria": ("acceptance",),
    "related": ("link",),
    "replaces": ("supersedes",),
    "project": ("move_to",),
    "q": ("query",),
    "offset": ("cursor",),
    "page": ("pages", "cursor"),
    "max_results": ("limit",),
}


def _read_words(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    if isinstance(value, list):
        return messages.from_json(value)
    return value if isinstance(value, Message) else handler(value)


def _write_words(text: str, info: SerializationInfo) -> object:
    return messages.to_json(text) if info.context == WITH_PARTS and isinstance(text, Message) else text


# A result's text that may be a `Message`. In JSON it is a string, unless that is written with this context.
WITH_PARTS = "with parts"
Words = Annotated[
    str,
    WrapValidator(_read_words),
    PlainSerializer(_write_words, when_used="json"),
    WithJsonSchema({"type": "string"}),
]


class Out(BaseModel):
    """A result. `model_dump_json` is the one serialiser, for every face."""

    # Building a model's validator costs about a millisecond, and a process uses few of them.
    model_config = ConfigDict(defer_build=True, json_schema_serialization_defaults_required=True)

    # Whether it holds a token or a sign-in link, and so may not be kept for a retry.
    is_secret: ClassVar[bool] = False


class Args(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    may_be_empty: ClassVar[tuple[str, ...]] = ()
    # Other names that are accepted, each with the argument that it stands for.
    aliases: ClassVar[dict[str, str]] = {}
    # Whether it may hold a secret, which no message may quote, and of which not even a digest may be kept for a retry.
    is_secret: ClassVar[bool] = False
    # Whether its texts were stored elsewhere before, and so are kept whatever they end with.
    is_imported: ClassVar[bool] = False

    @classmethod
    def parse(cls, raw: object) -> Self:
        try:
            return cls.model_validate(raw)
        except ValidationError as error:
            details = error.errors()[:5]
        faults = [_explain(detail, quotes=not cls.is_secret) for detail in details]
        message = joined(" ", dict.fromkeys(faults))
        if names := _path(details[0]):
            raise BadArgument(names[0], message)
        if isinstance(cause := details[0].get("ctx", {}).get("error"), BadArgument):
            raise type(cause)(cause.name, message)
        raise Invalid(message)

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Apply the aliases. An operation overrides this for any leniency of its own."""
        for alias, name in cls.aliases.items():
            if alias in given and alias not in cls.model_fields and name in cls.model_fields and name not in given:
                given[name] = given.pop(alias)
        return given

    @model_validator(mode="before")
    @classmethod
    def _read(cls, raw: object) -> object:
        if isinstance(raw, cls):
            return raw
        if not isinstance(raw, dict):
            raise ValueError("The arguments must be one JSON object.")
        # Clients fill in the optional arguments that a model left out, and that must never wipe a field.
        given = cls.reread({name: value for name, value in raw.items() if not cls._is_absent(name, value)})
        known = cls.model_fields
        for name, value in given.items():
            if name not in known:
                raise UnknownArgument(str(name), cls._unknown(str(name)))
            if isinstance(value, list) and len(value) > _LONGEST_LIST:
                message = say("{}: {:,} items are far too many for one call. Send fewer.", Arg(name), len(value))
                raise BadArgument(name, message)
            for text in value if isinstance(value, list) else [value]:
                _require_storable(name, text)
                _require_readable_length(name, text)
        if cls.is_imported:
            return given
        missing = {*known, *cls.aliases} - given.keys()
        return {name: _without_markup(name, value, missing) for name, value in given.items()}

    @classmethod
    def _is_absent(cls, name: str, value: object) -> bool:
        if isinstance(value, str):
            nothing = _BLANK_LIST if name in _lists_of(cls) else _BLANK
            return bool(nothing.fullmatch(value)) and name not in cls.may_be_empty
        return value is None or value in ([], {})

    @classmethod
    def _unknown(cls, name: str) -> str:
        known = list(cls.model_fields)
        hint = did_you_mean(next((ours for ours in _OTHER_NAMES.get(name, ()) if ours in known), name.lower()), known)
        return f"Unknown argument {quoted(name)}.{hint} The arguments are: {', '.join(known) or 'none'}."


@cache
def _lists_of(args: type[Args]) -> frozenset[str]:
    return frozenset(name for name, field in args.model_fields.items() if get_origin(field.annotation) is list)


def _require_storable(name: str, value: object) -> None:
    if isinstance(value, str) and (found := UNSTORABLE.search(value)):
        fault = f"holds a NUL, a lone surrogate or a byte that is not UTF-8, at position {found.start()}"
        raise BadArgument(name, say("{} {}. Remove it and send the text again.", Arg(name), fault))


def _without_markup(name: str, value: object, missing: set[str]) -> object:
    if isinstance(value, list):
        return [_without_markup(name, item, missing) for item in value]
    if not isinstance(value, str) or name in _LOOKED_FOR:
        return value
    # Not recovered, or a text that a model only quotes could set arguments.
    if lost := call_markup.swallowed(name, value, missing):
        fault = say(
            "{} ends with the markup of other arguments, so these did not arrive: {}", Arg(name), ", ".join(lost[:10])
        )
        advice = (
            "Nothing was done. Send each as an argument of its own. To keep such markup as text, put it in backticks."
        )
        raise BadArgument(name, say("{}. {}", fault, advice))
    return call_markup.without_ending(name, value)


def _require_readable_length(name: str, value: object) -> None:
    if isinstance(value, str) and len(value) > _LONGEST_TEXT and name not in _FILE_CONTENT:
        fault = f"{len(value):,} characters are far too many: no text or list may pass the limit of 1 MB"
        advice = "Send fewer. Split a long text between several linked records, or store it as a file."
        raise BadArgument(name, say("{}: {}. {}", Arg(name), fault, advice))


def _path(detail: ErrorDetails) -> list[str]:
    # pydantic names each choice of a union, as in literal['a','b'].
    return [part for part in detail["loc"] if isinstance(part, str) and "[" not in part]


def _explain(detail: ErrorDetails, *, quotes: bool) -> str:
    name = Arg(".".join(_path(detail)))
    if detail["type"] == "missing":
        return say("{} is required.", name)
    if detail["type"] == "value_error":
        message = str(detail["ctx"]["error"])
        return say("{}: {}", name, message) if name.name else message
    if detail["type"] == "too_long":
        return say("{}: at most {} items fit in one call. Send fewer.", name, detail["ctx"]["max_length"])
    if not quotes:
        return say("{}: {}.", name, detail["msg"])
    return say("{}: {}, not {}.", name, detail["msg"].removeprefix("Input "), quoted(detail["input"]))
