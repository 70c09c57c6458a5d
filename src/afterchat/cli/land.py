import signal

import click

from afterchat.cli import base, options, output
from afterchat.cli.base import Command
from afterchat.errors import Invalid, Refused


@click.command(cls=Command)
@click.argument("tasks", metavar="[REF]...", nargs=-1, shell_complete=options.completing("task"))
@click.option("--all", "is_all", is_flag=True, help="Every task of this project that is done and not merged.")
@click.option("--dry-run", is_flag=True, help="Show the order and what would wait. Nothing is fetched or merged.")
@options.verify
def land(tasks: tuple[str, ...], is_all: bool, dry_run: bool, verify: tuple[str, ...]) -> None:
    """Merge finished tasks into the main branch, each verified in a clean worktree first.

    A parent's ref includes its subtasks. A conflict or a failed check sends the task back to todo. Nothing is pushed.
    If main is checked out, that checkout gets the new files and keeps your other changes.

    The exit code is 1 if a task is sent back or waits. --json gives `items`, each with `task`, `result`, `why` and
    `commit`. In a dry run, the result may be `would_land`.
    """
    from afterchat.harness.run import Desk
    from afterchat.landing import queue
    from afterchat.local import git

    refs = [ref for ref in tasks if ref.strip(" ,")]
    if bool(refs) == is_all or len(refs) != len(tasks):
        raise Invalid("Name the tasks to land, or pass --all.")
    if base.is_agent():
        raise Refused("Only a person may land work, and this shell acts as an agent. Ask the user, or pass --as-owner.")
    if not (top := git.worktree(git.here())):
        git.require_trust(git.here())
        raise Refused("This folder is not in a git repository. Run `afterchat land` in the project's checkout.")
    # So that the verify command is stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with output.run_progress() as watcher:
        landed = queue.land(Desk(base.store(), top, watcher), refs, dry_run=dry_run, verify=verify)
    output.show(landed)
    if not landed.is_whole:
        click.get_current_context().exit(1)
