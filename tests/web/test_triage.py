"""Changing tasks: nothing is saved on the way, the reader keeps their place, and several change at once."""

import pytest
from playwright.sync_api import expect

from tests.support.embeddings import eventually
from tests.support.pages import faults, looking

pytestmark = pytest.mark.sqlite


def questions_of(page):
    """Answer no to each question, and collect them."""
    page.evaluate("window.asked = []; window.confirm = (question) => !asked.push(question); null")
    return lambda: page.evaluate("asked")


def many_tasks(owner, count):
    records = [{"id": f"t{number}", "line": number, "title": f"Task {number}"} for number in range(1, count + 1)]
    owner.import_batch(project="SHOP", source="test", records=records)
    return owner.listed(limit=count)


def test_no_value_is_saved_on_the_way_to_another_and_ending_a_claim_asks(owner, codex):
    ref, other = owner.task("Held"), owner.task("Other", status="backlog")
    with looking(owner, f"/r/{ref}") as page:
        status, priority = page.locator("#choose-status"), page.locator("#choose-priority")
        asked = questions_of(page)
        status.press_sequentially("dr")
        expect(page.locator("#set-status")).to_contain_text("Not saved yet")
        codex.start_work(task=ref)
        expect(page.locator("#timeline")).to_contain_text("started")
        expect(status).to_have_value("dropped")
        page.keyboard.press("Enter")
        expect(status).to_have_value("doing")
        page.get_by_role("button", name="Delete").click()
        assert [question.partition(". ")[0] for question in asked()] == [f"codex is at work on {ref}"] * 2

        for key in ("ArrowDown", "Escape", "ArrowUp", "ArrowUp", "Enter"):
            priority.press(key)
        eventually(lambda: owner.read(ref).priority == "urgent")
        assert owner.kinds(ref=ref) == ["task_created", "task_started", "task_updated"]

        page.goto("/board")
        page.focus(f"#open-{other}")
        page.keyboard.down("Shift")
        for key in ("ArrowRight", "Escape", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        page.keyboard.up("Shift")
        eventually(lambda: owner.read(other).status == "doing")
        assert owner.read(other).revision == 2


def test_a_long_queue_keeps_the_readers_place_and_shows_a_new_task(owner):
    refs = many_tasks(owner, 23)
    with looking(owner, "/board?project=SHOP") as page:
        page.get_by_label("A new task").fill("The latest")
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="The latest")).to_be_in_viewport()

        page.focus(f"#open-{refs[19]}")
        page.keyboard.press("Shift+ArrowDown")
        eventually(lambda: owner.listed()[19:21] == [refs[20], refs[19]])
        page.keyboard.press("m")
        page.locator("#mover").get_by_role("button", name="Dropped").click()
        page.get_by_label("Reason").fill("Not needed")
        page.keyboard.press("Enter")
        expect(page.locator("#toasts")).to_contain_text(f"{refs[19]} is now dropped.")
        expect(page.locator(f"#card-{refs[19]}")).to_have_count(0)
        expect(page.locator(f"#open-{refs[21]}")).to_be_focused()

        page.goto("/board?project=SHOP")
        page.get_by_role("link", name="3 more").click()
        expect(page.locator(f"#open-{refs[21]}")).to_be_focused()
        expect(page.locator(f"#open-{refs[21]}")).to_be_in_viewport()

        page.goto("/tasks?project=SHOP&status=backlog&tags=ui&priority=high&assignee=codex")
        page.get_by_label("A new task").fill("For later")
        page.get_by_role("button", name="Add to Backlog").click()
        expect(page.locator("#rows")).to_contain_text("For later")
        assert len(owner.listed(status="backlog", tags="ui", priority="high", assignee="codex")) == 1


def test_several_tasks_are_selected_and_changed_at_once(owner, codex):
    refs = many_tasks(owner, 22)
    with looking(owner, "/tasks?project=SHOP", has_touch=True) as page:
        dialog, count = page.locator("#several"), page.locator("#selection output")
        page.get_by_label(f"Select {refs[0]}", exact=True).tap()
        page.get_by_label(f"Select {refs[2]}", exact=True).click(modifiers=["Shift"])
        codex.start_work(task=refs[1])
        expect(page.locator(f"#row-{refs[1]}")).to_contain_text("codex")
        expect(count).to_have_text("3 tasks selected")
        page.keyboard.press("s")
        dialog.get_by_label("New status").select_option("backlog")
        dialog.get_by_role("button", name="Change").click()
        expect(dialog).to_contain_text(f"codex is at work on {refs[1]}")
        assert owner.listed(status="backlog") == []
        assert faults(page) == []
        dialog.get_by_role("button", name="Change only the other 2 tasks").click()
        expect(count).to_have_text("1 task selected")
        assert owner.listed(status="backlog") == [refs[0], refs[2]]

        page.keyboard.press("s")
        dialog.get_by_label("New status").select_option("todo")
        dialog.get_by_role("button", name="Change").click()
        dialog.get_by_role("button", name="End the claim").click()
        expect(page.locator("#toasts")).to_contain_text("That ends the claim of codex")

        owner.task("The twenty-first")
        page.goto("/board?project=SHOP")
        page.focus(f"#open-{refs[3]}")
        held = []
        page.route("**/board?*todo=*", lambda route: held.append(route), times=1)
        with page.expect_request("**/board?*todo=*"):
            page.keyboard.type("xas")
        expect(count).to_have_text("Selecting…")
        expect(dialog).to_be_hidden()
        held[0].continue_()
        expect(dialog).to_contain_text("Change 21 tasks")
        dialog.get_by_role("button", name="Cancel").click()
        page.keyboard.type("xs")
        dialog.get_by_label("Add tags").fill("later")
        dialog.get_by_label("Assign to").fill("codex")
        page.keyboard.press("Enter")
        expect(page.locator("#toasts")).to_contain_text("Changed 20 tasks")
        expect(page.locator(f"#open-{refs[3]}")).to_be_focused()
        assert len(owner.listed(tags="later", assignee="codex")) == 20

        boxed = [owner.task(title, context="- [ ] Tell the team", priority="urgent") for title in ("One", "Two")]
        for ref in boxed:
            page.get_by_label(f"Select {ref}", exact=True).click()
        page.keyboard.press("s")
        dialog.get_by_label("New status").select_option("done")
        dialog.get_by_role("button", name="Change").click()
        expect(page.locator("#toasts")).to_contain_text(f"still in the briefing: {', '.join(boxed)}.")


def test_the_edit_page_keeps_the_caret_and_tells_what_happened_meanwhile(owner, codex):
    note, task = owner.note("Ports", body="Web: 80\n" * 60, tags="net"), owner.task()
    with looking(owner, f"/r/{note}") as page:
        body = page.locator("[name=body]")
        page.keyboard.press("e")
        expect(page.get_by_label("Title")).to_be_focused()
        body.evaluate("field => { field.focus(); field.setSelectionRange(5, 7); scrollTo(0, 9999) }")
        codex.update_note(ref=note, append="DNS: 53")
        expect(body).to_have_value("Web: 80\n" * 60 + "DNS: 53")
        page.keyboard.type("443")
        expect(body).to_have_value("Web: 443\n" + "Web: 80\n" * 59 + "DNS: 53")
        page.evaluate("scrollTo(0, 9999)")
        newer = codex.note("No ports", supersedes=note)
        expect(page.locator("#replaced")).to_be_in_viewport()

        page.goto(f"/notes/new?project=SHOP&supersedes={newer}")
        expect(page.get_by_label("Tags")).to_have_value("net")
        page.get_by_label("Tags").clear()
        page.get_by_label("Title").fill("Untagged")
        page.keyboard.press("Enter")
        expect(page).to_have_url("/r/SHOP-N3")
        assert owner.read("SHOP-N3").tags == []

        page.goto(f"/edit/{task}")
        owner.update_task(ref=task, status="done", move_to="FARM")
        expect(page.locator("#closed")).to_contain_text("done")
        expect(page.locator("#moved")).to_contain_text("FARM-1")
