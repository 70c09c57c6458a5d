import pytest

from tests.support.processes import git

pytestmark = pytest.mark.sqlite
SPEC = "afterchat note add 'The spec' --body 'For everyone' --link $TASK"
BUILD = "echo 42 $TASK >>answer"
PARTS = (
    "afterchat task add Second --parent $TASK --acceptance Two && "
    "afterchat task add First --parent $TASK --acceptance One && afterchat task edit SHOP-2 --blocked-by SHOP-3"
)


def test_a_request_becomes_a_plan_whose_tasks_are_built_in_order(shop, owner):
    shop.script(plan=[f"touch litter; {SPEC}", PARTS], build=[BUILD])
    assert "harness run SHOP-1" in shop.harness("plan", "A calculator", "--planner", shop.role)
    assert "SHOP-1 has no subtasks" in shop.turns("plan")[1]["prompt"]
    assert git(shop.top, "branch", "--list", "harness/*") == git(shop.top, "status", "--porcelain") == ""

    shop.harness("run", "SHOP-1", *shop.roles, "--no-contract")
    assert [(one["step"], one["task"]) for one in shop.turns()[2:]] == [
        (step, task) for task in ("SHOP-3", "SHOP-2") for step in ("build", "review")
    ]
    assert all("For everyone" in shop.turns(step)[0]["prompt"] for step in ("build", "review"))
    assert (shop.run().stopped, owner.listed()) == ("accepted", [])


def test_one_review_at_the_end_judges_every_tasks_criteria(shop, owner):
    plan = owner.task("The whole")
    for title in ("One", "Two"):
        owner.task(title, parent=plan, acceptance=[f"{title} works"])
    shop.script(
        build=[BUILD], review=[f"afterchat review $TASK --pass 1 Seen --{result} 2 Seen" for result in ("fail", "pass")]
    )
    shop.harness("run", plan, *shop.roles, "--no-contract", "--review", "end", "--rubric", "none")
    assert [(one["step"], one["task"][-1]) for one in shop.turns()] == [
        *(("build", "2"), ("build", "3"), ("review", "1"), ("build", "1"), ("review", "1"))
    ]
    assert "2. SHOP-3: Two works" in shop.turns("review")[0]["prompt"]


def test_a_comparison_changes_one_part_at_a_time_and_judges_all_alike(shop, owner):
    task = owner.task("Answer it", acceptance=["It is explained"])
    judge = f"if [ -f why ]; then {shop.verdict(True, 9)}; else {shop.verdict(False, 4)}; fi"
    build = "echo 42 >answer; [ $AFTERCHAT_HARNESS_ROUND = 1 ] || touch why"
    shop.script(build=[build], review=[judge, judge, "echo No key >&2; exit 1", judge])
    assert "kept failing" in shop.harness("compare", task, *shop.roles, "--vary", "review", "--retries", 0, exits=1)
    said = shop.harness("resume")
    assert [(one.run.variant, len(one.run.rounds), one.final.result, one.final.score) for one in shop.run().trials] == [
        *(("baseline", 2, "pass", 9), ("no review", 1, "fail", 4))
    ]
    assert "verified, review fail (0 of 1)" in said and "unknown" in said
    assert (owner.listed(status="all"), owner.listed(type="note"), owner.read(task).status) == ([task], [], "todo")
    assert "--vary takes" in shop.harness("compare", task, *shop.roles, "--vary", "planner", exits=2)


def test_a_plan_that_has_stopped_is_not_begun_again_without_its_work_and_goes_on_with_another_role(shop, owner):
    plan, outside = owner.task("The whole"), owner.task("Buy the domain")
    leaf = owner.task("Leaf", parent=owner.task("Branch", parent=plan))
    last = owner.task("Last", parent=plan, blocked_by=outside)
    shop.script(review=[f"echo Mended >>README; {shop.verdict(True)}"])
    said = shop.harness("run", plan, "--builder", "./missing", "--reviewer", shop.role, "--no-contract", exits=1)
    assert said.count("exit code 127") == 2 and "resume --builder" in said
    assert "no finished round" in shop.harness("take", exits=1)

    said = shop.harness("resume", "--builder", shop.role, exits=1)
    assert f"{last} waits on {outside}" in said and "it changed tracked files" in said
    assert [one["task"] for one in shop.turns("build")] == [leaf]
    assert "not on your branch" in shop.harness("run", plan, *shop.roles, exits=1)
