"""A long run's progress, on standard error: a line for each step, and at a terminal the present one with its time."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from afterchat.cli import output
from afterchat.text.controls import harmless

if TYPE_CHECKING:
    from rich.progress import Progress


class Watching:
    def __init__(self, bar: "Progress | None") -> None:
        self.bar = bar

    def say(self, text: str) -> None:
        line = f"{time.strftime('%H:%M:%S')} {text}"
        if self.bar:
            self.bar.console.print(harmless(line), markup=False, highlight=False, soft_wrap=True)
        else:
            output.echo(line, err=True)

    def doing(self, text: str) -> None:
        if not self.bar:
            return self.say(f"{text}…")
        for earlier in self.bar.task_ids:
            self.bar.remove_task(earlier)
        self.bar.add_task(harmless(text), total=None)
        return None


@contextmanager
def watching() -> Iterator[Watching]:
    if not sys.stderr.isatty():
        yield Watching(None)
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield Watching(bar)
