from typing import Any

import click

from afterchat.cli import base, options, waiting
from afterchat.cli.base import Command, run


@click.command(cls=Command)
@options.project
@click.option("--peek", is_flag=True, help="Do not mark the changes as seen.")
def briefing(**arguments: Any) -> None:
    """Show what a new chat is told: pinned notes, work in progress, news, what is ready."""
    run("briefing", arguments)


@click.command(cls=Command, runs="search")
@click.argument("query", nargs=-1, required=True)
@options.several("--type", "--types", "types", metavar="TYPE", help="task, note, file, commit, or a note's kind.")
@base.options(options.project, options.tags, options.status_filter, options.since, options.limit)
@click.option("--exact", is_flag=True, help="Match the literal text, unranked, in the ledger too.")
def search(query: tuple[str, ...], **arguments: Any) -> None:
    """Search tasks, comments, notes, files and commits, open and closed.

    QUERY is a question, some words, a ref, a path, a commit's hash or a "quoted phrase". Put -- before a query that
    begins with a dash. --since uses the time of the last change. --tag and --status leave out commits.
    """
    run("search", {"query": " ".join(query), **arguments})


@click.command(cls=Command, runs="why")
@click.argument("path", metavar="PATH[:LINE]", type=click.Path(readable=False))
@base.options(options.project, options.limit)
def why(**arguments: Any) -> None:
    """Show the notes, tasks and commits behind a file, a folder or a line.

    Renames are followed. With LINE, or FIRST-LAST, the commits that changed those lines come first.
    """
    run("why", arguments)


@click.command(cls=Command, runs="get")
@click.argument(
    "refs", metavar="REF...", nargs=-1, required=True, shell_complete=options.completing("task", "note", "file")
)
@click.option(
    "-r", "--revision", type=click.IntRange(min=1), metavar="N", help="An earlier revision, with what it changed."
)
@waiting.option
def show(wait: int | None, **arguments: Any) -> None:
    """Show tasks, notes, files, commits, citations, entries or projects in full."""
    result = waiting.show_when_answered(arguments, wait) if wait else run("get", arguments)
    if result["missing"]:
        click.get_current_context().exit(1)


@click.command(cls=Command)
@click.argument("record", metavar="[REF]", required=False)
@click.option("--task", "--ref", "ref", metavar="REF", help="One record's events.")
@options.several("--event", metavar="KIND", help="A kind of event.")
@click.option("--actor", metavar="NAME", help="A person or an agent.")
@base.options(options.project, options.since, options.limit, options.cursor)
@click.option("--until", metavar="TIME", help="Only the events before this time.")
@click.option("--summary", is_flag=True, help="Summarise each task, in all projects. Default: the last 24 hours.")
@click.option(
    "--head", metavar="NUMBER:HASH", help="Validate, and check that this earlier head is still in the ledger."
)
@click.option("--validate", is_flag=True, help="Check that no event or stored text has been altered.")
def history(record: str | None, validate: bool, head: str | None, **arguments: Any) -> None:
    """Show who did what: the latest events, oldest first."""
    if not (validate or head):
        run("history", arguments | {"ref": arguments["ref"] or record})
    elif not run("validate_ledger", {"head": head})["valid"]:
        click.get_current_context().exit(1)
