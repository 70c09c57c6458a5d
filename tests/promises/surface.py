"""The public surface, as one line for each thing that a program may rely on."""

from pathlib import Path

import click

SNAPSHOT = Path(__file__).with_name("surface.txt")


def current():
    from afterchat import config, errors
    from afterchat.api.routes import api
    from afterchat.cli import afterchat
    from afterchat.mcp.server import tool_list
    from afterchat.schemas.events import KINDS

    lines = {f"setting {name}" for name in config.VARIABLES}
    lines |= {f"event {kind} {fact}".strip() for kind, facts in KINDS.items() for fact in ("", *facts)}
    lines |= {f"error {e.code} {e.http_status} {e.exit_code}" for e in errors.AfterchatError.__subclasses__()}
    for tool in tool_list():
        lines |= {*_schema(f"tool {tool.name}", tool.input_schema), _requires(f"tool {tool.name}", tool.input_schema)}
    spec = api.get_openapi_schema(path_prefix="/api/")
    models = spec["components"]["schemas"]
    for path, route in spec["paths"].items():
        if "post" not in route:
            [(method, streaming)] = route.items()
            lines |= {f"route {path} {method} takes {parameter['name']}" for parameter in streaming["parameters"]}
            continue
        takes, gives = (
            part["content"]["application/json"]["schema"]
            for part in (route["post"]["requestBody"], route["post"]["responses"][200])
        )
        lines.add(_requires(f"route {path}", models[takes["$ref"].rpartition("/")[2]]))
        lines |= {*_schema(f"route {path} takes", takes), *_schema(f"route {path} gives", gives)}
    for name, model in models.items():
        lines |= set(_schema(f"model {name}", model))
    return lines | set(_commands("command afterchat", afterchat))


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


def _requires(name, schema):
    """A new required argument breaks callers, and removes this line."""
    return f"{name} requires only ({', '.join(sorted(schema.get('required', ())))})"


def _schema(name, schema):
    if "$ref" in schema:
        yield f"{name}: {schema['$ref'].rpartition('/')[2]}"
    elif values := schema.get("enum"):
        yield from (f"{name} = {value}" for value in values)
    elif schema.get("type") not in (None, "null", "array"):
        yield f"{name}: {schema['type']}"
    for choice in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from _schema(name, choice)
    for field, inner in schema.get("properties", {}).items():
        yield from _schema(f"{name} {field}", inner)
    if "items" in schema:
        yield from _schema(f"{name}[]", schema["items"])


def _commands(name, command):
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    yield f"{name} requires only ({', '.join(p.name for p in command.params if p.required)})"
    yield from (f"{name} argument {place} {argument.name}" for place, argument in enumerate(arguments, 1))
    for option in command.params:
        if isinstance(option, click.Option):
            yield from (
                f"{name} {flag}{'' if option.is_flag else ' VALUE'}" for flag in option.opts + option.secondary_opts
            )
    for child, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {child}", inner)
