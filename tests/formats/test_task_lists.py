import pytest

from afterchat.formats.list_names import is_task_list
from tests.support.importing import read

SPEC = """# Tasks: Login

## Phase 1: Setup

- [ ] T001 Create the project
- [x] T002 Pick a name
- [ ] T003 [P] Add a linter
- [ ] T004 [P] Add CI

## Phase 2: User Story 1 - Log in (Priority: P1)

- [ ] T005 [P] [US1] Add the form
- [ ] T006 [P] [US1] Add the route (depends on T005)

## Phase 3: User Story 2 - Log out (Priority: P2)

- [ ] T007 [US2] Add the button

## Phase 4: Polish

- [ ] T008 Write the manual

## Dependencies

"""


def tasks(text, name="TODO.md", **options):
    return {one.title: one for one in read(text, name, **options).records if one.type == "task"}


def statuses(text, **options):
    return {title: one.status for title, one in tasks(text, **options).items()}


def links(text, relation, name="TODO.md"):
    pairs = [(one.id, one.target) for one in read(text, name).links if one.relation == relation]
    return {tuple(end.rpartition(":")[2] for end in pair) for pair in pairs}


def blockers(text, key):
    return {blocker for waiter, blocker in links(text, "blocked_by", "tasks.md") if waiter == key}


def test_a_list_is_known_by_its_name():
    names = [
        "TODO.md",
        "docs/todo.md",
        "TODO",
        "specs/001-a/tasks.md",
        "how-to-do.md",
        "0004-store-todos.md",
        "todo.py",
    ]
    assert list(map(is_task_list, names)) == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("- [ ] Pay", "todo"),
        ("[] Pay", "todo"),
        ("1. [X] Pay", "done"),
        ("* [/] Pay", "doing"),
        ("- [~] Pay", "doing"),
        ("- [-] Pay", "dropped"),
        ("`[-]` = in progress\n\n- [-] Pay", "doing"),
        ("- [ ] Not started\n- [-] In progress\n\n## Cart\n- [-] Pay", "doing"),
        ("- [?] Pay", "backlog"),
        ("- [ ] ~~Pay~~", "dropped"),
        ("- ~~Pay~~", "done"),
        ("- ✅ **Pay**", "done"),
        ("### [x] Pay\n\nWords.", "done"),
        ("## 🚧 In Progress (2)\n- [ ] Pay", "doing"),
        ("### Last week ✓\n- Pay", "done"),
        ("## Done button\n- [ ] Pay", "todo"),
        ("Future ideas\n---\n\n- [ ] Pay", "backlog"),
        ("**Blocked:**\n- [ ] Pay", "backlog"),
        ("# Backlog\n- [ ] Pay", "todo"),
        ("- [ ] Pay\n  - Blocked by: the bank", "backlog"),
        ("- [ ] Pay\n  - Dependencies: none", "todo"),
    ],
)
def test_a_state_is_read(text, status):
    assert statuses(text) == {"Pay": status}


def test_examples_are_no_tasks():
    text = "```\n- [ ] Code\n```\n<!--\n- [ ] Hidden\n-->\n- [ ] Pay\n\n## Legend\n- [x] Done\n"
    assert list(tasks(text)) == ["Pay"]


def test_text_stays_with_its_item_or_in_a_note():
    text = "# Shop\n\nBefore launch.\n\n## Cart\n- [ ] Pay by card and\n  by cash\n  - Ask the bank\n  - [ ] Sign\n"
    pay, sign, note = read(text, "TODO.md").records
    assert (pay.title, pay.tags) == ("Pay by card and by cash", ["section:cart"])
    assert "Ask the bank" in pay.text
    assert (sign.title, note.type) == ("Sign", "note")
    assert "Before launch." in note.text
    assert links(text, "parent") == {("sign", "pay-by-card-and-by-cash")}


def test_bullets_are_tasks_only_in_a_todo_file():
    text = "- Pay\n  - by card\n- Ship\n\n## Notes\n- It rains\n"
    assert list(tasks(text)) == ["Pay", "Ship"]
    assert tasks(text, "tasks.md") == {}


def test_a_summary_beside_boxes_stays_text():
    assert list(tasks("- [ ] Pay\n\n## Review\n- It went well\n")) == ["Pay"]


def test_ids_alone_put_no_todo_list_in_order():
    assert links("- [ ] T001 Pay\n- [ ] T002 Ship\n", "blocked_by") == set()


def test_people_tags_and_start_dates_follow_a_title():
    found = tasks("- [ ] Pay by card ~3d #shop @ada 🛫 2999-01-02\n- [ ] Stop using @override\n")
    pay = found["Pay by card"]
    assert (pay.assignee, pay.tags, pay.not_before.year) == ("ada", ["shop"], 2999)
    assert found["Stop using @override"].assignee is None


def test_an_item_waits_for_one_that_it_names():
    assert len(links("- [ ] Sign\n- [ ] Pay (after Sign)\n", "blocked_by")) == 1


def test_numbers_nest_without_indents():
    assert links("- [ ] 2. Cart\n- [ ]* 2.1 Test it\n", "parent", "tasks.md") == {("test-it", "cart")}


def test_namesakes_are_all_kept():
    records = read("## A\n- [ ] Test\n- [ ] Test\n## B\n- [ ] Test\n", "TODO.md").records
    assert len({one.id for one in records}) == 3


def test_spec_kits_tasks_go_in_order():
    found = {key: blockers(SPEC, key) for key in ("T001", "T003", "T004", "T005", "T006", "T007", "T008")}
    assert found == {
        "T001": set(),
        "T003": {"T001"},
        "T004": {"T001"},
        "T005": {"T003", "T004"},
        "T006": {"T003", "T004", "T005"},
        "T007": {"T005", "T006"},
        "T008": {"T007"},
    }


def test_an_independent_story_waits_only_for_the_foundation():
    text = SPEC + "- **User Story 2 (P2)**: No dependencies on other stories\n"
    assert blockers(text, "T007") == {"T003", "T004"}
    assert blockers(text, "T008") == {"T005", "T006", "T007"}


def test_a_stated_order_holds_among_parallel_tasks():
    assert "T003" in blockers(SPEC + "- T003 blocks T004\n", "T004")


def test_waiting_for_a_later_task_makes_no_circle():
    text = "- [ ] T001 One (depends on T002)\n- [ ] T002 Two\n"
    assert links(text, "blocked_by", "tasks.md") == {("T001", "T002")}
