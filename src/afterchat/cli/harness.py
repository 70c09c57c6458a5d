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

ROLE = "claude, codex, gemini or opencode, with any of its flags or as claude:MODEL; or any command."
_ROLES = ("planner", "builder", "reviewer")
_POSITIVE = click.FloatRange(0, 10**6, min_open=True)
_which = click.argument("which", metavar="[RUN_OR_TASK]", required=False)
_planner = click.option("--planner", metavar="ROLE", help="Plan first, with this.")
_allow = click.option(
    "--allow",
    type=click.Choice(["edits", "all"]),
    help="Let the presets edit files unasked, or switch all their checks off. Default: their own settings hold.",
)
_limits = base.options(
    click.option("--max-minutes", type=_POSITIVE, metavar="N", help="In all."),
    click.option("--max-cost", type=_POSITIVE, metavar="USD", help="As far as the roles' programs report it."),
    click.option("--role-minutes", type=_POSITIVE, metavar="N", help="When a role's turn is timed out. Default 120."),
    click.option("--retries", type=click.IntRange(0, 10), metavar="N", help="Of a turn that fails. Default 2."),
    click.option(
        "--retry-wait",
        type=click.FloatRange(0, 86_400),
        metavar="SECONDS",
        help="After a first rate limit. Default 60.",
    ),
    click.option("--fallback", metavar="ROLE", help="The second choice for a role that reaches its usage limit."),
    _allow,
)
_rounds = base.options(
    click.option("--max-rounds", type=click.IntRange(1, 1000), metavar="N", help="For each task. Default 5."),
    click.option(
        "--plateau",
        type=click.IntRange(0),
        metavar="N",
        help="Stop after so many rounds that are no better. Default 3; 0 never.",
    ),
)
how_it_runs = base.options(
    click.option("--reviewer", metavar="ROLE", help="The same. Another vendor's model finds other faults."),
    _planner,
    click.option("--contract/--no-contract", default=True, help="Agree first what done means."),
    click.option(
        "--review", type=click.Choice(["each", "end", "none"]), help="After each task (default), once, or never."
    ),
    click.option(
        "--context", type=click.Choice(["fresh", "continued"]), help="The builder's, from turn to turn. Default fresh."
    ),
    options.several("--rubric", metavar="NAME", help="product (default), design, none, or a .toml file."),
    click.option(
        "--browser",
        is_flag=False,
        flag_value="playwright",
        metavar="[COMMAND]",
        help="Give the reviewer Playwright's MCP server, as the design rubric does. off takes it away.",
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
    """Have your own agent programs plan, build and review, for hours, on a branch of their own."""


def _top() -> Path:
    from afterchat.local import git

    if base.agent_name() and not shared("as_owner"):
        raise Refused(f"The harness is a person's to run, and this shell acts as {base.agent_name()}. Pass --as-owner.")
    if not (top := git.worktree(git.here())):
        git.require_trust(git.here())
        raise Refused("The harness works on a git repository, and this folder is in none. Go to the project's.")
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
                return base.caller(writes=False, question=f"That is to {error.deed}, and is logged. Go on?").consent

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
@click.option("--planner", metavar="ROLE", help=f"{ROLE} Default: the first of those that is installed.")
@_limits
def plan(request: str, **given: Any) -> None:
    """Turn a request, or a task, into a spec and ordered subtasks with acceptance criteria."""
    _start("plan", request, given)


@harness.command("run")
@_run
def run_(task: str, **given: Any) -> None:
    """Build and review a task, or a plan's subtasks, in rounds. Words in place of a ref make a new task.

    It exits with 0 only if the work is accepted, or finished where there is no review.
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
    """Run copies of one task with one part changed at a time, and tabulate outcome, time and cost."""
    _start("compare", task, given)


@harness.command()
@base.options(_which, _rounds, _limits)
@base.options(*(click.option(f"--{one}", metavar="ROLE", help="In place of the one it has.") for one in _ROLES))
def resume(which: str | None, **given: Any) -> None:
    """Go on with a run from where it stopped or was killed. The default is this repository's latest that can."""
    from afterchat.harness import starting

    with open_desk() as desk:
        record = starting.to_resume(desk, which, given)
        starting.go_on(desk, record)
    _report(record)


@harness.command()
@_which
@click.option("--round", "number", type=int, metavar="N", help="Even one that failed. Default: the best that passed.")
def take(which: str | None, number: int | None) -> None:
    """Merge a round into the branch that you are on."""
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
    """Ask a run to stop, on whichever machine it is. The default is the latest that is going on."""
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
    status = worker.work(Desk(store, _top(), output.RunProgress(None)), file)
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
@click.option("--keep", is_flag=True, help="Keep it as an example for later reviews.")
def overrule(**arguments: Any) -> None:
    """Overrule a task's last review. The task is reopened or closed to match."""
    run("overrule_verdict", arguments)


@harness.command("prompts")
def prompts_() -> None:
    """Copy the prompts and rubrics into .afterchat/harness/, to change them there."""
    from afterchat.harness import prompts

    output.echo("\n".join(map(str, prompts.write_defaults(_top()))) or f"{prompts.FOLDER} has them all already.")
