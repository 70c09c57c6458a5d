"""Printing: JSON for scripts, plain text for pipes, tables and colour for a terminal."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from afterchat.cli.base import shared

if TYPE_CHECKING:
    from afterchat.schemas.base import Out

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """Stored text must not be able to drive the terminal."""
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text.replace("\r\n", "\n"))


def echo(text: str, *, err: bool = False) -> None:
    # Without color=True, click would drop whatever looks like a colour code from a pipe.
    click.echo(harmless(text) if (sys.stderr if err else sys.stdout).isatty() else text, err=err, color=True)


def show(result: "Out") -> None:
    from afterchat import render

    if shared("json"):
        click.echo(result.model_dump_json())
    elif sys.stdout.isatty():
        from afterchat.cli import terminal

        terminal.show(result)
    else:
        echo(render.text(result))


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps: bar.advance(task, steps)
