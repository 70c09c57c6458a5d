import pytest

from tests.support.processes import git

pytestmark = pytest.mark.sqlite
SPEC = "afterchat note add 'The spec' --body 'For everyone' --link $TASK"
PARTS = (
    "afterchat task add Second --parent $TASK --acceptance Two && "
    "afterchat task add First --parent $TASK --acceptance One && afterchat task edit SHOP-2 --blocked-by SHOP-3"
)


def test_a_request_becomes_a_plan_whose_tasks_are_built_in_order(shop, owner):
    shop.script(plan=[f"touch litter; {SPEC}", PARTS])
    assert "harness run SHOP-1" in shop.harness("plan", "A calculator", "--planner", shop.role)
    assert "SHOP-1 has no subtasks" in shop.turns("plan")[1]["prompt"]
    assert git(shop.top, "branch", "--list", "harness/*") == git(shop.top, "status", "--porcelain") == ""

    shop.harness("run", "SHOP-1", *shop.roles, "--no-contract")
    assert [(one["step"], one["task"]) for one in shop.turns()[2:]] == [
        (step, task) for task in ("SHOP-3", "SHOP-2") for step in ("build", "review")
    ]
    assert "For everyone" in shop.turns("build")[0]["prompt"]
    assert (shop.run().stopped, owner.listed()) == ("accepted", [])


def test_one_review_at_the_end_judges_every_tasks_criteria(shop, owner):
    plan = owner.task("The whole")
    for title in ("One", "Two"):
        owner.task(title, parent=plan, acceptance=[f"{title} works"])
    shop.script(review=[f"afterchat review $TASK --pass 1 Seen --{result} 2 Seen" for result in ("fail", "pass")])
    shop.harness("run", plan, *shop.roles, "--no-contract", "--review", "end", "--rubric", "none")
    assert [(one["step"], one["task"][-1]) for one in shop.turns()] == [
        *(("build", "2"), ("build", "3"), ("review", "1"), ("build", "1"), ("review", "1"))
    ]
    assert "2. SHOP-3: Two works" in shop.turns("review")[0]["prompt"]


def test_a_comparison_changes_one_part_at_a_time_and_judges_all_alike(shop, owner):
    task = owner.task("Answer it", acceptance=["It is explained"])
    judge = f"if [ -f why ]; then {shop.verdict(True, 9)}; else {shop.verdict(False, 4)}; fi"
    shop.script(build=["echo 42 >answer; [ $AFTERCHAT_HARNESS_ROUND = 1 ] || touch why"], review=[judge])
    said = shop.harness("compare", task, *shop.roles, "--vary", "review")
    assert [(one.run.variant, len(one.run.rounds), one.final.result, one.final.score) for one in shop.run().trials] == [
        *(("baseline", 2, "pass", 9), ("no review", 1, "fail", 4))
    ]
    assert "verified, review fail (0 of 1)" in said and "unknown" in said
    assert (owner.listed(status="all"), owner.listed(type="note"), owner.read(task).status) == ([task], [], "todo")
    assert "--vary takes" in shop.harness("compare", task, *shop.roles, "--vary", "planner", exits=2)
