"""Waiting for an answer for longer than one call may take."""

import json
import time
from typing import Any

import click

from afterchat.cli import base, flags, output
from afterchat.domain import limits

_SHORTEST_CALL_S = 1
option = click.option(
    "--wait", type=click.IntRange(min=0), metavar="SECONDS", help="Wait up to this long for a question's answer."
)


def show_when_answered(arguments: dict[str, Any], seconds: int) -> dict[str, Any]:
    """Print the records with their answers, once no question of theirs is open or the time is up."""
    flags.require_own_process()
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        wait = min(max(deadline - began, 0.01), limits.ANSWER_WAIT_S)
        found = base.answer("get", arguments | {"wait": wait}, output.form())
        result = dict(json.loads(found.json))
        if not result["unanswered"] or time.monotonic() >= deadline:
            output.print_answer(found)
            return result
        # A server that has no room for one more who waits answers at once.
        time.sleep(max(began + _SHORTEST_CALL_S - time.monotonic(), 0))
