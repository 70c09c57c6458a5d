import asyncio

import pytest
from playwright.sync_api import expect

from tests.support.cast import off_the_loop
from tests.support.embeddings import eventually
from tests.support.pages import copied, looking
from tests.support.processes import stdio_chat

pytestmark = pytest.mark.sqlite


def cards(page, status):
    return page.locator(f"#column-{status} .title")


def test_cards_move_by_dragging_by_keys_and_by_the_dialog(owner):
    first, second, third = (owner.task(title) for title in ("First", "Second", "Third"))
    owner.update_project(key="SHOP", require_review=True)
    with looking(owner, "/board?project=SHOP") as page:
        page.locator(f"#card-{third}").drag_to(page.locator(f"#card-{first}"), target_position={"x": 40, "y": 4})
        eventually(lambda: owner.listed() == [third, first, second])
        page.locator(f"#card-{second}").drag_to(page.locator("#column-doing"))
        eventually(lambda: owner.read(second).status == "doing")

        page.focus(f"#open-{third}")
        for key in ("Shift+ArrowDown", "ArrowUp", "Shift+ArrowLeft"):
            page.keyboard.press(key)
        eventually(lambda: owner.read(first).status == "backlog")
        assert owner.listed() == [first, third, second]
        expect(page.locator(f"#open-{first}")).to_be_focused()

        page.get_by_label(f"Move {second}").click()
        page.locator("#mover").get_by_role("button", name="Done").click()
        page.locator("#reason").get_by_role("button", name="Cancel").click()
        expect(cards(page, "doing")).to_have_text(["Second"])
        page.locator(f"#card-{second}").drag_to(page.locator("#column-done"))
        page.get_by_label("Reason").fill("Seen by me")
        page.keyboard.press("Enter")
        eventually(lambda: owner.kinds()[-1] == "check_overridden")

        page.get_by_label("Priority", exact=True).select_option("high")
        expect(page).to_have_url("/board?project=SHOP&priority=high")
        expect(page.locator(".card")).to_have_count(0)
        page.locator("h1").click()
        page.keyboard.type("cOne\nTwo\nThree\n")
        expect(cards(page, "todo")).to_have_text(["One", "Two", "Three"])
        expect(page.get_by_label("A new task")).to_have_value("")
        page.get_by_role("link", name="List").click()
        expect(page.locator("#rows > li")).to_have_count(3)
        page.go_back()
        expect(cards(page, "todo")).to_have_count(3)


def test_a_change_over_mcp_appears_and_disturbs_neither_typing_nor_a_drag(owner, codex):
    async def create(title):
        async with stdio_chat("--agent", "codex") as chat:
            await chat.create_task(project="SHOP", title=title)

    held = owner.task("Held")
    with looking(owner, "/board") as page:
        page.get_by_label("A new task").press_sequentially("Half a tought")
        for _ in range(5):
            page.keyboard.press("ArrowLeft")
        off_the_loop(asyncio.run, create("From a chat"))
        expect(cards(page, "todo")).to_have_text(["Held", "From a chat"])
        page.keyboard.type("h")
        expect(page.get_by_label("A new task")).to_have_value("Half a thought")

        page.hover(f"#card-{held}")
        page.mouse.down()
        page.hover("#column-backlog")
        page.hover("#column-doing")
        codex.task("During the drag")
        page.hover("#column-doing h2")
        expect(page.locator(".dragged")).to_have_id(f"card-{held}")
        page.mouse.up()
        expect(cards(page, "todo")).to_have_text(["From a chat", "During the drag"])
        expect(cards(page, "doing")).to_have_text(["Held"])


def test_a_tasks_page_shows_all_of_it_and_steers_it(owner, codex):
    log, blocker = codex.file("one\ntwo\nthree\n"), codex.task("The blocker")
    ref = codex.task("Mend it", context=f"See {log}#L2", acceptance=["It works"], blocked_by=blocker)
    with looking(owner, f"/r/{ref.lower()}", has_touch=True, viewport={"width": 390, "height": 800}) as page:
        for part, words in {"acceptance": "It works", "blockers": blocker, "citations": "two"}.items():
            expect(page.locator(f"#{part}")).to_contain_text(words)
        page.get_by_label("A comment").fill("Begin with the cart")
        page.get_by_role("button", name="Instruct the next run").dblclick()
        expect(page.locator(f"[id='entry-{ref}.1']")).to_contain_text("Begin with the cart")
        page.get_by_role("button", name="Copy runbook").tap()
        assert "Begin with the cart" in copied(page)

        page.get_by_label("The other ref").fill("SHOP-99")
        page.get_by_role("button", name="Link", exact=True).tap()
        expect(page.locator("#link .error")).to_contain_text("No task SHOP-99")
        page.get_by_label("Priority").select_option("urgent")
        eventually(lambda: owner.read(ref).priority == "urgent")
        codex.update_task(ref=ref, priority="low")
        expect(page.get_by_label("Priority")).to_have_value("low")
        expect(page.get_by_label("The other ref")).to_have_value("SHOP-99")

        assert len(owner.read(ref).entries) == 1
        page.get_by_role("link", name="Board").tap()
        page.get_by_label(f"Move {blocker}").tap()
        page.locator("#mover").get_by_role("button", name="Backlog").tap()
        eventually(lambda: owner.read(blocker).status == "backlog")
