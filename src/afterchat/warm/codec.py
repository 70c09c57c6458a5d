"""Values as they pass between a caller and the warm process: JSON, with a tag on each value that JSON lacks.

It is not pickle, with which a caller in a sandbox could run any code outside it.
"""

import binascii
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from afterchat import messages
from afterchat.warm.sides import import_ours

_PLAIN = (str, int, float, bool, type(None))
_COLLECTIONS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_PACKAGES = ("afterchat.cli.", "afterchat.domain.", "afterchat.errors:", "afterchat.local.", "afterchat.mcp.")


def encode(value: Any, files: list[IO[bytes]]) -> Any:
    """Give a value's JSON form. An open file is added to `files`, to be sent beside that."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *(encode(item, files) for item in value)]
    match value:
        case dict():
            return ["dict", *([encode(key, files), encode(item, files)] for key, item in value.items())]
        case messages.Message():
            return ["message", *messages.to_json(value)]
        case bytes():
            return ["bytes", binascii.b2a_base64(value).decode()]
        case Path():
            return ["path", str(value)]
        case io.BufferedReader():
            files.append(value)
            return ["file"]
        case OSError():
            return ["os error", value.errno, value.strerror or str(value), value.filename and str(value.filename)]
    name = f"{kind.__module__}:{kind.__qualname__}"
    # By its name, since a hook would load the module for nothing.
    if name == "datetime:datetime":
        return ["time", value.isoformat()]
    if name.startswith(_PACKAGES) and isinstance(value, Exception):
        return ["error", name, encode(value.args, files), encode(vars(value), files)]
    if name.startswith(_PACKAGES) and (fields := _fields_of(kind)) is not None:
        return ["object", name, {field: encode(getattr(value, field), files) for field in fields}]
    raise TypeError(f"{name} cannot be sent to another process.")


def decode(value: Any, descriptors: list[int]) -> Any:
    """Rebuild a value. Each file in it takes the first of the `descriptors`."""
    if not isinstance(value, list):
        return value
    match value:
        case [str(name), *items] if name in _COLLECTIONS:
            return _COLLECTIONS[name](decode(item, descriptors) for item in items)
        case ["dict", *pairs]:
            return {decode(key, descriptors): decode(item, descriptors) for key, item in pairs}
        case ["message", *parts]:
            return messages.from_json(parts)
        case ["bytes", text]:
            return binascii.a2b_base64(text)
        case ["path", text]:
            return Path(text)
        case ["time", text]:
            from datetime import datetime

            return datetime.fromisoformat(text)
        case ["file"]:
            return os.fdopen(descriptors.pop(0), "rb")
        case ["os error", number, words, file]:
            return OSError(number, words, file)
        case ["error", name, args, attributes] if issubclass(kind := import_ours(name, _PACKAGES), Exception):
            error = kind.__new__(kind)
            error.args = decode(args, descriptors)
            vars(error).update(decode(attributes, descriptors))
            return error
        case ["object", name, fields] if _is_our_record(kind := import_ours(name, _PACKAGES)):
            return kind(**{field: decode(item, descriptors) for field, item in fields.items()})
    raise ValueError("The other process has sent a value of no known kind.")


def _is_our_record(kind: Any) -> bool:
    return _fields_of(kind) is not None and kind.__module__.startswith(_PACKAGES)


def _fields_of(kind: Any) -> Iterable[str] | None:
    """Name the fields of a named tuple or a dataclass, without loading `dataclasses`, which is slow."""
    return getattr(kind, "_fields", getattr(kind, "__dataclass_fields__", None))
