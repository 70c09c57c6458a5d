from pathlib import Path
from typing import Any

import click

from afterchat.cli import base, harness, options, output
from afterchat.cli.base import Command
from afterchat.cli.flags import shared
from afterchat.domain import limits
from afterchat.errors import Refused


@click.command(cls=Command)
@options.ref_argument("refs", "task", metavar="[REF]...", nargs=-1, required=False)
@click.option("--ready", is_flag=True, help="Work on all ready tasks, including those that become ready later.")
@click.option("--once", is_flag=True, help="Exit when nothing more can be done. Default: wait for more tasks.")
@click.option("--for", "routes", multiple=True, metavar="NAME=ROLE", help="The builder for an assignee. Repeatable.")
@click.option("--builder", metavar="ROLE", help=f"The builder for unassigned tasks. {harness.ROLE}")
@click.option(
    "--jobs", type=click.IntRange(1, limits.JOBS), default=1, metavar="N", help="How many tasks at once. Default 1."
)
@click.option("--land", is_flag=True, help="Merge each finished task into the main branch, as `afterchat land` does.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and start nothing.")
# `service install` passes it. A service manager starts the command again after a failure, and at each boot.
@click.option("--service", "night_file", type=click.Path(path_type=Path), hidden=True)
@harness.how_it_runs
def dispatch(
    refs: tuple[str, ...], routes: tuple[str, ...], dry_run: bool, night_file: Path | None, **given: Any
) -> None:
    """Work through tasks unattended, each on its own branch, with your AI coding clients.

    With refs, it works on those tasks and their subtasks, and exits when all are closed. An assigned task is skipped,
    unless --for names its assignee or --builder is the preset of that name.

    --max-minutes and --max-cost cover all tasks together. The time limit interrupts a turn or a verify command, but not
    a landing. The exit code is 1 if a task is parked or needs a release, or if the dispatcher stopped early.
    """
    from afterchat.dispatch import dry_run as planning
    from afterchat.dispatch import loop, orders

    if base.is_agent() and not dry_run:
        raise Refused("Only a person may dispatch, and this shell acts as an agent. Ask the user, or pass --as-owner.")
    with harness.open_desk() as desk:
        told = orders.checked(desk, list(refs), list(routes), given)
        if dry_run:
            output.show(planning.plan(desk, told))
            return
        if night_file and loop.has_had_its_budget(desk, told, night_file):
            desk.say("This service's budget has ended. For a new budget, run `afterchat service install` again.")
            return
        orders.enlist(desk, told)
        orders.warn(desk, told)
        try:
            account = loop.dispatch(desk, told, ["--as-owner"] if shared("as_owner") else [], night_file)
        except KeyboardInterrupt:
            # A service that stops when it is told to has not failed.
            if night_file:
                return
            raise
    output.show(account)
    if night_file:
        return
    needs_a_person = account.counts.get("parked") or any(one.needs_release for one in account.tasks)
    if needs_a_person or account.nights[-1].ending != "finished":
        click.get_current_context().exit(1)
