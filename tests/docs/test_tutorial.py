"""The tutorial, from no store at all, in a real shell whose input is a terminal at which every answer is yes."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.docs import manual
from tests.docs.test_sessions import fits, is_run

pytestmark = pytest.mark.sqlite


def steps():
    for block in manual.blocks("sh", "console", pages=[manual.TUTORIAL]):
        if block.language == "console":
            yield from block.steps()
        elif is_run(block.text):
            yield block.text, None


def read_all(keyboard):
    screen = b""
    # On Linux, a terminal that nobody has open any more gives an error.
    with suppress(OSError):
        while more := os.read(keyboard, 65536):
            screen += more
    return screen.decode()


def typed(command, folder):
    """Give its exit code, its output, and what it showed at the terminal besides."""
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n")
    shell = ["bash", "-c", f"set -e; trap 'pwd >~/.folder' EXIT\n{command}"]
    with ThreadPoolExecutor() as pool:
        screen = pool.submit(read_all, keyboard)
        done = subprocess.run(shell, cwd=folder, stdin=terminal, stdout=subprocess.PIPE, stderr=terminal, text=True)
        os.close(terminal)
    os.close(keyboard)
    return done.returncode, done.stdout, screen.result()


def test_the_week_goes_as_it_is_shown(unmade_store, home):
    folder = home
    for command, shown in steps():
        code, printed, screen = typed(command, folder)
        folder = (home / ".folder").read_text().strip()
        is_parked = "1 parked" in (shown or "")
        assert code == (1 if is_parked else 0), f"$ {command}\n{printed}{screen}"
        assert shown is None or fits(printed, shown), f"It prints:\n$ {command}\n{printed}{screen}"
    assert (home / "practice/prices.txt").exists()
