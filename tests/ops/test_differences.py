import difflib

import pytest

from afterchat.ops.records import revisions
from afterchat.text import differences, reverting

pytestmark = pytest.mark.sqlite
OLD = [f"line {number}" for number in range(300)]
NEW = [line if number % 10 else "other" for number, line in enumerate(OLD)]


def test_a_diff_has_the_lines_of_a_unified_one():
    unified = list(difflib.unified_diff(OLD, NEW[:-1], n=2, lineterm=""))[3:]
    ours = revisions.diff({"body": "\n".join(OLD)}, {"body": "\n".join(NEW[:-1])}).split("\n")[1:]
    assert ours == [" …" if line.startswith("@@") else line for line in unified]


def test_once_the_effort_is_spent_the_rest_counts_as_replaced_and_an_edit_still_comes_out(monkeypatch):
    monkeypatch.setattr(differences, "_MOST_COMPARISONS", 2000)
    assert 1 < len(differences.Matcher(OLD, NEW).get_opcodes()) < 15
    before, after = "\n".join(OLD), "\n".join(NEW)
    assert reverting.without_edit(before, after, f"{after}\nLater") == (f"{before}\nLater", True)


def test_each_change_is_weighed_only_against_its_neighbours(monkeypatch):
    weighed, clash = [], reverting._clash
    monkeypatch.setattr(reverting, "_clash", lambda *hunks: weighed.append(1) or clash(*hunks))
    now = [line if number % 10 != 5 else "theirs" for number, line in enumerate(NEW)]
    text, is_whole = reverting.without_edit(*map("\n".join, (OLD, NEW, now)))
    assert (is_whole, text.count("other"), text.count("theirs"), weighed) == (True, 0, 30, [])
