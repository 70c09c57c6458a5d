"""The public surface, as one line for each thing that a program may rely on."""

import inspect
import re
from pathlib import Path
from string import Template

import click

SNAPSHOT = Path(__file__).with_name("surface.txt")


def current():
    from afterchat import config, errors
    from afterchat.api.routes import api
    from afterchat.cli import afterchat
    from afterchat.domain.events import KINDS
    from afterchat.mcp.server import tool_list

    lines = {f"setting {name}" for name in config.VARIABLES}
    lines |= {f"event {kind} {fact}".strip() for kind, facts in KINDS.items() for fact in ("", *facts)}
    lines |= {f"error {e.code} {e.http_status} {e.exit_code}" for e in errors.AfterchatError.__subclasses__()}
    for tool in tool_list():
        lines |= set(_object(f"tool {tool.name}", tool.input_schema))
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
    return lines | {*_commands("command afterchat", afterchat), *_addresses(), *_messages(), *_harness(), *_metrics()}


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


def _addresses():
    """Those that the API's own description leaves out. A parameter's name is ours to change."""
    from django.urls import get_resolver

    from afterchat.api import files, remote, runner
    from afterchat.mcp import http, research
    from afterchat.mcp.schema import input_schema
    from tests.support.pages import PAGES

    def of_django(patterns, start):
        for one in patterns:
            path = start + re.sub(r"<[^>]*>", "*", str(one.pattern))
            yield from of_django(one.url_patterns, path) if hasattr(one, "url_patterns") else [path]

    # The web app's forms and fragments are its own business. Its pages are bookmarked.
    kept = {*(one.partition("?")[0] for one in PAGES), "/r/*", "/harness/*", "/download/*", "/sign-in", "/sign-in/*"}
    for path in of_django(get_resolver().url_patterns, "/"):
        yield from [f"address {path}"] * (path in kept or "oauth" in path)
    yield from (f"address {path}" for path in (*http.endpoints(), "/healthz", "/readyz", "/metrics"))
    for route in (*files.ROUTES, *remote.ROUTES, *runner.ROUTES):
        yield from (f"address {re.sub('{[^}]*}', '*', route.path)} {method}" for method in route.methods)
    for name, (_, args, _) in research._TOOLS.items():
        yield from _object(f"research tool {name}", input_schema(args))


def _messages():
    """Between machines that may be of different releases, and in an export."""
    from afterchat.schemas import copies, remote, runners

    def below(model):
        return [model, *(one for child in model.__subclasses__() for one in below(child))]

    for model in (*below(runners.Message), remote.Envelope, copies.Manifest):
        schema = model.model_json_schema()
        for name, one in {model.__name__: schema, **schema.get("$defs", {})}.items():
            yield from _object(f"message {name}", one)


def _harness():
    """What a user's own prompts and rubrics are written against."""
    from afterchat.harness import presets, prompts

    yield from (f"harness preset {name}" for name in presets.PRESETS)
    for name in prompts.NAMES:
        text = (prompts._OURS / f"{name}.md").read_text()
        yield from (f"harness prompt {name} ${one}" for one in Template(text).get_identifiers())
    yield from _object("harness rubric", prompts._Written.model_json_schema())


def _metrics():
    from afterchat.ops.maintenance import readiness
    from afterchat.serving import monitoring

    text = inspect.getsource(monitoring) + inspect.getsource(readiness.gauges)
    for counted, gauged in re.findall(r'"afterchat_(\w+)",|"(\w+)"(?::|\] =) \(f?"', text):
        yield f"metric afterchat_{counted or gauged}"


def _object(name, schema):
    return [*_schema(name, schema), _requires(name, schema)]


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
        yield from (f"{name} {option.opts[-1]} = {choice}" for choice in getattr(option.type, "choices", ()))
        if isinstance(option, click.Option):
            yield from (
                f"{name} {flag}{'' if option.is_flag else ' VALUE'}" for flag in option.opts + option.secondary_opts
            )
    for child, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {child}", inner)
