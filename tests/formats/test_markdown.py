import pytest

from tests.support.importing import by_id, edges, read, read_folder

pytestmark = pytest.mark.sqlite


def note(front, body="Words"):
    return read(f"---\n{front}\n---\n{body}", "a.md")


@pytest.mark.parametrize(
    ("front", "title", "tags", "kept"),
    [
        ("title: 2025-01-02\ntags: [a, b]", "2025-01-02", ["a", "b"], ""),
        ("Title: Fix #12: soon\ntags: #a #b", "Fix #12: soon", ["a", "b"], ""),
        ("tags:\n  - #a\n  - b\nby: @owner", "a", ["a", "b"], "- by: @owner"),
        ("title: {{title}}\ntags: a, b", "a", ["a", "b"], "{{title}}"),
        ("title: One\n---\n\n---\ntitle: Two\ntags: a", "One", ["a"], "- title (also): Two"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", "a", [], "- c: [*b, *b]"),
        ("deep: " + "[ " * 9000, "a", [], "[ [ ["),
        ("title:\xa0One\ntags:\n\xa0-\xa0a", "One", ["a"], ""),
        ("Just prose between rules", "a", [], "Just prose"),
    ],
    ids=range(9),
)
def test_front_matter_as_people_type_it(front, title, tags, kept):
    [record] = note(front).records
    assert (record.title, record.tags, kept in record.text, "Words" in record.text) == (title, tags, True, True)


def test_links_are_found_by_path_name_alias_and_permalink_but_not_in_code():
    body = "[[b|B]] [[Sea#Top]] [d](sub/d%20e.md) ![[pic.png]] `[[Code]]` #idea\n```\n[[Fence]]\n```\n[[Nowhere]]"
    backlog = read_folder(
        {
            "a.md": f"---\ntype: decision\n---\n{body}\n- supersedes [[old-one]]\n- depends_on [[b]]",
            "sub/B.md": "# Bee\nWords",
            "c.md": "---\naliases: [Sea]\n---\n",
            "sub/d e.md": "Words",
            "e.md": "---\npermalink: old-one\n---\n",
            "empty.md": "\n",
        }
    )
    related = {("a.md", "related", other) for other in ("sub/B.md", "c.md", "sub/d e.md")}
    assert edges(backlog) == {*related, ("a.md", "supersedes", "e.md")}
    assert [(one.file, one.line) for one in backlog.skipped] == [("empty.md", 1), ("a.md", 8)]
    records = by_id(backlog)
    assert (records["a.md"].kind, records["a.md"].tags, records["sub/B.md"].title) == ("decision", ["idea"], "Bee")


def test_claude_codes_feedback_becomes_rules_and_its_index_is_handed_out():
    topics = {
        "a.md": "---\nname: No mocks\ndescription: Use a real store\ntype: feedback\n---\nThey hid a fault.",
        "b.md": "---\nname: Ports\ndescription: Where it runs\nmetadata:\n  type: reference\n---\n9000",
    }
    backlog = read_folder(topics | {"MEMORY.md": "# Memory\n- [Mocks](a.md) — never\n- [Ports](b.md)\n"})
    assert [(one.title, one.kind) for one in backlog.records] == [("No mocks", "rule"), ("Ports", "note")]
    assert backlog.records[0].text.startswith("Use a real store\n\nThey hid a fault.")
    assert ("Mocks: never" in backlog.records[0].text, backlog.skipped[0].file) == (True, "MEMORY.md")
    assert "MEMORY.md" in by_id(read_folder(topics | {"MEMORY.md": "We ship on Mondays. See [a](a.md)."}))


def task(source_id, title, more="", body=""):
    return f"---\nid: {source_id}\ntitle: {title}\nstatus: to do\ncreated_date: 2025-01-02\n{more}---\n{body}"


def test_backlog_md_sections_folders_and_older_prefixes():
    body = (
        "## Description\n<!-- SECTION:DESCRIPTION:BEGIN -->\nWhy\n## Implementation Plan\n"
        "<!-- SECTION:DESCRIPTION:END -->\n## Acceptance Criteria\n- [ ] #1 Fast\n- [x] #2 Safe\n"
        "## Implementation Plan\nSteps\n## Comments\n<!-- COMMENTS:BEGIN -->\nauthor: @owner\n"
        "created: 2025-01-03 10:00\n---\nOne\n---\n\ncreated: 2025-01-04\n\n---\n\nTwo\n---\n<!-- COMMENTS:END -->\n"
    )
    backlog = read_folder(
        {
            "tasks/a.md": task("OUR-1", "Live", "dependencies: [task-02]\n", body),
            "tasks/b.md": task("OUR-2", "Next"),
            "archive/tasks/c.md": task("OUR-1", "Gone"),
            "archive/tasks/d.md": task("OUR-1.1", "Part", "parent_task_id: task-1\n"),
            "drafts/e.md": task("DRAFT-2", "Maybe"),
            "decisions/f.md": task("decision-1", "Use SQL"),
        }
    )
    records = {record.title: record for record in backlog.records}
    live = records["Live"]
    assert (live.id, live.acceptance, live.direction) == ("OUR-1", ["Fast", "Safe"], "Steps")
    assert live.text == "Why\n## Implementation Plan\n\nFrom Backlog.md:\n- criteria ticked: 2"
    assert [(one.author, one.text) for one in backlog.comments] == [("@owner", "One"), ("", "Two")]
    assert (records["Gone"].status, records["Maybe"].status, records["Use SQL"].kind) == (
        "dropped",
        "backlog",
        "decision",
    )
    assert edges(backlog) == {("OUR-1", "blocked_by", "OUR-2"), ("OUR-1.1", "parent", records["Gone"].id)}


def test_a_page_that_begins_with_a_comment_is_not_taken_for_json():
    assert [one.title for one in read("{/* draft */}\n\nWords.", "Plans.mdx").records] == ["Plans"]
