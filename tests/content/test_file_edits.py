import pytest

from afterchat.content.file_edits import edited
from afterchat.errors import Refused
from tests.support.tokens import GITHUB, PRIVATE_KEY
from tests.support.workspaces import SECRET

pytestmark = pytest.mark.sqlite

ENV = f"A={SECRET}\r\nB=1\r\nC={GITHUB}\r\n"


def edit(content, old, new):
    return edited(content, old, new, [SECRET.encode()])


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", "a\r\nx\r\ny\r\nc\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"),
        ("a\nb\n", "a\r\n", "x\r\ny\r\n", "x\ny\nb\n"),
        ("a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "A\nb\nc\nD\n", "A\r\nb\nc\r\nD\n"),
        ("a\nb", "b\n", "c\nd\n", "a\nc\nd"),
        ("\ufeffa\n", "\ufeffa", "b", "\ufeffb\n"),
        ("a\n\n\nb\n", "\n\n\n", "\n", "a\nb\n"),
        ("a\n", "a\n", "", ""),
        ("é\n", "é", "è", "è\n"),
        (ENV, "A=***\nB=1", "Z=***\nB=2", ENV.replace("A=", "Z=", 1).replace("B=1", "B=2")),
        (ENV, "1\nC=***\n", "2\nC=***\nD=4\n", ENV.replace("B=1", "B=2") + "D=4\r\n"),
        (ENV, "A=***\n", "", ENV.partition("\n")[2]),
        (ENV, SECRET, "$A", ENV.replace(SECRET, "$A")),
    ],
)
def test_only_the_passage_changes(before, old, new, after):
    assert edit(before.encode(), old, new).content == after.encode()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_keeps_its_encoding(encoding):
    text = "Grüße aus München, schön ist es hier\r\nund die Straße ist naß\r\n"
    done = edit(text.encode(encoding), "hier\nund die Straße", "da\nund die Tür")
    assert done.content == text.replace("hier", "da").replace("Straße", "Tür").encode(encoding)
    assert done.lines[1] == (2, "und die Tür ist naß")


def test_a_stray_byte_stays():
    assert edit("é à ü".encode() + b"\xff\nb\n", "b", "c").content == "é à ü".encode() + b"\xff\nc\n"


@pytest.mark.parametrize(
    ("content", "old", "new", "said"),
    [
        (b"x\ny\r\nx\n", "x\n", "z", "occurs 2 times at lines 1, 3. Add the lines around it"),
        (b"aaa", "aa", "b", "occurs 2 times at line 1"),
        (b"a\n\tb = 1\n", "    b = 1", "c", "Line 2 has it with other spaces"),
        (b"a\nnew\n", "old", "new", "at line 2, so this may be done already"),
        (b"a\nb\nc\nd\n", "b\nc\ne", "", "begins at line 2, and differs at line 4"),
        (b"\0\1\2\3" * 99 + b"a", "a", "b", "not text"),
        ("Grüße aus München".encode("cp1252"), "aus", "→", "has no U\\+2192"),
        (ENV.encode(), SECRET[:9], "x", "not in it"),
        (ENV.encode(), "A=***\n", "Z='***'\n", "line 1 is a secret"),
        (ENV.encode(), "A=***\n", "A=***\nZ=***\n", "a copy would hold only stars"),
        (ENV.encode(), "A=*", "A=", "line 1 is a secret"),
    ],
)
def test_a_refusal_names_the_cause(content, old, new, said):
    with pytest.raises(Refused, match=said):
        edit(content, old, new)


def test_the_answer_has_the_changed_lines_masked_and_bounded():
    assert edit(ENV.encode(), "B=1", "B=2").lines == [(1, "A=***"), (2, "B=2"), (3, "C=***")]
    assert len(edit(b"a\n", "a", "b\n" * 500).lines) == 40
    [(_, line)] = edit(b"x " * 5000 + b"old" + b" y" * 5000, "old", "new").lines
    assert "x new y" in line and len(line) < 310


def test_the_answer_has_no_line_of_a_private_key():
    done = edit(f"a\n{PRIVATE_KEY}\nz\n".encode(), "\nz\n", "\ny\n")
    assert done.content.decode() == f"a\n{PRIVATE_KEY}\ny\n"
    assert done.lines[0] == (6, "***") and done.lines[-1] == (8, "y")
