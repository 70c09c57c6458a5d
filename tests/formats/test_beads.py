import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat.errors import Refused
from afterchat.formats import recognition
from afterchat.formats.options import Options
from tests.support.processes import shared_data

pytestmark = pytest.mark.sqlite


def issue(source_id="bd-1", **fields):
    return {"id": source_id, "title": "Ёж, Řím", "status": "open", "priority": 2, **fields}


def lines(*values):
    return "".join(
        (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)) + "\n" for value in values
    )


def read(*values):
    return recognition.read(lines(*values).encode(), "issues.jsonl")


def edge(kind, target):
    return {"depends_on_id": target, "type": kind}


def test_each_field_finds_its_home_and_the_rest_is_kept_in_the_text():
    backlog = read(
        issue(
            status="closed",
            priority=0,
            issue_type="bug",
            labels=["UI"],
            description="Broken.",
            design="Mend it.",
            acceptance_criteria="- [ ] Works\n- [x] Tested",
            notes="Seen twice.",
            close_reason="Mended",
            assignee="ann",
            created_by="bob",
            created_at="2025-10-01T12:00:00.123456789-07:00",
            closed_at="0001-01-01T00:00:00Z",
            comments=[{"author": "cy", "text": "Me too", "created_at": "2025-10-02T00:00:00Z"}],
        )
    )
    [record], [comment] = backlog.records, backlog.comments
    assert (record.status, record.priority, record.tags, record.reason) == (
        "done",
        "urgent",
        ["type:bug", "ui"],
        "Mended",
    )
    assert (record.direction, record.acceptance, record.author) == ("Mend it.", ["Works", "Tested"], "bob")
    assert record.text == "Broken.\n\nNotes:\nSeen twice."
    assert record.assignee == "ann"
    assert (record.created_at.isoformat(), record.closed_at) == ("2025-10-01T19:00:00.123456+00:00", None)
    assert (comment.author, comment.text) == ("cy", "Me too")


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"status": "In_Progress"}, "doing"),
        ({"status": "hooked"}, "doing"),
        ({"status": "deferred"}, "backlog"),
        ({"status": "blocked"}, "backlog"),
        ({"status": "blocked", "dependencies": [edge("blocks", "bd-2")]}, "todo"),
        ({"status": "pondering"}, "backlog"),
    ],
)
def test_statuses(fields, status):
    assert read(issue(**fields)).records[0].status == status


def test_an_edge_of_an_unknown_type_is_a_plain_link_that_keeps_its_name():
    backlog = read(issue(dependencies=[edge("parent-child", "p"), edge("blocked-by", "b"), edge("follows", "f")]))
    assert [(link.relation, link.target) for link in backlog.links] == [
        ("parent", "p"),
        ("blocked_by", "b"),
        ("related", "f"),
    ]
    assert "follows f" in backlog.records[0].text


def test_what_is_skipped_has_its_line_and_reason():
    backlog = read(
        issue(updated_at="2025-02-01T00:00:00Z", title="Newer"),
        "=======",
        issue(updated_at="2025-01-01T00:00:00Z"),
        issue("bd-2", status="tombstone"),
        issue("bd-3", ephemeral=True),
        '{"id": "bd-4", "title": "Cut sho',
        issue("bd-5", title=""),
        "42",
        issue("bd-6", description="x" * (2**20 + 1)),
        {"_type": "memory", "key": "ports", "value": "We use 9000."},
    )
    assert [(record.type, record.title) for record in backlog.records] == [("task", "Newer"), ("note", "ports")]
    reasons = [
        "conflict",
        "same id",
        "tombstone",
        "ephemeral",
        "not valid JSON",
        "title is",
        "not a JSON object",
        "1 MB",
    ]
    assert [remark.line for remark in backlog.skipped] == list(range(2, 10))
    for remark, reason in zip(backlog.skipped, reasons, strict=True):
        assert reason in remark.reason


def test_what_does_not_fit_is_adjusted_reported_and_not_lost():
    backlog = read(issue(title="t" * 600, priority="soon", created_at="01/02/2025", description="a\x00b"))
    [record] = backlog.records
    assert (len(record.title), len(backlog.adjusted)) == (500, 4)
    for kept in ("t" * 600, "priority: soon", "created_at: 01/02/2025", "a\ufffdb"):
        assert kept in record.text


ISSUES = [issue(description="One\u2028line"), issue("bd-2", labels=["x"])]


@pytest.mark.parametrize(
    "content",
    [
        *(lines(*ISSUES).encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        *(lines(*ISSUES).replace("\n", end).encode() for end in ("\r\n", "\r", "  \n\n", "")),
        json.dumps(ISSUES).encode(),
        json.dumps(ISSUES, indent=2).encode(),
        lines(*({name.upper(): value for name, value in one.items()} for one in ISSUES)).encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    def records(backlog):
        return [record.model_dump(exclude={"line"}) for record in backlog.records], backlog.skipped

    assert records(recognition.read(content, "saved")) == records(read(*ISSUES))


def test_a_line_in_a_legacy_encoding_is_named_and_not_guessed_at():
    content = lines(issue(title="Plain"), issue("bd-2", title="Ёж")).encode("cp1251")
    [skipped] = recognition.read(content, "saved").skipped
    assert (skipped.line, "save the file as UTF-8" in skipped.reason) == (2, True)


@pytest.mark.parametrize("content", [b"", b"colour,size\nx,9\n", b"\x89PNG\x00\xff", b'{"name": "x"}', b"[" * 100_000])
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(Refused, match=r"beads|nested over|--title-column"):
        recognition.read(content, "other")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type", "id"]), inner),
    max_leaves=4,
)
NAMES = ["id", "title", "status", "priority", "labels", "comments", "dependencies", "created_at", "_type", "created_by"]


@given(st.lists(st.dictionaries(st.sampled_from(NAMES), JSON, max_size=3), max_size=4))
def test_every_line_is_either_read_or_reported(changes):
    issues = [issue(), *(issue(f"x-{number}") | change for number, change in enumerate(changes))]
    backlog = read(*map(json.dumps, issues))
    assert {item.line for item in backlog.records + backlog.skipped} == set(range(1, len(issues) + 1))


def test_the_real_backlog_is_read_whole():
    backlog = recognition.read(shared_data("imports/beads/issues.jsonl").read_bytes(), "issues.jsonl")
    assert Counter(record.status for record in backlog.records) == {"done": 360, "todo": 121, "doing": 4}
    assert Counter(record.priority for record in backlog.records) == {"urgent": 5, "high": 89, "normal": 295, "low": 96}
    assert Counter(link.relation for link in backlog.links) == {"parent": 102, "blocked_by": 73, "related": 9}
    assert len(backlog.comments) == 10
    assert backlog.skipped == backlog.adjusted == []


def test_a_file_with_no_line_in_unicode_is_read_once_its_encoding_is_named():
    content = '{"id": "a-1", "title": "Perché è così", "status": "open"}\n'.encode("cp1252")
    [skipped] = recognition.read(content, "issues.jsonl").skipped
    assert "pass --encoding" in skipped.reason
    [record] = recognition.read(content, "issues.jsonl", Options(encoding="cp1252")).records
    assert record.title == "Perché è così"
