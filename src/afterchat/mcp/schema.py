"""The flat subset of JSON Schema that every client passes on to its model whole.

It is read off the annotations. Asking pydantic would build every validator, and add a tenth to the time to start.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import WithJsonSchema

from afterchat.schemas.base import Args

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def input_schema(args: type[Args], unlisted: tuple[str, ...] = ()) -> dict[str, Any]:
    properties = {
        name: _flat(field.annotation, field.metadata)
        | ({"description": field.description} if field.description else {})
        for name, field in args.model_fields.items()
        if name not in unlisted
    }
    required = [name for name, field in args.model_fields.items() if field.is_required()]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _flat(annotation: Any, metadata: Iterable[object] = ()) -> dict[str, Any]:
    for given in metadata:
        if isinstance(given, WithJsonSchema):
            return dict(given.json_schema or {})
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _flat(inner[0], inner[1:])
    if origin is Literal:
        return {"type": "string", "enum": list(inner)}
    if origin is list:
        return {"type": "array", "items": _flat(inner[0])}
    # What is left is a plain type, or one that may be None.
    return _flat(inner[0]) if origin else {"type": _TYPES[annotation]}
