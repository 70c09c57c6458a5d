"""Finding programs, and writing and reading command lines."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

_BARE = re.compile(r"[\w@:./+=-]*")


def which(name: str) -> str | None:
    """Find a program on the PATH. Windows would look in the current folder first, which may be a repository."""
    if sys.platform != "win32":
        import shutil

        return shutil.which(name)
    endings = [one for one in os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";") if one]
    names = [name] if name.lower().endswith(tuple(endings)) else [name + ending for ending in endings]
    folders = [""] if os.path.dirname(name) else filter(os.path.isabs, os.get_exec_path())  # noqa: PTH120
    return next(filter(os.path.isfile, (os.path.join(folder, one) for folder in folders for one in names)), None)  # noqa: PTH118


def program(name: str) -> str:
    """What to start a program by. Windows does not find npm's `claude.cmd` by its name alone."""
    if sys.platform != "win32":
        return name
    if not (found := which(name)):
        raise FileNotFoundError(f"{name} is not on the PATH")
    return found


def for_the_system(command: list[str]) -> str:
    """Quote a command for `shell=True`, which is sh or cmd.exe."""
    return subprocess.list2cmdline(command) if sys.platform == "win32" else shlex.join(command)


def as_one_line(script: str) -> str:
    """Join a script's lines on Windows, where cmd.exe would run the first alone, and call that a success."""
    return " && ".join(filter(None, map(str.strip, script.splitlines()))) if sys.platform == "win32" else script


def for_any(command: list[str]) -> str:
    """Quote a command for a person's shell or a client's, which on Windows may be Git Bash or PowerShell.

    Bash drops backslashes. PowerShell takes a line that begins with a quote for a string, so of the program only the
    folders that need it are quoted.
    """
    if sys.platform != "win32":
        return shlex.join(command)
    first, *rest = (word.replace("\\", "/") for word in command)
    return " ".join(["/".join(map(_quoted, first.split("/"))), *(_quoted(word) or '""' for word in rest)])


def _quoted(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    return shlex.quote(word) if re.search('[$`"]', word) else f'"{word}"'


def write_alias(folder: Path, name: str, command: list[str]) -> None:
    """Write a program of that name, which runs this command. Windows has shells of both kinds."""
    (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {for_any(command)} "$@"\n'))
    (folder / name).chmod(0o700)
    if sys.platform == "win32":
        line = for_the_system(command).replace("%", "%%")
        (folder / f"{name}.cmd").write_text(f"@{line} %*\n", encoding="oem", errors="replace")


def words(command: str, *, operators: bool = False) -> list[str]:
    """Split a command line, or raise ValueError. With `operators`, such as `&&` are words of their own."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=operators)
    lexer.whitespace_split = True
    if not operators:
        lexer.commenters = ""
    if sys.platform == "win32":
        lexer.escape = ""
    return list(lexer)
