from typing import Any

import click

from afterchat.cli import base, options, output, records
from afterchat.cli.base import Group, ask, run
from afterchat.domain import long_texts, vocabulary

_FOR_ONE_TASK = ("title", *long_texts.names_of("task"), "acceptance", "if_revision", "edit", "before", "after")
_ref = options.ref_argument("ref", "task")
_fields = base.options(
    options.long_texts_of("task"),
    click.option(
        "-a", "--acceptance", multiple=True, metavar="TEXT", help="A criterion. Repeat it for the whole list."
    ),
    options.word("-s", "--status", among=vocabulary.STATUSES),
    options.word("--priority", among=vocabulary.PRIORITIES),
    click.option(
        "--assignee", metavar="NAME", help="Who is to do it: a person, an agent, a name such as codex, or me."
    ),
    options.several("--scope", metavar="PATH", help="A path or glob that the work is to change."),
    click.option("--parent", metavar="REF", help="Make the task a subtask of REF."),
    options.several("--blocked-by", "--depends-on", "blocked_by", metavar="REF", help="A task that must close first."),
    click.option(
        "--not-before", metavar="TIME", help="Do not start before then: a date, tomorrow, or a span such as 7d."
    ),
    click.option("--needs-review/--no-needs-review", default=None, help="Require a review before the task is done."),
)
_filters = base.options(
    options.project,
    options.tags,
    click.option("--parent", metavar="REF", help="Only the subtasks of REF."),
    click.option("--assignee", metavar="NAME", help="Only tasks assigned to NAME, me, or none."),
    options.limit,
    options.cursor,
)


@click.group(cls=Group)
def task() -> None:
    """Create, list and change tasks."""


@task.command(runs="create_task")
@click.argument("title")
@base.options(options.project, _fields, options.tags, options.link, options.edit)
@click.option("--subtask", "subtasks", multiple=True, metavar="TITLE", help="A subtask to create with it. Repeatable.")
def add(**arguments: Any) -> None:
    """Create a task."""
    records.save("create_task", arguments, "context")


@task.command("list")
@base.options(_filters, options.status_filter, options.word("--tier", among=("desk", "archive")))
@click.option("--ready/--not-ready", default=None, help="Only what can be started, or only the rest.")
@click.option(
    "--merged/--unmerged", default=None, help="Only finished tasks whose code is, or is not, in the main branch."
)
def list_(**arguments: Any) -> None:
    """List open tasks in the order of the queue."""
    run("list_items", {"type": "task", **arguments})


@task.command()
@_filters
def ready(**arguments: Any) -> None:
    """List the tasks that can be started now."""
    run("list_items", {"type": "task", "ready": True, **arguments})


@task.command(runs="update_task")
@_ref
@options.ref_argument("more", "task", nargs=-1, metavar="[REF]...")
@base.options(_fields, options.editing)
@options.several("--blocks", metavar="REF", help="A task that must wait for this one.")
@click.option("--before", metavar="REF", help="Queue the task just ahead of REF, with the same priority.")
@click.option("--after", metavar="REF", help="Queue the task just behind REF, with the same priority.")
@options.text("--reason", help="Why the status changed.")
@options.text("-m", "--comment", help="A comment to add.")
@click.option("--end-claims", is_flag=True, help="With several tasks: change the status even of claimed ones.")
def edit(more: tuple[str, ...], end_claims: bool, **arguments: Any) -> None:
    """Change a task, or several at once. With --edit, one task's context opens in $EDITOR.

    If any of several tasks cannot be changed, none is changed, and the error names each one.
    """
    if not more:
        records.save("update_task", arguments, "context")
        return
    for name in _FOR_ONE_TASK:
        if arguments.pop(name):
            flag = name.replace("_", "-")
            raise click.UsageError(f"--{flag} is for one task at a time. Name only one task, or leave it out.")
    refs = [arguments.pop("ref"), *more]
    run("update_tasks", {"refs": refs, "end_claims": end_claims, **arguments})


@task.command(context_settings=options.ANY_TEXT)
@_ref
@options.text_argument
def comment(ref: str, text: str) -> None:
    """Add a comment. A TEXT of - reads standard input."""
    run("update_task", {"ref": ref, "comment": text})


@task.command()
@_ref
@options.text("-m", "--comment", help="A closing comment.")
@options.text("--reason", help="Why you close the task without the project's checks.")
def done(**arguments: Any) -> None:
    """Close a task as done."""
    run("update_task", {"status": "done", **arguments})


@task.command()
@_ref
@click.argument("why", metavar="[REASON]", required=False)
@options.text("--reason", help="The same as REASON.")
def drop(ref: str, why: str | None, reason: str | None) -> None:
    """Close a task without doing it, and say why."""
    run("update_task", {"ref": ref, "status": "dropped", "reason": reason or why})


@task.command(runs="release_task")
@options.ref_argument("refs", "task", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Only show what was changed, and by whom.")
def release(refs: tuple[str, ...], dry_run: bool) -> None:
    """Let a dispatcher run tasks that an agent wrote or changed. It shows the changes, and asks.

    Releasing a parked task tries it again.

    Their open subtasks are released too. A release is needed after an agent changes a task's text, criteria, assignee,
    scope, parent or blockers, reopens it, comments or works on it, or answers its question. It is not needed for
    priority, tags or dates, or for the dispatcher's own runs. Editing the task yourself does not release it.

    If you revoke a person or an agent's --dispatch grant, what they wrote or released needs a release again.
    """
    preview = ask("preview_release", {"refs": refs})
    if dry_run:
        output.show(preview)
        return
    output.show_before_asking(preview)
    question = "Let a dispatcher try this again?" if preview.is_retry else "Let a dispatcher run this?"
    run("release_task", {"refs": refs, "through": preview.through}, question=question)


records.add_shared_commands(task, "task")
