"""Doing work. In a checkout, each of these finds the active task by itself."""

from collections.abc import Callable
from typing import Any

import click

from afterchat.cli import answers, base, flags, ledger, options, output, waiting
from afterchat.cli.base import Command, fetch, run
from afterchat.cli.wording import WORDING
from afterchat.domain import refs, vocabulary
from afterchat.domain.profiles import PROFILES
from afterchat.errors import Pending
from afterchat.warm import client

_task = click.option(
    "--task", metavar="REF", shell_complete=options.completing("task"), help="Default: the task that you started."
)
_task_argument = base.options(
    options.ref_argument("task", "task", metavar="[REF]", required=False),
    click.option("--task", "named", metavar="REF", help="The same as REF."),
)
_next = options.text("--next", "--next-action", "next_action", help="The first thing to do next.")


@click.command(cls=Command, runs="start_work")
@options.ref_argument("task", "task", metavar="[REF_OR_TITLE]", required=False)
@options.several("--scope", metavar="PATH", help="A file, folder or glob that the work may change.")
@options.word("--profile", among=tuple(PROFILES), help="The kind of work. Default: routine.")
@click.option("--takeover", is_flag=True, help="Take the task from whoever holds it. This is logged.")
@options.project
def start(task: str | None, project: str | None, **arguments: Any) -> None:
    """Claim a task and print its runbook. Give a ref, a title for a new task, or nothing for the next ready task.

    In a scope, * also matches /. For a task that you already hold, --scope widens the scope. A later start keeps the
    scope and the profile, unless you give new ones.

    A profile sets how often a checkpoint is due, and what else a finish requires:

    \b
      routine         nothing more
      implementation  a changed file; a note is not enough
      debugging       the cause, as a decision or a linked finding
      deep-work       a checkpoint, and that all work is committed
    """
    if task is not None and not refs.parse(task):
        # A wrong option must not leave a task behind.
        _check_start(arguments)
        task = fetch("create_task", {"project": project, "title": task})["ref"]
    run("start_work", {"task": task, "project": project, **arguments})


@client.in_warm_process
def _check_start(arguments: dict[str, Any]) -> None:
    answers.load()
    from afterchat.local import files
    from afterchat.schemas.work import StartWork

    StartWork.parse(files.with_scope_from_top({"task": "X", **arguments}))


@click.command(cls=Command, context_settings=options.ANY_TEXT)
@base.options(options.text_argument, _next, _task)
def checkpoint(**arguments: Any) -> None:
    """Record briefly what is done and what is next, on a task that you hold.

    `check` and `watch` report an overdue checkpoint, but it never blocks a finish.
    """
    run("log_work", {"kind": "checkpoint", **arguments})


@click.command(cls=Command, context_settings=options.ANY_TEXT)
@base.options(options.text_argument, options.text("--why", help="The reason, and what was rejected."), _task)
def decision(**arguments: Any) -> None:
    """Record a decision, as a note on the task."""
    run("log_work", {"kind": "decision", **arguments})


@click.command(cls=Command, context_settings=options.ANY_TEXT)
@base.options(options.text_argument, _task, waiting.option)
def question(wait: int | None, **arguments: Any) -> None:
    """Ask a question. The task cannot be completed until the question is answered, deleted or unlinked."""
    if not wait:
        run("log_work", {"kind": "question", **arguments})
        return
    flags.require_own_process()
    ref = fetch("log_work", {"kind": "question", **arguments})["ref"]
    click.echo(f"{ref} is asked. Waiting up to {wait} s for its answer.", err=True)
    waiting.show_when_answered({"refs": [ref]}, wait)


@click.command(cls=Command, context_settings=options.ANY_TEXT)
@click.argument("words", metavar="[QUESTION] TEXT", nargs=-1, required=True)
@click.option("--question", "question_ref", metavar="REF", help="The same as QUESTION.")
@_task
def answer(words: tuple[str, ...], question_ref: str | None, task: str | None) -> None:
    """Answer a question. QUESTION is its ref, or the ref of a task that has only one open question.

    The default is the open question of the task that you have started.
    """
    if len(words) > 1 and refs.parse(words[0]):
        question_ref, words = words[0], words[1:]
    text = options.read_text(" ".join(words))
    run("log_work", {"kind": "answer", "text": text, "question_ref": question_ref, "task": task})


@click.command(cls=Command, context_settings=options.ANY_TEXT)
@base.options(options.text_argument, _next, _task)
def handover(**arguments: Any) -> None:
    """Record how things stand and what is next, and give up the claim.

    Whoever reads the handover in a checkout also sees how git has moved since: exact, advanced or diverged.
    """
    run("log_work", {"kind": "handover", **arguments})


@click.command(cls=Command, context_settings=options.ANY_TEXT)
@options.ref_argument("task", "task", metavar="REF")
@options.text_argument
def instructions(**arguments: Any) -> None:
    """Leave instructions for whoever starts a task next, without claiming it.

    Lines under the headings Steps, Checks and Stop go to the matching sections of the runbook. Instructions expire when
    that person or agent finishes or hands over. Search does not find them.
    """
    run("log_work", {"kind": "instructions", **arguments})


@click.command(cls=Command, runs="finish_work")
@click.argument("words", metavar="[OUTCOME] [REF]", nargs=-1)
@options.word("--outcome", among=vocabulary.OUTCOMES, help="The same as OUTCOME, whose default is completed.")
@options.text("-m", "--summary", help="What was done, and what was not.")
@click.option("--loose-end", "loose_ends", multiple=True, metavar="TITLE", help="Becomes a linked task. Repeatable.")
@click.option("--workspace", metavar="REF", help="Run the checks in this workspace.")
@options.several("--scope", metavar="PATH", help="Widen the scope by this file, folder or glob.")
@base.options(_next, options.verify, _task)
def finish(
    words: tuple[str, ...], outcome: str | None, task: str | None, verify: tuple[str, ...], **arguments: Any
) -> None:
    """Finish the task. For completed or no_change, Afterchat first runs the verify command and the other checks.

    Every outcome except completed needs --summary. partial and blocked also need --next.

    If you interrupt this, the verify command keeps running, and the next finish uses its result unless files have
    changed. In a project with no verify command, --verify counts as proof only when an admin gives it in person.
    """
    outcomes = [word for word in (*words, outcome) if word and not refs.parse(word)]
    tasks = [word for word in (*words, task) if word and (word is task or refs.parse(word))]
    if len(outcomes) > 1 or len(tasks) > 1:
        raise click.UsageError("Give at most one outcome and one task. The summary goes in --summary.")
    given = {"outcome": next(iter(outcomes), "completed"), "task": next(iter(tasks), None)}
    if verify and arguments["workspace"]:
        raise click.UsageError("--verify runs on this machine, so it cannot be combined with --workspace.")
    while True:
        try:
            run("finish_work", given | arguments, verify=verify)
            return
        except Pending as pending:
            output.echo(WORDING.of(str(pending)), err=True)


@click.command(cls=Command)
@_task_argument
@options.verify
def check(task: str | None, named: str | None, verify: tuple[str, ...]) -> None:
    """Run the checks of a finish without finishing the task, and check the ledger."""
    ledger.require_valid()
    if not run("check_work", {"task": task or named}, verify=verify)["passes"]:
        click.get_current_context().exit(1)


def _verdicts(result: str, help: str) -> Callable[[Any], Any]:
    return click.option(f"--{result}", f"{result}_", type=(int, str), multiple=True, metavar="N EVIDENCE", help=help)


@click.command(cls=Command, runs="review_work")
@options.ref_argument("task", "task", metavar="REF")
@_verdicts("pass", "Criterion N is met. For a task with no criteria, N is 1.")
@_verdicts("fail", "Criterion N is not met.")
@_verdicts("unobserved", "You could not check criterion N. This becomes a question for a person.")
@options.text("-m", "--summary", help="Your findings as a whole.")
@options.several("--score", "--scores", "scores", metavar="NAME=N", help="A score from 0 to 10, for a harness rubric.")
def review(task: str, summary: str | None, scores: list[str], **given: tuple[tuple[int, str], ...]) -> None:
    """Review a task that someone else has finished, with a verdict for each acceptance criterion.

    A person who fails one criterion may skip the others. To settle an unobserved criterion, a person reviews just that
    one, or answers its question. A person's verdict needs a yes at the terminal, or --as-owner.
    """
    verdicts = [
        {"criterion": number, "result": result.rstrip("_"), "evidence": evidence}
        for result, pairs in given.items()
        for number, evidence in pairs
    ]
    if not verdicts:
        raise click.UsageError(
            f'Give a verdict for each criterion that `afterchat show {task}` lists: --pass 1 "what you saw".'
        )
    run("review_work", {"task": task, "verdicts": verdicts, "summary": summary, "scores": scores})


@click.command(cls=Command)
@_task_argument
def runbook(task: str | None, named: str | None) -> None:
    """Print a task's runbook, without claiming it."""
    run("get_runbook", {"task": task or named})
