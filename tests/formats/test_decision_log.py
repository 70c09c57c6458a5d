import pytest

from tests.support.importing import by_id, edges, read_folder


def read(text):
    return read_folder({"DECISIONS.md": f"# Decisions\n\n{text}"})


@pytest.mark.parametrize(
    "text",
    [
        "## D-001: Use Redis\n- **Status:** Superseded by D-002\n\n## D-002: Use SQLite\nIt is one file.",
        "## D-001 — Use Redis *(superseded by D-002)*\n- Status: accepted\n\n## D-002: Use SQLite\nIt is one file.",
        "##\xa0D-001 - Use Redis - SUPERSEDED by D-002\nFast.\n## D-002 - Use SQLite\nIt is one file.",
        "## Storage\n### D-001 Use Redis\nIt is fast.\n### D-002 Use SQLite\n**Supersedes:** D-001",
        "**D-001 — Use Redis.** It is fast. *(Superseded by D-002.)*\n\n**D-002 — Use SQLite.** It is one file.",
        "**D-001 Use Redis** (superseded by D-002 on 2024-05-01). Fast.\n\n**D-002 Use SQLite** It is one file.",
    ],
)
def test_a_decision_replaces_another_in_one_file(text):
    backlog = read(text)
    assert len(backlog.records) == 2
    assert edges(backlog) == {("DECISIONS.md#d-002", "supersedes", "DECISIONS.md#d-001")}


def test_decisions_with_no_ids_have_their_own_dates_and_statuses():
    text = (
        "Read this first.\n\n## Use Redis — 2024-01-05\nFast.\n\n**Status:** Rejected\n\n## 2024-02-06\n- Use SQLite\n"
    )
    log, old, new = read(text).records
    assert (log.kind, log.text) == ("note", "# Decisions\n\nRead this first.")
    assert (old.standing, old.created_at.month) == ("rejected", 1)
    assert (new.standing, new.title) == ("accepted", "2024-02-06: Use SQLite")


def test_a_group_gives_its_status():
    backlog = read("## Active\n### ADR 1: Tabs\nWords.\n## Rejected ideas\n### ADR 2: Spaces\nWords.")
    assert [one.standing for one in backlog.records] == ["accepted", "rejected"]


def test_decisions_with_one_id_are_both_kept():
    assert len(read("## D1: Tabs\nIn Go.\n## D1: Tabs\nIn Make.").records) == 2


@pytest.mark.parametrize(
    "text",
    ["- Use tabs.\n- Use SQLite.", "## Options\n### 1. Redis\nFast.\n### 2. SQLite\nSmall.\n## Decision\nSQLite."],
)
def test_a_file_with_no_such_sections_stays_whole(text):
    assert list(by_id(read(text))) == ["DECISIONS.md"]
