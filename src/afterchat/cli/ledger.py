"""Validating the ledger, and watching it."""

import json
import time
from contextlib import suppress
from typing import Any

import click

from afterchat.cli import options, output
from afterchat.cli.base import Command, ask
from afterchat.cli.flags import shared
from afterchat.errors import Forbidden, Invalid, Refused, Unavailable

# So many old events are checked again at each poll, round and round.
_RECHECKED = 1000
_PAGE = 1000


def require_valid(**which: Any) -> int | None:
    """Validate these events, or by default the new ones.

    Return the number of events, or None for an agent that may not read them all.
    """
    from afterchat import render

    try:
        result = ask("validate_ledger", which) if which else _routine_check()
    except Forbidden:
        return None
    if not result.valid:
        raise Refused(render.text(result))
    if result.all_read_at:
        output.echo(render.text(result), err=True)
    return int(result.events)


def _routine_check() -> Any:
    try:
        return ask("validate_ledger", {"routine": True})
    except Invalid:  # The server is from before that argument, and reads everything.
        return ask("validate_ledger", {})


@click.command(cls=Command)
@options.project_or_all
@click.option("--interval", default=2.0, show_default=True, type=click.FloatRange(0.05, 3600), metavar="SECONDS")
@click.option("--once", is_flag=True, help="Check once, and exit with 1 if there is drift.")
def watch(project: str | None, interval: float, once: bool) -> None:
    """Follow events as they come, and report work that drifts.

    Drift is a change outside a task's scope, a diverged branch, an overdue checkpoint or a silent agent. The command
    also keeps validating the ledger, and exits with 1 if the ledger is damaged.
    """
    from afterchat import background

    watcher = _Watcher(project or "all")
    with suppress(KeyboardInterrupt), background.backing_up(), background.notifying():
        watcher.poll()
        while not once:
            time.sleep(interval)
            watcher.poll_unless_down()
    if once and watcher.drift:
        click.get_current_context().exit(1)


class _Watcher:
    def __init__(self, project: str) -> None:
        self.project = project
        self.rechecked = 0
        self.is_down = False
        self.drift: set[tuple[str, str]] = set()
        self.valid_to = require_valid()
        self.seen = max((event.number for event in self._history(limit=1).events), default=0)
        state = "is not checked, since you may not read every project" if self.valid_to is None else "is valid"
        output.echo(f"The ledger {state}. Watching from event {self.seen}.", err=True)

    def _history(self, **arguments: Any) -> Any:
        return ask("history", {"project": self.project, **arguments})

    def poll(self) -> None:
        if self.valid_to is not None:
            self.valid_to = require_valid(after=self.valid_to) or 0
            require_valid(after=self.rechecked, through=self.rechecked + _RECHECKED)
            self.rechecked = self.rechecked + _RECHECKED if self.rechecked + _RECHECKED < self.valid_to else 0
        self._print_events()
        self._print_drift()

    def poll_unless_down(self) -> None:
        # A server's restart must not end the watch.
        try:
            self.poll()
            self.is_down = False
        except Unavailable as error:
            if not self.is_down:
                output.echo(f"{error} Still watching.", err=True)
            self.is_down = True

    def _print_events(self) -> None:
        from afterchat.render import history

        pages = [self._history(after=self.seen, limit=_PAGE)]
        while pages[-1].next_cursor:
            pages.append(self._history(after=self.seen, limit=_PAGE, cursor=pages[-1].next_cursor))
        if damaged := [number for page in pages for number in page.damaged]:
            output.echo(history.damage(damaged), err=True)
        for event in (event for page in reversed(pages) for event in page.events):
            _print(history.line(event), event.model_dump_json())
            self.seen = event.number
        self.seen = max([self.seen, *damaged])

    def _print_drift(self) -> None:
        from afterchat.local import drift

        found: dict[tuple[str, str], str] = {}
        for story in self._history(summary=True, since="0s", limit=_PAGE).stories or ():
            if (claim := story.task.run) and claim.state != "ended":
                contract = ask("get_contract", {"task": claim.task})
                found |= {(claim.task, kind): words for kind, words in drift.of(claim, contract)}
        for (task, kind), words in found.items():
            if (task, kind) not in self.drift:
                as_json = json.dumps({"drift": kind.partition(" ")[0], "task": task, "detail": words})
                _print(f"Drift: {task}: {words}", as_json)
        self.drift = set(found)


def _print(text: str, as_json: str) -> None:
    output.echo(as_json if shared("json") else text)
