"""The files that a plain shell command reads or writes. Nothing is run, and what is too clever is missed."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

_READERS = (
    *("cat", "head", "tail", "sed", "nl", "less", "more", "bat", "tac", "awk", "cut", "grep", "rg", "jq", "diff"),
    *("tee", "perl", "type", "get-content", "gc", "select-string"),
)
_GIT_READERS = ("diff", "blame", "show")
_SHELLS = ("sh", "bash", "zsh")
_BEFORE_A_PROGRAM = ("env", "sudo", "time", "command", "then", "do", "else", "{")
_SEPARATORS = frozenset(";&|()\n")
# A longer one holds a file's content, which comes after the file's name.
_READ_CHARS = 4000
_MOST_OF_A_GLOB = 20


def of(command: str | list[str], folder: Path) -> Iterator[Path]:
    for words in _commands(command[:_READ_CHARS]) if isinstance(command, str) else [command]:
        while words and (words[0] in _BEFORE_A_PROGRAM or "=" in words[0]):
            words = words[1:]
        if not words:
            continue
        program, arguments = Path(words[0]).name.lower(), words[1:]
        if program == "cd" and arguments:
            folder = folder / os.path.expanduser(arguments[0])  # noqa: PTH111  Path's own raises for an unknown user.
        elif program in _SHELLS and len(arguments) > 1 and arguments[-2].endswith("c"):
            yield from of(arguments[-1], folder)
        elif program in _READERS or (program == "git" and arguments and arguments[0] in _GIT_READERS):
            yield from _existing(arguments, folder)
        else:
            yield from _existing([word for sign, word in pairwise(words) if sign in ("<", ">", ">>")], folder)


def _commands(line: str) -> Iterator[list[str]]:
    if os.name == "nt":
        line = line.replace("\\", "/")
    lexer = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    words: list[str] = []
    with suppress(ValueError):  # A quotation is not closed.
        for word in lexer:
            if not (word and _SEPARATORS.issuperset(word)):
                words.append(word)
                continue
            yield words
            # The lines after this one are a document, and no commands.
            if "<<" in words and "\n" in word:
                return
            words = []
    yield words


def _existing(words: list[str], folder: Path) -> Iterator[Path]:
    """Keep the words that name a file. So options and patterns need not be told from files."""
    for word in words:
        with suppress(OSError, ValueError):
            file = folder / os.path.expanduser(word)  # noqa: PTH111
            if file.is_file():
                yield file
            elif "*" in file.name and file.suffix:
                yield from islice(file.parent.glob(file.name), _MOST_OF_A_GLOB)
