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
@click.option("--ready", is_flag=True, help="Work on the ready queue, also on what becomes ready meanwhile.")
@click.option("--once", is_flag=True, help="End when nothing more can be done. Default: wait for more.")
@click.option("--for", "routes", multiple=True, metavar="NAME=ROLE", help="The builder for an assignee. Repeatable.")
@click.option("--builder", metavar="ROLE", help=f"For tasks with no assignee: {harness.ROLE}")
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
    """Work through tasks unattended, each on a branch of its own, with your own agent programs.

    --max-minutes and --max-cost hold for the whole night. It exits with 1 if a task is parked or needs a release, or if
    the night was cut short.
    """
    from afterchat.dispatch import dry_run as planning
    from afterchat.dispatch import loop, orders

    if base.is_agent() and not dry_run:
        raise Refused("Dispatching is a person's to start, and this shell is an agent's. Ask them, or pass --as-owner.")
    with harness.open_desk() as desk:
        told = orders.checked(desk, list(refs), list(routes), given)
        if dry_run:
            output.show(planning.plan(desk, told))
            return
        if night_file and loop.has_had_its_budget(desk, told, night_file):
            desk.say("This service's night is over. For a new budget, run `afterchat service install` again.")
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
