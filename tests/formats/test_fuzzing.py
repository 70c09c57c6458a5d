"""Whatever a file holds, it is refused with a message, or each of its records is read or reported."""

import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat.errors import Refused
from afterchat.formats.backlog import in_batches
from afterchat.formats.dates import Ambiguous, DateReader
from afterchat.schemas.imports import ImportReport, PreviewImport
from tests.support.importing import read, read_folder

pytestmark = pytest.mark.sqlite
PIECES = st.sampled_from(
    [
        *"\n\r\t\0 ,;:\"'[]{}#*&!|>-~/.1²İ\xa0\x85\u2028\\",
        *("---\n", "[[a]]", "[[", "```\n", "## Comments\n", "## Acceptance Criteria\n- [ ] ", "created: x\n---\n"),
        *("01/02/2025", "2025-01-02", "9999", "25:61", "GMT+99", "task-1", "task", "done", "[a](a.md)", "x" * 501),
    ]
)
WORDS = st.lists(PIECES | st.text(max_size=3), max_size=5).map("".join)
NAMES = st.sampled_from(
    """id title name status state priority type kind tags labels created created_date updatedAt due parent metadata
    dependencies subtasks comments description body observations entityType from to number url user milestone nodes
    reactions blocking acceptanceCriteria aliases supersedes author done""".split()  # noqa: SIM905
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
CHANGES = st.lists(st.dictionaries(NAMES, VALUES, max_size=3), max_size=3)


def sound(backlog):
    """It can be sent, and no two records share an id. Returns the places that are accounted for."""
    PreviewImport.parse({"source": backlog.source, **backlog.outline()}).model_dump_json()
    ImportReport(project="", skipped=backlog.skipped, adjusted=backlog.adjusted).model_dump_json()
    list(in_batches([*backlog.records, *backlog.comments, *backlog.links]))
    assert len({record.id for record in backlog.records}) == len(backlog.records)
    return {item.file or item.line for item in backlog.records + backlog.skipped}


@given(CHANGES, st.sampled_from(["github", "memory", "task-master"]))
def test_json(changes, form):
    bases = {"github": {"number": 1, "title": "A"}, "memory": {"type": "entity", "name": "A"}}
    base = bases.get(form, {"id": 1, "title": "A"})
    lines = ",\n".join(json.dumps(base | change) for change in [{}, *changes])
    with suppress(Ambiguous):
        backlog = read(f"[{lines}]" if form in bases else f'{{"tasks": [{lines}]}}')
        assert sound(backlog) == set(range(1, len(changes) + 2))


@given(st.lists(NAMES, max_size=4), st.lists(st.lists(WORDS, max_size=6), max_size=4))
def test_sheets(names, rows):
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([["title", *names], *rows])
    with suppress(Refused):
        sound(read(text.getvalue()))


@given(st.lists(st.tuples(st.dictionaries(NAMES, WORDS, max_size=3), WORDS), max_size=3), st.booleans(), PIECES)
def test_folders(pages, is_backlog, gap):
    gap = gap if gap.isspace() else " "
    base = {"id": "task-1", "title": "A", "status": "Done", "created_date": "2025-01-02"} if is_backlog else {}
    files = {
        name: "".join(["---\n", *(f"{key}:{gap}{value}\n" for key, value in (base | front).items()), "---\n", body])
        for name, (front, body) in zip(("a.md", "b/a.md", "MEMORY.md"), pages, strict=False)
    }
    with suppress(Ambiguous):
        assert sound(read_folder(files)) == set(files)


@given(st.sampled_from([b"", b"title,id\n", b'{"tasks":[', b"---\n", b"\xff\xfe"]), st.binary() | WORDS.map(str.encode))
def test_any_bytes(start, rest):
    with suppress(Refused):
        sound(read(start + rest))


@given(WORDS | st.text("0123456789 ./-:+TZapm", max_size=25))
def test_dates(value):
    time = DateReader([], "dmy").read("created", value, "line 1")
    assert time is None or time.utcoffset().total_seconds() == 0
