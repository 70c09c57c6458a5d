"""Printing: JSON for scripts, plain text for pipes, tables and colour for a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from afterchat.cli import answers, flags
from afterchat.cli.answers import Answer, Form
from afterchat.cli.flags import shared
from afterchat.cli.printing import echo as echo
from afterchat.cli.wording import WORDING
from afterchat.text.controls import harmless

if TYPE_CHECKING:
    from rich.progress import Progress

    from afterchat.schemas.base import Out

_QUIET_S = 3


def form() -> Form:
    """Say in which form a result is wanted."""
    return "json" if shared("json") else flags.situation().form


def show(result: "Out") -> None:
    print_answer(Answer(result.model_dump_json(), answers.text(result, form(), WORDING)))


def show_before_asking(preview: "Out") -> None:
    """Show what a question is about, where the person who is asked will see it."""
    from afterchat import render

    if not shared("as_owner"):
        flags.require_own_process()
        is_redirected = sys.stdin.isatty() and not sys.stdout.isatty()
        echo(render.text(preview), err=bool(shared("json")) or is_redirected)


def print_answer(answer: Answer) -> None:
    # A terminal's text has been made harmless, before it got its colours.
    text = answer.json if shared("json") else answer.text
    if run := flags.quick_run():
        run.printed += f"{text}\n"
    else:
        click.echo(text, color=True)


def complain(text: str) -> None:
    if run := flags.quick_run():
        run.complaint = text
    else:
        echo(text, err=True)


@contextmanager
def progress(*, is_quick: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Show progress on standard error: a bar for each stage at a terminal, and elsewhere a line now and then.

    Work that `is_quick` prints no such line.
    """
    if not sys.stderr.isatty():
        yield (lambda *_: None) if is_quick else _Lines()
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bars:
        stages: dict[str, TaskID] = {}

        def show_stage(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield show_stage


@contextmanager
def operation_progress() -> Iterator[None]:
    from afterchat.ops.core.progress import reported_to

    with progress() as show_progress, reported_to(show_progress):
        yield


class _Lines:
    def __init__(self) -> None:
        self.last: dict[str, tuple[float, int]] = {}

    def __call__(self, stage: str, done: int, total: int) -> None:
        then, before = self.last.setdefault(stage, (time.monotonic(), -1))
        if done != before and (done == total or time.monotonic() - then > _QUIET_S):
            self.last[stage] = time.monotonic(), done
            click.echo(f"{stage}: {done:,}/{total:,}", err=True)


class RunProgress:
    """A long run's progress: a line for each step, and at a terminal the present one with its time."""

    def __init__(self, bar: "Progress | None") -> None:
        self.bar = bar

    def say(self, text: str) -> None:
        line = f"{time.strftime('%H:%M:%S')} {text}"
        if self.bar:
            self.bar.console.print(harmless(line), markup=False, highlight=False, soft_wrap=True)
        else:
            echo(line, err=True)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal free, for a question."""
        if self.bar:
            self.bar.stop()
        yield
        if self.bar:
            self.bar.start()

    def doing(self, text: str) -> None:
        if self.bar:
            for earlier in self.bar.task_ids:
                self.bar.remove_task(earlier)
            self.bar.add_task(harmless(text), total=None)
        else:
            self.say(f"{text}…")


@contextmanager
def run_progress() -> Iterator[RunProgress]:
    if not sys.stderr.isatty():
        yield RunProgress(None)
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield RunProgress(bar)
