import json

import pytest

from afterchat.domain import limits
from afterchat.errors import Refused
from afterchat.formats import json_document, recognition
from afterchat.formats.options import Options
from afterchat.local import sources
from tests.support.importing import by_id, edges, read

pytestmark = pytest.mark.sqlite
SUBTASKS = [{"id": 1, "title": "Cut"}, {"id": 2, "title": "Glue", "dependencies": [1, 7, "7.1"]}]
TASKS = [
    {"id": 1, "title": "Build", "status": "in-progress", "details": "By hand", "complexity": 3, "subtasks": SUBTASKS},
    {"id": "7", "title": "Buy", "status": "deferred", "priority": "high", "subtasks": [{"id": 1, "title": "Pay"}]},
]
ADDRESS = "https://github.com/example/shop/issues"
REST = {
    "id": 90,
    "number": 2,
    "html_url": f"{ADDRESS}/2",
    "title": "Cart is lost",
    "body": "As in #1, not `#3`.",
    "state": "closed",
    "state_reason": "not_planned",
    "user": {"login": "owner", "id": 5},
    "labels": [{"name": "Bug"}],
    "comments": 1,
    "created_at": "2025-01-02T00:00:00Z",
    "parent_issue_url": "https://api.github.com/repos/example/shop/issues/3",
}


def test_task_master_scopes_ids_to_the_tag_and_dependencies_to_the_siblings():
    backlog = read({"master": {"tasks": TASKS}, "next": {"tasks": [{"id": 1, "title": "Other"}]}})
    records = by_id(backlog)
    assert list(records) == ["master:1", "master:1.1", "master:1.2", "master:7", "master:7.1", "next:1"]
    build = records["master:1"]
    assert (build.line, build.status, build.direction) == (4, "doing", "By hand")
    assert build.text == "From Task Master:\n- complexity: 3"
    assert (records["master:7.1"].priority, records["next:1"].tags) == ("high", ["next"])
    assert {edge[1:] for edge in edges(backlog) if edge[0] == "master:1.2"} == {
        ("parent", "master:1"),
        *(("blocked_by", f"master:{number}") for number in ("1.1", "7", "7.1")),
    }
    assert [one.version for one in read({"tasks": TASKS}).records] == [one.version for one in backlog.records[:5]]


def test_a_file_of_which_nothing_can_be_imported_still_says_why():
    assert "pull request" in read([{"number": 4, "title": "Mend", "pull_request": {}}]).skipped[0].reason


def test_a_damaged_document_is_refused_with_its_line():
    with pytest.raises(Refused, match="not valid JSON at line"):
        read(json.dumps({"tasks": TASKS}, indent=2)[:-30])


def test_github_reads_the_same_from_the_api_and_from_gh():
    others = [{"number": n, "title": "Other", "state": "open", "html_url": f"{ADDRESS}/{n}"} for n in (1, 3)]
    api = read(json.dumps([REST]) + json.dumps([*others, {"number": 4, "title": "Mend", "pull_request": {}}]))
    issue = by_id(api)["example/shop#2"]
    assert (issue.status, issue.tags, issue.author) == ("dropped", ["bug"], "owner")
    assert {edge[1:] for edge in edges(api)} == {("related", "example/shop#1"), ("parent", "example/shop#3")}
    assert ("pull request" in api.skipped[0].reason, "counts comments" in api.notices[0]) == (True, True)
    said = [{"author": {"login": "owner"}, "body": "Again", "createdAt": "2025-01-03T00:00:00Z"}]
    same = {name: REST[name] for name in ("number", "title", "body", "labels")}
    gh = read([same | {"url": f"{ADDRESS}/2", "state": "CLOSED", "comments": said}])
    assert (gh.records[0].id, gh.records[0].version) == (issue.id, issue.version)
    assert [(one.text, one.author, one.created_at.day) for one in gh.comments] == [("Again", "owner", 3)]


def test_the_memory_servers_entities_are_merged_by_name_and_its_relations_are_kept():
    values = [
        {"type": "entity", "name": "Cart", "entityType": "Decision", "observations": ["In SQL"]},
        {"type": "entity", "name": "Cart", "entityType": "Decision", "observations": ["In SQL", "Kept a week"]},
        {"type": "entity", "name": "Till", "entityType": "Part", "observations": []},
        {"type": "relation", "from": "Cart", "to": "Till", "relationType": "feeds"},
        {"type": "relation", "from": "Cart", "to": "Gone", "relationType": "needs"},
    ]
    backlog = read("\n".join(map(json.dumps, values)) + '\n{"type": "ent')
    cart, till = backlog.records
    assert (cart.kind, till.tags, edges(backlog)) == ("decision", ["type:part"], {("Cart", "related", "Till")})
    assert cart.text == "- In SQL\n- Kept a week\n\nRelations:\n- Cart feeds Till\n- Cart needs Gone"
    assert [remark.line for remark in backlog.skipped] == [2, 5, 6]
    assert read({"entities": values[:3], "relations": values[3:]}).records[0].text == cart.text


@pytest.mark.parametrize("frame", ["[%s]", '{"items": [%s]}', "%s", "%s\n{damaged"])
def test_far_too_many_objects_are_refused_before_all_are_parsed(frame, monkeypatch):
    monkeypatch.setattr(json_document, "_MOST_AT_A_LEVEL", 5)
    for count, refusal in ((6, "objects and lists at one level"), (3, "2 records")):
        monkeypatch.setattr(limits, "IMPORT_RECORDS", 2)
        issues = ",\n".join(f'{{"title": "T", "number": {number}}}' for number in range(1, count + 1))
        with pytest.raises(Refused, match=refusal):
            recognition.read((frame % issues).encode(), "a.json")


def test_an_import_that_runs_out_of_memory_says_what_to_do(tmp_path, monkeypatch):
    (file := tmp_path / "a.json").write_text("[]")
    monkeypatch.setattr(recognition, "read", lambda *_: bytes(2**62))
    with pytest.raises(Refused, match="in parts"):
        sources.read(file, Options())
