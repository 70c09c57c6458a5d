import random

import pytest

from afterchat.text.three_way import Clash, merge

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("- a", "- a\n- buy milk", "- a\n- buy more milk", "- a\n- buy more milk\n- buy milk"),
        ("- a\n", "- a\n- b", "- a\n- c", "- a\n- c\n- b"),
        ("- a", "- a\n- b\n- c", "- a\n- b\n- d", "- a\n- b\n- d\n- c"),
        ("A", "A\n# W\n- test\n- w", "A\n# D\n- test\n- d", "A\n# D\n- test\n- d\n# W\n- test\n- w"),
        ("- a", "- a\n- test", "- a\n# D\n- test", "- a\n# D\n- test\n- test"),
        ("A", "A\n- w\n  - test", "A\n- d\n  - test", "A\n- d\n  - test\n- w\n  - test"),
        ("", "Ours", "Theirs", "Theirs\nOurs"),
        ("A", "A\n\n```\nx\n```", "A\n\n```\ny\n```", "A\n\n```\ny\n```\n\n```\nx\n```"),
        ("A", "A\nB\nC", "A\nB", "A\nB\nC"),
        ("a 1\nb 1", "a 2\nb 1", "a 1\nb 2", "a 2\nb 2"),
        ("a 1\nb 1", "new\na 2\nb 1", "a 1\nb 1\nend", "new\na 2\nb 1\nend"),
        ("a\nb\nc", "a\nc", "a\nb\nnew\nc", "a\nnew\nc"),
        ("One cat sat on a mat", "Two cats sat on a mat", "One cat sat on a rug", "Two cats sat on a rug"),
    ],
)
def test_edits_that_do_not_clash(base, ours, theirs, merged):
    assert merge(base, ours, theirs) == (merged, [])


def test_a_clash_keeps_both_lines_and_the_edits_next_to_it():
    merged = merge(
        "Web: 80\nMail: 25\nSSH: 22", "Web: 81\nMail: 465\nSSH: 22", "Web: 80\nDNS: 53\nMail: 587\nSSH: 2222"
    )
    assert merged.text == "Web: 81\nDNS: 53\nMail: 465\nMail: 587\nSSH: 2222"
    assert merged.clashes == [Clash("Mail: 25", "Mail: 465", "Mail: 587")]


def test_a_line_that_one_removed_and_the_other_changed_is_kept():
    assert merge("a\nb 1", "a", "a\nb 2") == ("a\nb 2", [Clash("b 1", None, "b 2")])
    assert merge("a\nb 1", "a\nb 2", "") == ("b 2", [Clash("b 1", "b 2", None)])


def test_edits_far_apart_in_a_long_text_are_merged():
    lines = [f"line {number}" for number in range(30_000)]
    ours, theirs = ["Ours", *lines, "Ours too"], ["Theirs", *lines[:-1], "Changed"]
    merged = merge(*("\n".join(one) for one in (lines, ours, theirs)))
    assert merged == ("\n".join(["Theirs", "Ours", *lines[:-1], "Changed", "Ours too"]), [])


def edited(lines, side, chance):
    """Lines of two words, so that two changes of one line always clash."""
    lines = list(lines)
    for step in range(chance.randrange(6)):
        at = chance.randrange(len(lines) + 1)
        new = f"{chance.choice(['-', 'port', 'host'])} {side}{step}"
        taken = lines[at : at + chance.randrange(3)]
        lines[at : at + len(taken)] = chance.choice([[], [new], ["", new], [*taken, new], taken[::-1]])
    return lines


def test_no_line_that_either_side_wrote_is_lost():
    chance = random.Random(5)
    for _ in range(3000):
        base = [chance.choice([f"- base{n}", f"port base{n}", "", "```"]) for n in range(chance.randrange(9))]
        ours, theirs = edited(base, "ours", chance), edited(base, "theirs", chance)
        texts = ["\n".join(one) for one in (base, ours, theirs)]
        merged = merge(*texts)
        lines = merged.text.split("\n")
        for side in (ours, theirs):
            written = [line for line in side if line and line not in base]
            assert [line for line in lines if line in written] == written, texts
        assert set(lines) <= {*ours, *theirs, ""}, texts
        assert all(line in lines for clash in merged.clashes for line in clash.kept), texts
        for one_edit in ((texts[1], texts[0]), (texts[0], texts[1]), (texts[1], texts[1])):
            assert merge(texts[0], *one_edit) == (texts[1], []), texts


def reworded(words, side, chance):
    words = list(words)
    for step in range(chance.randrange(4)):
        at = chance.randrange(len(words) + 1)
        words[at : at + chance.randrange(3)] = chance.choice([[], ["\n"], [f"{side}{step}"], ["the", f"{side}{step}"]])
    return words


def test_no_word_that_either_side_wrote_or_both_kept_is_lost():
    chance = random.Random(5)
    for _ in range(2000):
        base = [chance.choice([f"base{n}", f"base{n}", "the", "\n"]) for n in range(chance.randrange(25))]
        ours, theirs = reworded(base, "ours", chance), reworded(base, "theirs", chance)
        texts = [" ".join(words).replace(" \n ", "\n") for words in (base, ours, theirs)]
        written = {*ours, *theirs} - {*base}
        kept = {*ours} & {*theirs}
        assert (written | kept) - {"\n", "the"} <= set(merge(*texts).text.split()), texts
