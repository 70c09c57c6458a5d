import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.pages import looking

pytestmark = pytest.mark.sqlite


def test_today_tells_of_the_night_and_a_run_and_the_dispatcher_are_stopped_there(owner, codex):
    failed, running = owner.task("<b>Failed</b>"), owner.task("Running")
    night = owner.start_night(project="SHOP", ready=True, takes_unassigned=True, key="a" * 32).number
    first, second = (
        owner.dispatch_task(task=task, night=night, key=key * 32, builder="builder").number
        for task, key in ((failed, "b"), (running, "c"))
    )
    owner.log_harness_step(run=first, task=failed, step="build", result="crash", night=night, cost_usd=2)
    owner.stop_harness(run=first, why="failed", detail="No <i>key</i>", night=night)
    built = owner.task("Built")
    third = owner.dispatch_task(task=built, night=night, key="d" * 32, builder="codex").number
    codex.start_work(task=built)
    codex.finish_work(outcome="completed", summary="All there")
    owner.stop_harness(run=third, why="built", night=night)
    with looking(owner, "/") as page:
        expect(page.locator("h1")).to_have_text("1 finished, 1 waits on you.")
        expect(page.locator("#account-SHOP")).to_contain_text("Cost: $2.00")
        expect(page.locator(f"#waiting #stalled-{failed}")).to_contain_text("No <i>key</i>")
        for title in ("<b>Failed</b>", "Running", "Built"):
            expect(page.locator("main").get_by_text(title, exact=True)).to_have_count(1)
        expect(page.locator(f"#told-{built}")).to_contain_text("All there")
        assert not Axe().run(page).violations_count

        page.get_by_role("link", name=f"run {second}").click()
        page.get_by_role("button", name="Stop this run").click()
        expect(page.locator("#stopping")).to_be_visible()
        assert owner.check_harness_run(run=second).stop == "stopped"

        page.go_back()
        page.get_by_role("button", name="Stop the dispatcher").click()
        expect(page.locator(f"#night-{night}")).to_contain_text("is asked to stop")
        assert owner.get_dispatch_queue(project="SHOP", night=night).is_asked_to_stop


def test_a_parked_question_stands_once_and_its_task_is_not_blocked_after_the_answer(owner, codex):
    owner.update_project(key="SHOP", name="practice")
    task = owner.task("Show the prices")
    night = owner.start_night(project="SHOP", ready=True, takes_unassigned=True, key="a" * 32).number
    run = owner.dispatch_task(task=task, night=night, key="b" * 32, builder="codex").number
    owner.log_harness_step(run=run, task=task, step="build", result="started", night=night)
    codex.start_work(task=task)
    question = codex.log_work(kind="question", text="Which currency?").ref
    codex.finish_work(outcome="blocked", summary="Stuck", next_action=f"Answer {question}.")
    owner.stop_harness(run=run, why="person", night=night)
    with looking(owner, "/") as page:
        expect(page.locator("h1")).to_have_text("1 waits on you.")
        expect(page.locator("#project [value=SHOP]")).to_have_text("SHOP practice")
        expect(page.locator("#account-SHOP")).to_contain_text(f"Under Waits on you: {task}")
        expect(page.locator("#account-SHOP")).not_to_contain_text(question)

        page.get_by_label(f"Your answer to {question}").fill("Euros")
        page.keyboard.press("Control+Enter")
        row = page.locator(f"#told-{task}")
        expect(row.locator(".stamp")).to_have_text("Answered")
        expect(row).to_contain_text("ready to resume")
        expect(row).not_to_contain_text("Next:")
        page.get_by_role("link", name="Board", exact=True).click()
        expect(page.locator("main .stamp")).to_have_text("Answered")
