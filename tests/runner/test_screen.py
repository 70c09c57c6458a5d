"""Output under a terminal, and secrets that control codes split."""

from functools import partial

import pytest

from afterchat.content.split_masking import SplitMasker
from afterchat.content.text import shown
from afterchat.runner.helper_commands import COLUMNS
from afterchat.runner.screen import Screen
from afterchat.runner.spool import Spool, Terminal
from afterchat.schemas.runners import Ending
from tests.support.tokens import GITHUB
from tests.support.workspaces import SECRET

pytestmark = pytest.mark.sqlite

MANY = "".join(f"{number}\r\n" for number in range(300))
SPLITTERS = ["\x1b[01;31m\x1b[K", "\x1b[1C\x1b[1D", "\r", "\b", "X\b \b", "\r\n", " \r", "\n    ", "\x1b]0;title\a"]


def logged(*pieces):
    """The log, where it is brought up to date after each piece."""
    screen = Screen()
    log = b"".join(screen.feed(piece.encode()) + screen.news() for piece in pieces)
    return (log + screen.news(is_last=True)).decode()


@pytest.mark.parametrize(
    ("pieces", "log"),
    [
        (["\x1b[3", "1mred\x1b[0m\x1b]0;ti", "tle\a\x1b(B\r\n\r\nb"], "red\n\nb"),
        (["abX\b \bc\r\n", "a\ba_\bb"], "abc\nab"),
        ([*(f"\r{done}%" for done in range(101)), "\r\ndone\r\n"], "0%\n100%\ndone\n"),
        (["a 0\r\nb 0\r\n", *(f"\x1b[2Aa {n}\r\nb {n}\r\n" for n in range(1, 10)), "end"], "a 0\nb 0\na 9\nb 9\nend"),
        (["working", "\r\x1b[K", "log\r\n"], "working\nlog\n"),
        (["before\r\n\x1b[H\x1b[2Jafter\r\n"], "before\nafter\n"),
        (["x" * COLUMNS + " \ry"], "x" * COLUMNS + "y"),
        (["x" * 9000] * 5, "x" * 45000),
        (["start ", MANY, "end"], f"start {MANY}end".replace("\r", "")),
        (["start ", f"\x1b[m{MANY}", "end"], f"start {MANY}end".replace("\r", "")),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_drawing_becomes_a_plain_log(pieces, log):
    assert logged(*pieces) == log


def test_a_prompt_is_given_at_once_and_one_that_replaces_a_spinner_when_it_stands_still():
    screen = Screen()
    assert screen.feed(b"Name: ") + screen.news() == b"Name: "
    assert screen.feed(b"\r\x1b[KPassword: ") + screen.news() == b"" and screen.has_news
    screen.drawn_at -= 2
    assert screen.news() == b"\nPassword: "


def spooled(printed, size, *, tty):
    secrets = [SECRET.encode()]
    terminal = Terminal(SplitMasker(secrets)) if tty else None
    spool = Spool(1, SplitMasker(secrets), masks_tokens=True, terminal=terminal)
    for at in range(0, len(printed), size):
        spool.write(printed[at : at + size].encode())
        if terminal:
            spool._take(terminal.news())
    spool.end(Ending())
    return shown(bytes(spool.head))


@pytest.mark.parametrize("tty", [False, True])
@pytest.mark.parametrize("splitter", SPLITTERS)
def test_a_split_secret_is_masked_wherever_the_pieces_end(splitter, tty):
    for size in (1, 7, 1000):
        for printed in (SECRET[:10] + splitter + SECRET[10:], splitter.join([SECRET[:5], SECRET[5:20], SECRET[20:]])):
            assert spooled(f"is {printed}.\n", size, tty=tty) == "is ***.\n"


def test_a_secret_that_the_cursor_puts_together_or_half_covers_is_masked():
    terminal = Terminal(SplitMasker([SECRET.encode()]))
    assert terminal.feed(f"\x1b[11G{SECRET[10:]}\r{SECRET[:10]}\n".encode()) + terminal.rest() == b"***\n"
    assert spooled(f"{SECRET}\rab\n", 1000, tty=True) == "ab*\n"


@pytest.mark.parametrize("tty", [False, True])
@pytest.mark.parametrize("size", [20, 1000])
def test_a_token_that_grep_has_coloured_is_masked(size, tty):
    assert spooled(f"is {GITHUB[:14]}\x1b[01;31m\x1b[K{GITHUB[14:]}\x1b[m\n", size, tty=tty) == "is ***\n"


def test_other_output_is_neither_changed_nor_held_back():
    masker = SplitMasker([SECRET.encode()])
    for piece in (b"\x1b[1mset up\x1b[m\r\n", b"\0\xff\b\x1b[", b"0m> "):
        assert masker.feed(piece) + masker.at_a_pause() == piece


@pytest.mark.parametrize("tty", [False, True])
@pytest.mark.parametrize("cut", [1, 2, 3])
def test_a_secret_that_wraps_after_its_first_letters_shows_none_of_them(cut, tty):
    assert spooled(f"is {SECRET[:cut]}\r\n{SECRET[cut:]}.\n", 1, tty=tty) == "is ***.\n"


@pytest.mark.parametrize("tty", [False, True])
def test_a_line_that_ends_in_a_secrets_first_letter_is_sent_once_the_output_pauses(tty):
    secrets, line, sent = [SECRET.encode()], f"ends in {SECRET[0]}\n".encode(), bytearray()
    spool = Spool(1, SplitMasker(secrets), terminal=Terminal(SplitMasker(secrets)) if tty else None)
    spool.write(line)

    def report(said):
        sent.extend(said.data)
        return sent != line

    spool.send(report, partial(pytest.fail, "It was held back."), 5)
    assert sent == line
