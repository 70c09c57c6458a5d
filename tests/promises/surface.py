"""The public surface: one line for each thing that the user docs show, and that a program may therefore rely on."""

import re
from functools import cache
from pathlib import Path
from string import Template

import click

from tests.docs import manual, operations_page
from tests.support.processes import git

SNAPSHOT = Path(__file__).with_name("surface.txt")
_FOR_DEVELOPERS = ("AGENTS", "architecture", "measurements")
_EVERYWHERE = ("--json", "--agent", "--as-owner", "--not-a-secret")
# The docs list these fields' values, or show them for every operation.
_SHOWN_FIELDS = (
    "Section.name",
    "CommandOut.state",
    "Movement.state",
    "Saved.similar",
    "Failure.code",
    "Failure.message",
)


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


def committed():
    """Return the snapshot without what has been added since the last commit, which may still be taken back."""
    return set(git(SNAPSHOT.parent, "show", f"HEAD:./{SNAPSHOT.name}").splitlines())


def existing():
    """Return all that the code has, so that a promise is still checked once the docs have stopped showing it."""
    lines = {line for line, _ in _candidates()}
    return lines | _requiring_more(lines)


def _requiring_more(lines):
    """Return the recorded lines that still hold because an argument has become optional."""
    required = dict(filter(None, map(_required, lines)))
    recorded_ones = ((line, *found) for line in recorded() if (found := _required(line)))
    return {line for line, name, then in recorded_ones if name in required and required[name] <= then}


def _required(line):
    name, is_one, listed = line.partition(" requires only ")
    return (name, set(re.findall(r"\w+", listed))) if is_one else None


def documented():
    return {line for line, is_shown in _candidates() if is_shown}


def _candidates():
    """Yield each line, and whether the docs show it."""
    for line in _references():
        yield line, True
    yield from _unlisted_arguments()
    yield from _operations()
    yield from _addresses()
    yield from _documents()


def _references():
    """Yield what the docs list in full. tests/docs/test_docs.py sees to that."""
    from afterchat import config, errors
    from afterchat.cli.top import afterchat
    from afterchat.domain.events import KINDS
    from afterchat.harness import presets, prompts
    from afterchat.mcp import research
    from afterchat.mcp.schema import input_schema
    from afterchat.mcp.server import tool_list

    yield from (f"setting {name}" for name in config.VARIABLES)
    for kind, facts in KINDS.items():
        yield f"event {kind}"
        yield from (f"event {kind} fact {fact}" for fact in facts)
    for name in operations_page.public_names():
        yield from _arguments(f"route /api/{name} takes", operations_page.arguments_shown(name))
    yield from (f"harness preset {name}" for name in presets.PRESETS)
    # `afterchat harness prompts` hands these to the user, to be changed and kept.
    for name in prompts.NAMES:
        template = Template((prompts._OURS / f"{name}.md").read_text())
        yield from (f"harness prompt {name} ${one}" for one in template.get_identifiers())
    for error in errors.AfterchatError.__subclasses__():
        yield f"error {error.code} {error.http_status} {error.exit_code}"
    for tool in tool_list():
        yield from _arguments(f"tool {tool.name}", tool.input_schema)
    for name, (_, args, _) in research._TOOLS.items():
        yield from _arguments(f"research tool {name}", input_schema(args))
    yield from _commands("command afterchat", afterchat)


def _unlisted_arguments():
    """Yield all that each tool takes, since an argument that is no longer listed still works."""
    from afterchat.catalog import OPERATIONS, TOOLS
    from afterchat.mcp.schema import input_schema

    for name in TOOLS:
        yield from ((line, False) for line in _arguments(f"tool {name}", input_schema(OPERATIONS[name].args)))


def _operations():
    """Yield the API's routes. A result's field or an internal argument is promised only if a written page shows it."""
    from afterchat.api.routes import api

    spec = api.get_openapi_schema(path_prefix="/api/")
    models = spec["components"]["schemas"]
    for path, route in spec["paths"].items():
        if "post" not in route:
            [(method, streaming)] = route.items()
            yield from ((f"route {path} {method} takes {one['name']}", True) for one in streaming["parameters"])
            continue
        yield f"route {path}", True
        operation = path.rpartition("/")[2]
        for verb, body in (("takes", route["post"]["requestBody"]), ("gives", route["post"]["responses"][200])):
            model = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            for field, schema in models[model]["properties"].items():
                is_shown = field in _shown_with(operation)
                yield from ((line, is_shown) for line in _types(f"route {path} {verb} {field}", schema))
    for model, field in (name.split(".") for name in _SHOWN_FIELDS):
        yield from ((line, True) for line in _types(f"model {model} {field}", models[model]["properties"][field]))


def _addresses():
    """Yield the addresses that the API's own description leaves out."""
    from django.urls import get_resolver

    from afterchat.api import files
    from afterchat.mcp import http

    def of_django(patterns, start):
        for one in patterns:
            path = start + re.sub(r"<[^>]*>", "*", str(one.pattern))
            yield from of_django(one.url_patterns, path) if hasattr(one, "url_patterns") else [path]

    shown = {span.split()[-1].replace("REF", "*") for page in _pages() for span in manual.spans(page)}
    for path in (*of_django(get_resolver().url_patterns, "/"), *http.endpoints(), "/healthz", "/readyz", "/metrics"):
        yield f"address {path}", path in shown or "well-known" in path
    for route in files.ROUTES:
        path = re.sub("{[^}]*}", "*", route.path)
        yield from ((f"address {path} {method}", path in shown) for method in route.methods)


def _documents():
    """Yield the fields of the files and the header that users read or write."""
    from afterchat.harness import prompts
    from afterchat.schemas.copies import Manifest
    from afterchat.schemas.reported import HEADER, _Reported

    for name, model, term in (
        ("export", Manifest, "afterchat-export.json"),
        ("rubric", prompts._Written, "dimension"),
        ("header", _Reported, HEADER),
    ):
        for field, schema in model.model_json_schema()["properties"].items():
            yield from ((line, field in _shown_with(term)) for line in _types(f"{name} {field}", schema))


def _pages():
    return [page for page in manual.PAGES if page.stem not in _FOR_DEVELOPERS]


@cache
def _passages():
    """Return the names in each example, paragraph and table row of the written docs, with the name of its page."""
    pages = [page for page in _pages() if page in manual.WRITTEN]
    found = [(block.page, block.text) for block in manual.blocks(pages=pages) if "$ afterchat" not in block.text]
    for page in pages:
        for passage in re.split(r"\n\n|\n(?=\|)", manual.prose(page)):
            found.append((page, " ".join(re.findall("`([^`]+)`", passage))))
    return [{page.stem, *re.findall(r"[\w-]+(?:\.[a-z]+)?", code)} for page, code in found]


@cache
def _shown_with(term):
    return {name for names in _passages() if term in names for name in names}


def _arguments(name, schema):
    # A new required argument breaks callers, and so removes this line.
    yield f"{name} requires only ({', '.join(sorted(schema.get('required', ())))})"
    for field, inner in schema["properties"].items():
        yield from _types(f"{name} {field}", inner)


def _types(name, schema):
    if values := schema.get("enum"):
        yield from (f"{name} = {value}" for value in values)
    elif "$ref" in schema:
        yield name
    elif schema.get("type") not in (None, "null", "array"):
        yield f"{name}: {schema['type']}"
    for choice in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from _types(name, choice)
    for field, inner in schema.get("properties", {}).items():
        yield from _types(f"{name} {field}", inner)
    if "items" in schema:
        yield from _types(f"{name}[]", schema["items"])


def _commands(name, command):
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    yield f"{name} requires only ({', '.join(p.name for p in command.params if p.required)})"
    yield from (f"{name} argument {place} {argument.name}" for place, argument in enumerate(arguments, 1))
    for option in command.params:
        # commands.md lists these once, for all commands.
        if getattr(option, "hidden", False) or (option.opts[-1] in _EVERYWHERE and name != "command afterchat"):
            continue
        yield from (f"{name} {option.opts[-1]} = {choice}" for choice in getattr(option.type, "choices", ()))
        if isinstance(option, click.Option):
            value = "" if option.is_flag else " VALUE"
            yield from (f"{name} {flag}{value}" for flag in option.opts + option.secondary_opts)
    for child, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {child}", inner)
