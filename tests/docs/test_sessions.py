"""The manual's shell examples. Each page's are run in order, in one store, as a person at a terminal would.

A `console` block must print what it shows, where … stands for anything. In an `sh` block each command must succeed.
"""

import io
import os
import re
import shlex
import signal
import subprocess
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from afterchat.cli import top
from tests.docs import command_lines, manual
from tests.docs.scenes import SCENES
from tests.support.cast import Actor
from tests.support.processes import ROOT, afterchat

pytestmark = pytest.mark.sqlite
README = ROOT / "README.md"
ADDRESS = "http://127.0.0.1:8740"
RUN = rf"afterchat |git |echo |curl [^:]*{re.escape(ADDRESS)}/"
# These are only parsed, for the reasons given.
NOT_RUN = {
    r"afterchat (serve|runner start)": "it needs a public address",
    r"afterchat (doctor --probe|harness|dispatch .*claude)": "it needs an AI client",
    r"afterchat notify ": "it would send to a real service",
    r"afterchat credential add [^<]*$": "it reads a real terminal",
    r"tailscale |cloudflared |gh ": "it needs an account elsewhere",
    r"docker |printf .*>\.env": "it needs images from a registry",
    r"(pipx?|uv tool) install |scripts/|\.ci/run|python -m bench\.": "it installs, tests or measures all of Afterchat",
    r"cd .* && afterchat init": "the README's session runs it",
    r"export ": "it sets up another machine, store or shell, so the rest of its block is not run either",
}


def is_run(command):
    return not any(re.match(pattern, command) for pattern in NOT_RUN)


def steps_to_run(page):
    for block in manual.blocks("sh", "console", pages=[page]):
        for command, shown in block.steps():
            if command.startswith("export "):
                break
            if is_run(command):
                yield command, shown


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def run(command, server=None):
    """Its exit code, its output, and what it says on standard error."""
    assert re.match(RUN, command), f"Add this to RUN or to NOT_RUN: {command}"
    assert server or ADDRESS not in command, "Give this page a scene with a server."
    command = command.replace(ADDRESS, server or ADDRESS)
    program, *arguments = command_lines.words_of(command)
    if program == "afterchat" and not any(map(command_lines.is_operator, arguments)):
        done = CliRunner().invoke(top.afterchat, arguments, input=Terminal(b"y\n"), catch_exceptions=False)
        return done.exit_code, done.stdout, done.stderr
    done = subprocess.run(
        ["bash", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True, start_new_session=True
    )
    return done.returncode, done.stdout, done.stderr


def fits(printed, shown):
    return re.fullmatch(".*".join(map(re.escape, shown.rstrip("\n").split("…"))), printed.rstrip("\n"), re.DOTALL)


# These two begin with no store, and have tests of their own.
WITH_A_STORE = [page for page in manual.WRITTEN if page not in (README, manual.TUTORIAL) and any(steps_to_run(page))]


@pytest.mark.parametrize("page", WITH_A_STORE, ids=lambda page: page.stem)
def test_a_pages_examples_do_what_it_shows(page, store, home, monkeypatch):
    monkeypatch.chdir(home / "code/shop")
    assert run("afterchat init")[0] == 0
    with ExitStack() as stack:
        # `workspace exec` takes it over, for the rest of its process.
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        scene = SCENES.get(page.stem)
        url = scene and scene(Actor("owner", consent="terminal"), stack, monkeypatch)
        for command, shown in steps_to_run(page):
            code, printed, errors = run(command, url)
            printed = printed.replace(str(home), "~")
            assert code == 0, f"$ {command}\n{errors}"
            assert shown is None or fits(printed, shown), f"It prints:\n$ {command}\n{printed}"


def test_the_readmes_session_prints_what_it_shows(unmade_store, home):
    """In real processes, with no store yet and the default model not fetched."""
    newcomer = {"AFTERCHAT_EMBEDDINGS": "", "XDG_CACHE_HOME": str(home)}
    steps = list(steps_to_run(README))
    assert steps
    afterchat("init", cwd=home / "code/shop", env=newcomer)
    for command, shown in steps:
        program, *arguments = shlex.split(command)
        assert program == "afterchat"
        printed = afterchat(*arguments, cwd=home / "code/shop", env=newcomer).stdout
        assert shown is None or fits(printed, shown), f"It prints:\n$ {command}\n{printed}"


def test_no_output_is_shown_for_a_command_that_is_not_run():
    assert [line for block in manual.blocks("console") for line, _ in block.steps() if not is_run(line)] == []


@pytest.mark.parametrize("page", manual.WRITTEN, ids=lambda page: page.stem)
def test_every_command_in_a_block_is_one_that_exists(page, home):
    for line in (line for block in manual.blocks("sh", "console", pages=[page]) for line, _ in block.steps()):
        for arguments in command_lines.calls_in(line):
            command_lines.parse(arguments)
        program, *arguments = command_lines.words_of(line)
        if program.startswith(("scripts/", ".ci/")):
            assert os.access(ROOT / program, os.X_OK), line
