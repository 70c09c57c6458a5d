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
        "## D-001 · Redis · accepted\nFast.\n## D-002 · SQLite · accepted · supersedes D-001\nSmall.",
        "## D-001 Redis — ✅\nStatus: Superseded by D-002\n## D-002 SQLite — ✅\nSmall.",
        "- D-001: Use Redis. Superseded by D-002.\n- D-002: Use SQLite.",
        "- **D-001** (2024-01-05) Use Redis\n- **D-002** (2024-02-06) Use SQLite. Supersedes D-001.",
        "- D-001: Use Redis\n  - Status: superseded by D-002\n- D-002: Use SQLite",
        "| ID | Decision | Status |\n|--|--|--|\n| D-001 | Redis | Superseded by D-002 |\n| D-002 | SQLite | Active |",
        "| ID | Decision | Supersedes |\n|--|--|--|\n| D-001 | Use Redis | — |\n| D-002 | Use SQLite | D-001 |",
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
    [
        "## Options\n### 1. Redis\nFast.\n### 2. SQLite\nSmall.\n## Decision\nSQLite.",
        "How to keep this log:\n\n- Add a line.\n- Never remove one.",
        "## Use SQLite\n- It is small.\n- It is one file.",
        "## Decision\nUse Docker.\n## Implementation Details\n### 1. The image\nSmall.\n### 2. CI\nQuick.",
        "- Date: 2024-01-05\n- Decision: Use SQLite",
        "## Changelog\n- 2024-01-05: Began this file.",
        "Words.\n<!--\n- 2024-01-05: An example\n-->\n```\n- 2024-01-06: Another\n```",
        "| Date | Decision |\n|---|---|\n| YYYY-MM-DD | What we chose |\n| | |",
        "| ID | Title | Status |\n|---|---|---|\n| [1](adr/1.md) | Use tabs | Accepted |",
        "## Action items\n- Send the contract (2024-03-01)\n## References\n- ADR-7 of the platform",
        "- [ ] Book the room (2024-03-02)",
        "## Revision history\n| Date | Summary |\n|-|-|\n| 2024-01-05 | First draft |",
        "| Decision | Date |\n|-|-|\n| One sentence on it | Date when it was made |",
        "## D-001: <Title>\nStatus: Proposed | Accepted",
        "## Options\n| Choice | Why |\n|---|---|\n| Redis | Fast |",
        "2024-01-05 10:00:00 - Log of updates made.\n\n*\n\n## Decision\n\n*\n\n## Rationale\n\n*",
    ],
)
def test_a_file_with_no_such_sections_stays_whole(text):
    assert list(by_id(read(text))) == ["DECISIONS.md"]


def decisions(text):
    found = [one for one in read(text).records if one.kind == "decision"]
    return [(one.title, one.standing, one.created_at and f"{one.created_at:%m-%d}") for one in found]


@pytest.mark.parametrize(
    "text",
    [
        "- 2024-01-05: Use Redis. Superseded by a file.\n- 2024-02-16 (review): Use\n  SQLite. It is small.",
        "1. ~~Use Redis~~ (2024-01-05)\n2. Use SQLite (2024-02-16)",
        "* **2024-01-05** — Use Redis (superseded)\n* **2024-02-16 — Use SQLite.** Rejected: Postgres.",
        "- 2024-01-05: Use Redis\n  **Superseded 2024-02-16.**\n- 2024-02-16: Use SQLite",
        "Date|Decision|Notes\n-|-|-\n2024-01-05|Use Redis|Superseded by a file\n2024-02-16|Use SQLite|Replaced Redis",
        "| Date | Decision | Status |\n|-|-|-|\n| 2024-01-05 | ~~Use Redis~~ | |\n| 2024-02-16 | Use SQLite | ✅ |",
        "## Use Redis\nStatus: Superseded\nRecorded: 2024-01-05\n## Use SQLite\nStatus: Active\nDate: 2024-02-16",
        "## 1. Purpose\nA log.\n## 2. Decisions\n- 2024-01-05: ~~Use Redis~~\n- 2024-02-16: Use SQLite",
        "2024-01-05 - Superseded: Use Redis\n\n2024-02-16 - Use SQLite\n\nIt is small.",
        "| Date | Decision | Status |\n|-|-|-|\n| 2024-01-05 | Use Redis | Superseded |\n| 2024-02-16 | Use SQLite | |",
        "## 1. Log\nDate | Decision\n-|-\n5 Jan 2024 | ~~Use Redis~~\n16/02/2024 | Use SQLite\n## 2. Limits\nNone.",
        "## Decision\n* [2024-01-05 10:00:00] - Use Redis\n## Status\nSuperseded\n## Rationale\n* Fast.\n---\n"
        "### Decision (Code)\n[2024-02-16 09:00:00] - [Use SQLite]\n\n**Rationale:**\nSmall.",
    ],
)
def test_each_entry_has_its_title_status_and_date(text):
    assert decisions(text) == [("Use Redis", "superseded", "01-05"), ("Use SQLite", "accepted", "02-16")]


@pytest.mark.parametrize(
    "text",
    [
        "- Use tabs.\n- Use SQLite, because\n  it is small.",
        "## Decision\n**Use tabs**\n## Rationale\nGo does.\n## Decision\nUse SQLite\n## Rationale\nIt is small.",
        "## Decision\n\nUse tabs\n**Why**: Go does.\n\nUse SQLite\n**Why**: It is small.",
        "| Decision | Why |\n|---|---|\n| Use tabs | Go does |\n| Use SQLite | It is small |",
    ],
)
def test_entries_with_no_dates_keep_their_reasons(text):
    first, second = read(text).records[-2:]
    assert (first.kind, first.title, second.kind) == ("decision", "Use tabs", "decision")
    assert "is small" in second.text
    assert "is small" not in first.text


def test_an_index_gives_sections_their_dates_and_statuses_and_adds_what_has_no_section():
    table = (
        "| # | Date | Decision | Status |\n|-|-|-|-|\n| 1 | 2024-01-05 | Tabs | Rejected |\n"
        "| 2 | 2024-01-06 | Redis | Accepted |\n| 3 | 2024-01-07 | Go | Proposed |\n"
    )
    assert decisions(f"{table}## D-001 Tabs\nStatus: Accepted\n## D-002 Redis\nStatus: Deprecated") == [
        ("3. Go", "proposed", "01-07"),
        ("D-001 Tabs", "rejected", "01-05"),
        ("D-002 Redis", "deprecated", "01-06"),
    ]


def test_several_decisions_under_one_heading_leave_their_reasons_in_the_log():
    text = "## Decision\n* [2024-01-05] Use tabs\n* [2024-01-06] Use Go\n## Rationale\n* [2024-01-05] Go has tabs"
    assert decisions(text) == [("Use tabs", "accepted", "01-05"), ("Use Go", "accepted", "01-06")]
    assert "Go has tabs" in read(text).records[0].text


@pytest.mark.parametrize(
    "entry",
    [
        "- D-2: Delete old snapshots (superseded ones after a week)",
        "- D-2: ~~Weekly~~ Daily backups",
        "- D-2: Use Vite\n  - We tried Webpack (since replaced by Vite)",
        "- D-2: Remove the (deprecated) routes",
        "- D-2: Use C\n  - Status: Superseded by D-1 for the parser only",
    ],
)
def test_a_decision_that_only_speaks_of_what_is_gone_holds(entry):
    assert [standing for _, standing, _ in decisions(f"- D-1: Use Go\n{entry}")] == ["accepted", "accepted"]


@pytest.mark.parametrize(
    ("heading", "standing"),
    [
        ("3. Open questions (for the owner)", "proposed"),
        ("Decisions still to be made", "proposed"),
        ("Superseded / reversed decisions", "superseded"),
        ("Alternatives rejected", "rejected"),
        ("Open source", "accepted"),
        ("Active and superseded decisions", "accepted"),
    ],
)
def test_a_heading_gives_its_status_to_a_table(heading, standing):
    assert decisions(f"## {heading}\n| Decision | Why |\n|-|-|\n| Hosting | Cost |") == [("Hosting", standing, None)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## D1 · Go · proposed: ask the team\nFast.", [("D1 · Go", "proposed", None)]),
        ("## ADR-1: Use Go\nFast.", [("ADR-1: Use Go", "accepted", None)]),
        ("## D1 Go — ❌\nNo.\n## D2 C — ✅\nYes.", [("D1 Go", "rejected", None), ("D2 C", "accepted", None)]),
        (
            "## March 3, 2024: Go\nYes.\n## 4 May 2024: C\nYes.",
            [("March 3, 2024: Go", "accepted", "03-03"), ("4 May 2024: C", "accepted", "05-04")],
        ),
        (
            "## 1. File format\nJSON.\n## 2. Go\nYes.\n## 3. How to use this log\nAdd to it.",
            [("1. File format", "accepted", None), ("2. Go", "accepted", None)],
        ),
    ],
)
def test_sections_that_are_decisions(text, expected):
    assert decisions(text) == expected


def test_a_log_that_changes_its_level_of_headings():
    text = "## D1 Go\nYes.\n### D1.1 Why\nFast.\n## D2 C\nYes.\n## Older\n### D0 Perl\nYes."
    assert [title for title, _, _ in decisions(text)] == ["D1 Go", "D2 C", "D0 Perl"]


def test_other_files_in_a_folder_of_decisions_are_none():
    backlog = read_folder({f"adr/{name}.md": "# A title\nWords." for name in ("0001-agents", "AGENTS", "CHANGELOG")})
    assert [one.id for one in backlog.records if one.kind == "decision"] == ["adr/0001-agents.md"]


def test_one_heading_with_an_id_does_not_hide_a_list():
    text = "- 2024-01-05: Use Go\n- 2024-01-06: Use C\n## D2 in detail\nWords."
    assert [title for title, _, _ in decisions(text)] == ["Use Go", "Use C"]


def test_a_row_that_lists_a_file_without_a_link_is_no_second_record():
    rows = "| 0001 | Use Redis for carts | Accepted |\n| 0002 | Charge in cents | Accepted |"
    backlog = read_folder(
        {
            "adr/decisions.md": f"# Decisions\n\n| ID | Decision | Status |\n|--|--|--|\n{rows}",
            "adr/0001-use-redis.md": "# 1. Use Redis\n\n## Status\n\nAccepted",
            "rfc/0002-dark-mode.md": "# Dark mode\n\nSome day.",
        }
    )
    decisions = [one.title for one in backlog.records if one.kind == "decision"]
    assert [title for title in decisions if "Redis" in title] == ["1. Use Redis"]
    assert "0002. Charge in cents" in decisions


def test_a_row_gives_its_status_to_its_file_and_is_not_lost_to_another_with_its_number():
    rows = "| 0001 | Use Redis | Rejected |\n| 0002 | Use Postgres | Accepted |"
    backlog = read_folder(
        {
            "adr/decisions.md": f"# Decisions\n\n| ID | Decision | Status |\n|--|--|--|\n{rows}",
            "adr/0001-use-redis.md": "# 1. Use Redis\n\nIt is fast.",
            "adr/0002-use-tabs.md": "# 2. Use tabs\n\n## Status\n\nAccepted",
        }
    )
    standings = {one.title: one.standing for one in backlog.records if one.standing}
    assert standings == {"1. Use Redis": "rejected", "2. Use tabs": "accepted", "0002. Use Postgres": "accepted"}
