"""Sources on two machines that mostly agree, with items that are not the same."""

from itertools import product
from unittest.mock import Mock

import pytest

from afterchat.ops.copies import twins
from afterchat.store.models import Binding, Record
from tests.support.machines import Machines

CHORES = ["Water the plants", "Send the report", "Check the backups"]
SPEC = "specs/001-shop/tasks.md"


@pytest.fixture
def machines(stores, tmp_path):
    with Machines(stores, tmp_path, 2) as made:
        yield made


def merged(machines, name, first, second):
    """Import one text on each machine, and give the report and the tasks after the later one is merged."""
    machines.bring(0, {name: first})
    machines.bring(1, {name: second})
    report = machines.send(1, 0)
    with machines.on(0):
        return report, sorted(Record.objects.live().values_list("title", "status"))


def listed(titles, mark=" "):
    return "".join(f"- [{mark}] {title}\n" for title in titles)


def numbered(titles):
    return "# Tasks: Shop\n\n" + listed(f"T{number:03} {title}" for number, title in enumerate(titles, 1))


def sheet(titles, status="Todo"):
    return "ID,Title,Status\n" + "".join(f"{number},{title},{status}\n" for number, title in enumerate(titles, 1))


def test_the_lists_of_two_repositories_from_one_template_stay_apart(machines):
    for number, name in enumerate(["shop", "farm"]):
        with machines.on(number):
            Binding.objects.create(project_id="SHOP", mark=f"remote:example.com/acme/{name}")
    report, _ = merged(machines, "TODO.md", listed(CHORES), listed(CHORES, "x"))
    assert (report["tasks"], report["updated"], len(report["adjusted"])) == (3, 0, 3)


def test_next_weeks_sheet_reopens_nothing_of_the_last(machines):
    report, tasks = merged(machines, "week.csv", sheet([*CHORES, "Pay Acme"], "Done"), sheet([*CHORES, "Order toner"]))
    assert (report["tasks"], report["updated"], len(report["adjusted"])) == (4, 0, 3)
    assert sum(status == "done" for _, status in tasks) == 4


def test_a_row_does_not_replace_the_one_whose_number_it_has_got(machines):
    login, cart = "Test the login page", "Test the cart page"
    report, tasks = merged(machines, "plan.csv", sheet([*CHORES, login, cart]), sheet([*CHORES, cart]))
    assert (login, "todo") in tasks
    assert [one["reason"].partition(". ")[0] for one in report["adjusted"]] == [
        "it is now SHOP-6, and may be a duplicate of SHOP-5"
    ]


def test_spec_kits_tasks_are_known_by_their_words_and_not_by_their_numbers(machines):
    first = numbered([*CHORES, "Pay by card", "Print flyers"])
    second = numbered([*CHORES, "Print more flyers", "Feed the hens", "Pay by card"])
    _, tasks = merged(machines, SPEC, first, second)
    assert {title for title, _ in tasks} - {*CHORES} == {"Feed the hens", "Pay by card", "Print more flyers"}


def test_two_plans_that_begin_with_the_same_task_stay_apart(machines):
    first = numbered(["Create the project", "Pay by card", "Print flyers"])
    report, _ = merged(machines, SPEC, first, numbered(["Create the project", "Feed the hens", "Mend the fence"]))
    assert (report["tasks"], report["updated"]) == (3, 0)


@pytest.mark.parametrize(("created", "new"), [("2024-05-01 23:15", 0), ("2023-01-07 16:15", 1)])
def test_a_jira_key_is_one_issue_unless_it_was_made_on_another_day(machines, created, new):
    rows = "Summary,Issue key,Status,Created,Updated\nSet up CI,KAN-1,Done,{},2024-06-01 10:00\n"
    report, _ = merged(machines, "jira.csv", rows.format("2024-05-02 08:15"), rows.format(created))
    assert (report["tasks"], len(report["adjusted"])) == (new, new)


def test_each_of_many_lists_is_compared_only_with_its_own(machines, monkeypatch):
    for number, name in product(range(2), ["shop", "farm", "mill"]):
        machines.bring(number, {f"specs/001-{name}/tasks.md": numbered([f"Open the {name}"])})
    monkeypatch.setattr(twins, "Comparison", Mock(wraps=twins.Comparison))
    assert machines.send(0, 1)["unchanged"] == twins.Comparison.call_count == 3
