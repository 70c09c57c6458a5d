import pytest
from playwright.sync_api import expect

from tests.support.pages import looking

pytestmark = pytest.mark.sqlite


def test_an_empty_store_says_how_to_begin_and_then_what_waits_is_settled_in_place(owner, codex):
    with looking(owner, "/") as page:
        expect(page.locator("main")).to_contain_text("afterchat init SHOP")
        asking, judged = codex.task("Asking"), codex.task("Judged", acceptance=["Fast", "Right"], needs_review=True)
        codex.start_work(task=asking)
        question = codex.log_work(kind="question", text="Which port?").ref
        codex.finish_work(outcome="blocked", summary="Stuck", next_action="Use the port")
        codex.start_work(task=judged)
        codex.finish_work(outcome="completed", summary="All there")
        loose = codex.note("Which colour?", kind="question")
        expect(page.locator("h1")).to_have_text("3 wait on you.")
        expect(page.locator(f"#story-{asking}")).to_contain_text("Next: Use the port")

        page.get_by_label(f"Your answer to {loose}").fill("Green, surely")
        page.get_by_label(f"Your answer to {question}").fill("8000")
        page.keyboard.press("Control+Enter")
        expect(page.locator(f"#slip-{question}")).to_have_count(0)
        assert owner.read(owner.read(question).superseded_by[0]).title == "8000"
        codex.note("Blue", supersedes=loose)
        expect(page.locator("h1")).to_have_text("1 waits on you.")
        expect(page.locator(f"#story-{asking}")).to_contain_text("Next: Use the port")
        expect(page.locator("[data-kept] textarea")).to_have_value("Green, surely")

        page.get_by_label("Not met: Right").check()
        page.get_by_role("button", name="Send back").click()
        expect(page.get_by_role("alert")).to_contain_text("Say what is wrong")
        page.get_by_label("What you saw").fill("It rounds down")
        codex.update_task(ref=judged, priority="high")
        page.get_by_role("button", name="Send back").click()
        expect(page.locator("#toasts")).to_contain_text("has changed")
        expect(page.locator("[name=if_revision]")).to_have_value(str(owner.read(judged).revision))
        page.get_by_role("button", name="Send back").click()
        expect(page.locator(f"#story-{judged}")).to_contain_text("Sent back")
        assert "2. fail: Right\n   Evidence: It rounds down" in owner.read(judged).entries[-1].text

        codex.start_work(task=judged)
        codex.finish_work(outcome="completed", summary="Mended")
        page.get_by_role("button", name="Accept").click()
        expect(page.locator(f"#story-{judged}")).to_contain_text("accepted by owner")
        page.get_by_role("button", name="Mark as seen").click()
        expect(page.locator("#news")).to_contain_text("nobody else has done anything since")


def test_with_no_news_it_leads_to_the_board(owner):
    owner.task("The owner's own")
    with looking(owner, "/") as page:
        page.get_by_role("link", name="The board has 1 open task.").click()
        expect(page.locator("main")).to_contain_text("The owner's own")
