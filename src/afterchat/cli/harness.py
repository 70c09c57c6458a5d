import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afterchat import config
from afterchat.cli import base, options, output
from afterchat.cli.base import Group, run
from afterchat.cli.flags import shared
from afterchat.errors import NeedsConsent, Refused

if TYPE_CHECKING:
    from afterchat.domain.caller import Consent
    from afterchat.harness.run import Desk
    from afterchat.schemas.harness import HarnessRun

ROLE = "A preset (claude, codex, gemini, opencode) with optional :MODEL or flags, or any shell command."
_ROLES = ("planner", "builder", "reviewer")
_POSITIVE = click.FloatRange(0, 10**6, min_open=True)
_which = click.argument("which", metavar="[RUN_OR_TASK]", required=False)
_planner = click.option("--planner", metavar="ROLE", help="Have this role plan subtasks first. Default: no planning.")
_allow = click.option(
    "--allow",
    type=click.Choice(["edits", "all"]),
    help="Let the clients edit files, or turn off all their permission checks. Default: their own settings apply.",
)
_limits = base.options(
    click.option("--max-minutes", type=_POSITIVE, metavar="N", help="The total time limit."),
    click.option(
        "--max-cost",
        type=_POSITIVE,
        metavar="USD",
        help="The total cost limit, checked between turns. Codex and Gemini report no cost.",
    ),
    click.option("--role-minutes", type=_POSITIVE, metavar="N", help="The timeout for one turn. Default 120."),
    click.option(
        "--retries", type=click.IntRange(0, 10), metavar="N", help="How often to retry a failed turn. Default 2."
    ),
    click.option(
        "--retry-wait",
        type=click.FloatRange(0, 86_400),
        metavar="SECONDS",
        help="The first wait after a rate limit. Each later wait is four times as long. Default 60.",
    ),
    click.option("--fallback", metavar="ROLE", help="The client that takes over when another reaches its usage limit."),
    _allow,
)
_rounds = base.options(
    click.option(
        "--max-rounds", type=click.IntRange(1, 1000), metavar="N", help="The most rounds for one task. Default 5."
    ),
    click.option(
        "--plateau",
        type=click.IntRange(0),
        metavar="N",
        help="Stop after this many rounds in a row with no improvement. Default 3; 0 means never.",
    ),
)
how_it_runs = base.options(
    click.option(
        "--reviewer", metavar="ROLE", help="The reviewer, given like --builder. Required unless --review is none."
    ),
    _planner,
    click.option(
        "--contract/--no-contract",
        default=True,
        help="Have builder and reviewer first agree on what done means. On by default.",
    ),
    click.option(
        "--review",
        type=click.Choice(["each", "end", "none"]),
        help="Review after each task (default), once at the end, or never.",
    ),
    click.option(
        "--context",
        type=click.Choice(["fresh", "continued"]),
        help="Whether the builder starts each turn fresh (default), or continues its conversation.",
    ),
    options.several("--rubric", metavar="NAME", help="product (default), design, none, or a .toml file."),
    click.option(
        "--browser",
        is_flag=False,
        flag_value="playwright",
        metavar="[COMMAND]",
        help="Give the reviewer Playwright's MCP server, as the design rubric does. `off` disables it.",
    ),
    options.verify,
    _rounds,
    _limits,
)
_run = base.options(
    options.ref_argument("task", "task", metavar="TASK"),
    click.option("--builder", required=True, metavar="ROLE", help=ROLE),
    how_it_runs,
)


@click.group(cls=Group)
def harness() -> None:
    """Have your AI coding clients plan, build and review a task, unattended, on its own branch."""


def _top() -> Path:
    from afterchat.local import git

    if base.agent_name() and not shared("as_owner"):
        raise Refused(
            f"Only a person may run the harness, and this shell acts as {base.agent_name()}. Pass --as-owner."
        )
    if not (top := git.worktree(git.here())):
        git.require_trust(git.here())
        raise Refused("This folder is not in a git repository. Run this command in the project's checkout.")
    return top


def _stop_at_signals() -> None:
    """Turn the first of these signals into an interrupt, so that the role is stopped too and the ledger says why."""

    def stop(*_: object) -> None:
        # A job gets Ctrl+C from the terminal and a signal from its dispatcher. The second must not cut its stop short.
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    known = (getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))
    numbers = [number for number in known if signal.getsignal(number) != signal.SIG_IGN]
    for number in numbers:
        signal.signal(number, stop)


@contextmanager
def open_desk() -> Iterator["Desk"]:
    from afterchat import background
    from afterchat.harness.run import Desk

    _stop_at_signals()
    with output.run_progress() as watcher, background.backing_up(), background.notifying():

        def ask_consent(error: NeedsConsent) -> "Consent | None":
            with watcher.paused():
                return base.caller(writes=False, question=base.consent_question(error)).consent

        yield Desk(base.store(), _top(), watcher, ask_consent)


def _start(mode: str, task: str, given: dict[str, Any]) -> None:
    from afterchat.harness import starting

    with open_desk() as desk:
        record = starting.start(desk, mode, task, given)
        starting.go_on(desk, record)
    _report(record)


def _report(record: "HarnessRun") -> None:
    from afterchat.domain.harness_words import FINAL

    if run("get_harness_run", {"run": record.number})["stopped"] not in FINAL:
        click.get_current_context().exit(1)


@harness.command()
@click.argument("request", callback=options.text_or_stdin)
@click.option("--planner", metavar="ROLE", help=f"{ROLE} Default: the first installed preset.")
@_limits
def plan(request: str, **given: Any) -> None:
    """Turn a request, or a task, into a spec and ordered subtasks with acceptance criteria."""
    _start("plan", request, given)


@harness.command("run")
@_run
def run_(task: str, **given: Any) -> None:
    """Build and review a task, or its subtasks in order. Give a ref, or describe a new task in words.

    Each round is a commit, and `git log --notes=afterchat` shows its scores. If you edit the task during a build, the
    builder gets another turn. --max-minutes does not interrupt a verify command.

    The exit code is 0 only if the work is accepted or, with no review, finished.
    """
    _start("run", task, given)


@harness.command()
@_run
@click.option(
    "--vary",
    multiple=True,
    metavar="PART",
    help="planner, contract, review, review=end, context, builder=ROLE or reviewer=ROLE. Default: each that applies.",
)
def compare(task: str, **given: Any) -> None:
    """Run copies of one task with one part changed at a time, and compare outcome, time and cost.

    A final reviewer judges each variant without knowing which it is. The task itself stays open, and you can `take` any
    variant's run.
    """
    _start("compare", task, given)


@harness.command()
@base.options(_which, _rounds, _limits)
@base.options(*(click.option(f"--{one}", metavar="ROLE", help=f"Replace the run's {one}.") for one in _ROLES))
def resume(which: str | None, **given: Any) -> None:
    """Continue a run that stopped or was killed. The default is this repository's latest unfinished run."""
    from afterchat.harness import starting

    with open_desk() as desk:
        record = starting.to_resume(desk, which, given)
        starting.go_on(desk, record)
    _report(record)


@harness.command()
@_which
@click.option(
    "--round",
    "number",
    type=int,
    metavar="N",
    help="Take this round, even if it failed. Default: the best that passed.",
)
def take(which: str | None, number: int | None) -> None:
    """Merge a run's best round into your current branch.

    Rounds that passed the checks are ranked by acceptance, then by criteria met, then by score. The earliest wins a
    tie. The task's status does not change, and the run's branch stays until you delete it.
    """
    from afterchat.harness import starting

    with open_desk() as desk:
        taken = starting.take(desk, which, number)
    output.show(taken)


@harness.command()
@_which
def show(which: str | None) -> None:
    """Show a run's rounds, scores, time and cost. The default is the latest."""
    from afterchat.harness import starting

    runs = starting.named(lambda name, **arguments: base.ask(name, arguments), which)
    run("get_harness_run", {"run": runs[0].number})


@harness.command()
@_which
def stop(which: str | None) -> None:
    """Ask a run to stop, on whichever machine it is. The default is the latest active run."""
    from afterchat.harness import starting

    runs = starting.named(lambda name, **arguments: base.ask(name, arguments), which)
    going_on = next((one for one in runs if one.stopped in (None, "limit")), runs[0])
    run("request_stop", {"run": going_on.number})


@harness.command(hidden=True)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
def job(file: Path) -> None:
    """Do one job of a dispatcher."""
    from afterchat.cli.warm_store import WarmStore
    from afterchat.dispatch import worker
    from afterchat.harness.run import Desk

    _stop_at_signals()
    store = base.store() if config.server_url() else WarmStore(base.store())
    try:
        status = worker.work(Desk(store, _top(), output.RunProgress(None)), file)
    except KeyboardInterrupt:
        # The dispatcher repeats what a job prints, and says "Aborted!" itself.
        status = 1
    click.get_current_context().exit(status)


@harness.command("list")
@base.options(options.project, options.limit)
def list_(**arguments: Any) -> None:
    """List the runs."""
    run("list_harness_runs", arguments)


@harness.command()
@options.ref_argument("task", "task", metavar="TASK")
@click.argument("result", type=click.Choice(["pass", "fail"]))
@options.text("--why", help="What the reviewer got wrong.")
@click.option("--criterion", type=int, metavar="N", help="Default: the review as a whole.")
@click.option("--keep", is_flag=True, help="Show it to later reviewers, as a note tagged review-example.")
def overrule(**arguments: Any) -> None:
    """Overrule a task's last review. The task is reopened or closed to match."""
    run("overrule_verdict", arguments)


@harness.command("prompts")
def prompts_() -> None:
    """Copy the prompts and rubrics into .afterchat/harness/, where you can edit them.

    Files there override those in your user settings (~/.config/afterchat/harness/ on Linux), which override the
    built-in ones. A run reads them once, when it starts. In a rubric, a weight is from 1 to 100, and a round's score is
    the weighted mean.
    """
    from afterchat.harness import prompts

    output.echo("\n".join(map(str, prompts.write_defaults(_top()))) or f"{prompts.FOLDER} has them all already.")
