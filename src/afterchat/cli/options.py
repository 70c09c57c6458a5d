"""Options that several commands take."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import click

from afterchat.cli import flags
from afterchat.cli.base import fetch, options
from afterchat.domain import limits, long_texts, vocabulary
from afterchat.errors import AfterchatError

# For a command whose text may begin with a dash, as a list does. Click would take any h in that for -h.
ANY_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def read_stdin(most: int) -> str:
    flags.require_own_process()
    from afterchat.formats.text import decode

    context = click.get_current_context()
    if context.meta.get("afterchat.stdin_read"):
        raise click.UsageError("Only one value can come from standard input.")
    context.meta["afterchat.stdin_read"] = True
    content = sys.stdin.buffer.read(most + 1)
    if len(content) > most:
        raise click.UsageError(f"Standard input is over the limit. A text holds 1 MB ({limits.TEXT_BYTES:,} bytes).")
    return decode(content, is_json=False)


def text_or_stdin(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    return read_text(value) if value and not context.resilient_parsing else value


def read_text(value: str) -> str:
    # UTF-32 takes four bytes for a character; the operation enforces the exact limit.
    return read_stdin(4 * limits.TEXT_BYTES + 4) if value == "-" else value


def text_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    def read(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
        value = text_or_stdin(context, parameter, value)
        if not (value or "").strip() and not context.resilient_parsing:
            raise click.BadParameter("it is empty.")
        return value

    return click.argument("text", callback=read)(command)


def text(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, callback=text_or_stdin, help=f"{help} - reads standard input.")


def long_texts_of(record_type: str) -> Callable[[Any], Any]:
    declared = []
    for field in long_texts.of(record_type):
        names = filter(None, [field.short_flag, f"--{field.name.replace('_', '-')}"])
        declared.append(text(*names, help=f"{field.hint}."))
    return options(*declared)


def several(*names: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    def split(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [part for value in values for part in value.split(",")]

    return click.option(*names, multiple=True, metavar=metavar, callback=split, help=f"{help} Repeatable.", **more)


def word(*names: str, among: tuple[str, ...], help: str = "") -> Callable[[Any], Any]:
    """Declare an option that takes one of some words. It is no click.Choice, since operations also take synonyms."""
    return click.option(
        *names,
        metavar="WORD",
        shell_complete=lambda _, __, start: [choice for choice in among if choice.startswith(start)],
        help=f"{help} One of {', '.join(among)}.".strip(),
    )


def ref_argument(name: str, record_type: str, **more: Any) -> Callable[[Any], Any]:
    return click.argument(name, shell_complete=completing(record_type), **more)


def completing(*types: str) -> Callable[[click.Context, click.Parameter, str], list[Any]]:
    def complete(context: click.Context, parameter: click.Parameter, start: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        found = []
        with context.scope(cleanup=False), suppress(AfterchatError):
            for item_type in types:
                for item in fetch("list_items", {"type": item_type, "limit": limits.PAGE_ITEMS})["items"]:
                    if item["ref"].startswith(start.upper()):
                        label = item.get("title") or item.get("name", "")
                        found.append(CompletionItem(item["ref"], help="".join(filter(str.isprintable, label))))
        return found

    return complete


def projects(*names: str, help: str) -> Callable[[Any], Any]:
    return several(*names, metavar="KEY", help=help, shell_complete=completing("project"))


_project = partial(click.option, "-p", "--project", metavar="KEY", shell_complete=completing("project"))
project = _project(help="Default: this repository's project.")
project_or_all = _project(help="Default: all.")
lines = click.option("-l", "--lines", metavar="RANGE", help="10-20, 10- for the rest, or -50 for the last 50.")
verify = click.option("--verify", multiple=True, metavar="CMD", help="Run this too, after the project's. Repeatable.")
tags = several("-t", "--tag", "--tags", "tags", metavar="TAG", help="A tag.")
link = several("--link", metavar="REF", help="A related record, or a citation.")
untag = several("--untag", metavar="TAG", help="A tag to remove.")
unlink = several("--unlink", metavar="REF", help="Remove any link to this ref.")
since = click.option("--since", metavar="TIME", help="12h, 7d, yesterday, or an ISO date or time.")
limit = click.option("-n", "--limit", type=int, help="How many to show.")
cursor = click.option("--cursor", help="Continue from an earlier page. Its last line gives the cursor.")
status_filter = word("-s", "--status", among=vocabulary.STATUS_FILTERS, help="Several may be joined by commas.")
edit = click.option("-e", "--edit", is_flag=True, help="Write the text in $EDITOR.")

editing = options(
    click.option("--title", help="The new title."),
    tags,
    untag,
    link,
    unlink,
    several("--clear", metavar="FIELD", help="A field to empty."),
    click.option("--if-revision", type=int, metavar="N", help="The revision that you read. Needed to replace a text."),
    edit,
)

EXECUTORS = ("sandbox", "container", "native")
executes = click.option("--exec", is_flag=True, help="Permission to run commands in workspaces.")
expires = click.option(
    "--expires", metavar="TIME", help="When the token stops working: 30d, or a date. Default: never."
)
token_changes = options(
    expires, click.option("--revoke", is_flag=True, help="Revoke the token without making a new one.")
)


def rights_in_words(arguments: dict[str, Any]) -> str:
    rights = []
    for name, values in arguments.items():
        if values and isinstance(values, list):
            listed = ", ".join(values)
            rights.append(f"{name} {listed if name in ('credentials', 'runners') else listed.upper()}")
    rights += [name.replace("_", " ") for name, value in arguments.items() if value is True]
    return f"{arguments['name']} ({'; '.join(rights)})" if rights else str(arguments["name"])


connections = click.option(
    "--connections",
    metavar="FILE",
    help="The list of connected repositories that `afterchat connect` wrote. In any other folder, do nothing.",
)
settings = click.option(
    "--settings", metavar="FILE", help="The private file of settings that `afterchat connect` wrote."
)
