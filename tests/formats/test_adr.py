import pytest

from tests.support.importing import by_id, edges, read_folder

OLD, NEW = "adr/0002-postgres.md", "adr/0003-sqlite.md"
LINK = "[3. Use SQLite](0003-sqlite.md)"


def section(status):
    return f"# Title\n\nDate: 2024-05-01\n\n## Status\n\n{status}\n\n## Context\n\nWords.\n"


def pair(old, new="Accepted"):
    return read_folder({OLD: old, NEW: section(new)})


@pytest.mark.parametrize(
    ("text", "standing"),
    [
        (section("Accepted"), "accepted"),
        (section("**REJECTED** on cost"), "rejected"),
        (section("❌ Not accepted"), "rejected"),
        (section("~~Accepted~~ Deprecated"), "deprecated"),
        (section("Under review"), "proposed"),
        (section("Proposed → Accepted"), "accepted"),
        (section("Accepted\n\nProposed by Ann. Rejected options are below."), "accepted"),
        (section("- 2025-03-03: Deprecated\n- 2024-05-24: Accepted"), "deprecated"),
        (section("<!-- Proposed, Rejected -->\nAccepted"), "accepted"),
        (section(f"Accepted, partially superseded by {LINK}"), "accepted"),
        (section(f"Superseded in part by {LINK}"), "accepted"),
        (section(f"Accepted\n\nAmended by {LINK}"), "accepted"),
        (section("Superseded by [9. Gone](0009-gone.md)"), "superseded"),
        (section("Superseded"), "superseded"),
        ("---\nstatus: 'rejected'\n---\n# Title\nWords.", "rejected"),
        ("---\nstatus: accepted\nsuperseded_by: none\n---\n# Title\nWords.", "accepted"),
        ("# Title\n\n* Status: proposed\n* Deciders: Ann\n", "proposed"),
        ("# Title\n\n- Status: draft <!-- optional -->\n", "proposed"),
        ("# Title\n\n**Status:** Deprecated\n", "deprecated"),
        ("# Title\n\n| Status | Rejected |\n", "rejected"),
        ("Title\n=====\n\nStatus\n------\n\nRejected\n", "rejected"),
        ("# Title\n\n## Considered options\n\n- Status: rejected\n", "accepted"),
        ("| Status | Date |\n|:--|:--|\n| Rejected | 2024-05-01 |\n", "rejected"),
        ("| Status | Rejected |\n|--|--|\n| Date | 2024-05-01 |\n", "rejected"),
        ("# Title\n\nStatus\n: Rejected\n", "rejected"),
        ("# Title\n\n**Date:** 2024-05-01 | **Status:** Rejected | **By:** Ann\n", "rejected"),
        ("# Title\n\n##Status\nRejected\n", "rejected"),
        ("# Title (deprecated)\n\nWords.", "deprecated"),
        ("# Title\n\n- Статус: отклонено\n", "rejected"),
        ("# Title\n\n## ステータス\n\n却下\n", "rejected"),
        (section("- [x] Accepted\n- [ ] Rejected"), "accepted"),
        (section("Accepted (proposed)"), "accepted"),
        (section(f"Accepted; the cache's size superseded by {LINK}"), "accepted"),
        (section(f"Accepted. Points 2 and 4 superseded by {LINK}"), "accepted"),
        ("# Title\n\n- Replaced by 3 workers\n", "accepted"),
        ("# Title\n\n```\nStatus: rejected\n```\n", "accepted"),
    ],
)
def test_a_status_is_read(text, standing):
    backlog = pair(text)
    assert by_id(backlog)[OLD].standing == standing
    assert (NEW, "supersedes", OLD) not in edges(backlog)


@pytest.mark.parametrize(
    "text",
    [
        section(f"Superseded by {LINK}"),
        section(f"Accepted\n\nSuperceded by {LINK}"),
        section("Superseded by [ADR 3](0003-sqlite.html)"),
        section(f"Superseded by\n{LINK}"),
        section("Superseded on 2024-06-01 by ADR-3"),
        section("Superseded (see ADR 3)"),
        section(f"Reemplazado por {LINK}"),
        section(f"Заменено {LINK}"),
        f"# Title\n\n> **Note:** This ADR has been superseded by {LINK}.\n",
        f"# Title\n\n## Superseded by\n\n- {LINK}\n",
        section("Deprecated, replaced by ADR 3."),
        '---\nstatus: "superseded by ADR-0003"\n---\n# Title\nWords.',
        '---\nstatus: superseded\nsuperseded_by: "0003"\n---\n# Title\nWords.',
        f"# Title\n\n- Status: superseded by {LINK} (was accepted)\n",
        f"# Title\n\n- Status: superseded\n\n## Links\n\n- Superseded by {LINK}\n",
    ],
)
def test_a_replacement_is_found(text):
    backlog = pair(text)
    assert by_id(backlog)[OLD].standing == "replaced"
    assert edges(backlog) == {(NEW, "supersedes", OLD)}
    assert backlog.skipped == []


@pytest.mark.parametrize(("status", "relation"), [("Accepted", "supersedes"), ("Proposed", "related")])
def test_only_an_accepted_record_supersedes(status, relation):
    backlog = pair(section("Accepted"), f"{status}\n\nSupersedes [2. Postgres](0002-postgres.md)")
    assert edges(backlog) == {(NEW, relation, OLD)}


def test_an_unknown_status_is_reported():
    assert "Simmering" in pair(section("Simmering")).adjusted[0].reason


def test_a_template_and_an_index_are_no_decisions():
    backlog = read_folder({f"adr/{name}.md": section("Accepted") for name in ("README", "0000-template", "index")})
    assert {one.kind for one in backlog.records} == {"note"}


def test_a_numbered_file_with_a_status_is_one_in_any_folder():
    backlog = read_folder({"0001-a.md": section("Rejected"), "2024-01-01-b.md": section("Rejected")})
    assert [one.standing for one in backlog.records] == ["rejected", None]


def test_backlog_mds_decisions_have_a_status():
    def file(name, status):
        return f"---\nid: {name}\ntitle: Of {name}\nstatus: {status}\n---\nWords."

    statuses = {"decision-1": "superseded by decision-2", "decision-2": "accepted", "decision-3": "rejected"}
    files = {f"decisions/{name} - A.md": file(name, status) for name, status in statuses.items()}
    backlog = read_folder(files | {"tasks/task-1 - A.md": file("task-1", "To Do")})
    assert [by_id(backlog)[name].standing for name in statuses] == ["replaced", "accepted", "rejected"]
    assert edges(backlog) == {("decision-2", "supersedes", "decision-1")}


@pytest.mark.parametrize(
    "text",
    [
        "Date: 2019-03-01",
        "* **Date**: 1st March 2019 (revised 2020-01-01)",
        "## Date\n\nMarch 1, 2019",
        "| Date | 2019/03/01 |",
        "| Status | Date |\n|--|--|\n| Accepted | 2019-03-01 |",
        "Datum: 01.03.2019",
        "日付: 2019年3月1日",
        "Status: Accepted (2019-03-01)",
    ],
)
def test_a_date_is_read(text):
    record = by_id(pair(f"# Title\n\n{text}\n"))[OLD]
    assert record.created_at.date().isoformat() == "2019-03-01"


def test_an_ambiguous_date_is_reported():
    backlog = pair("# Title\n\nDate: 01/03/2019\n")
    assert by_id(backlog)[OLD].created_at is None
    assert "--dates" in backlog.adjusted[0].reason


def test_a_replaced_section_leaves_the_record():
    assert (NEW, "supersedes", OLD) not in edges(pair(section("Accepted"), "Accepted\n\nSupersedes ADR-2's cache"))


def test_a_record_that_says_it_is_replaced_in_part_still_holds():
    backlog = pair(section(f"Partially superseded by {LINK}"), "Accepted. Supersedes ADR-2")
    assert (NEW, "supersedes", OLD) not in edges(backlog)


def test_log4brains_records_are_known_in_any_folder():
    [record] = read_folder({"20190301-a.md": "# A\n\n- Status: rejected\n\n## Decision Outcome\n"}).records
    assert (record.standing, record.created_at.year) == ("rejected", 2019)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("rst", "=====\nCarts\n=====\n\nStatus\n~~~~~~\n\nSuperseded by :doc:`0003-b`\n\nContext\n~~~~~~~\n"),
        ("adoc", "= Carts\n\n== Status\n\nSuperseded by link:0003-b.adoc[B]\n\n== Context\n"),
    ],
)
def test_other_markup_is_read(suffix, text):
    old, _ = read_folder({f"adr/0002-a.{suffix}": text, f"adr/0003-b.{suffix}": "Words."}).records
    assert (old.title, old.standing) == ("Carts", "replaced")
