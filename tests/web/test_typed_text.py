"""What a person has typed is kept, whatever happens to the record, the session or the server."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.pages import PAGES, chromium, copied, faults, held_answer, looking
from tests.support.processes import serving

pytestmark = pytest.mark.sqlite


def test_an_edit_outlasts_a_move_a_replacement_a_deletion_and_a_purge(owner, codex):
    ref = codex.note("Ports", body="Web: 80\nMail: 25")
    with looking(owner, f"/edit/{ref}") as page:
        body, save = page.locator("[name=body]"), page.get_by_role("button", name="Save", exact=False).first
        body.fill("Web: 443\nMail: 25")
        moved = owner.update_note(ref=ref, move_to="FARM", append="DNS: 53").ref
        expect(page.locator("h1")).to_contain_text(moved)
        expect(body).to_have_value("Web: 443\nMail: 25")
        page.goto(f"/edit/{moved}")
        save.click()
        expect(body).to_have_value("Web: 443\nMail: 25\nDNS: 53")

        newer = owner.note("No ports", project="FARM", supersedes=moved)
        expect(page.locator("#replaced")).to_contain_text(newer)
        owner.update_note(ref=moved, deleted=True)
        expect(page.locator("#deleted")).to_be_visible()
        save.click()
        page.get_by_role("button", name="Restore it and save").click()
        expect(page.locator("#body")).to_contain_text("443")
        expect(page.locator("#toasts")).to_contain_text(f"replaced by {newer}")
        assert (owner.read(moved).body, owner.read(moved).deleted) == ("Web: 443\nMail: 25\nDNS: 53", False)

        page.keyboard.press("e")
        body.fill("<b>The only copy</b>")
        owner.purge(ref=moved)
        save.click()
        expect(page.locator("#write .error")).to_be_visible()
        page.reload()
        expect(page.locator("#unsaved textarea")).to_have_value("<b>The only copy</b>")
        assert faults(page) == []
        page.get_by_role("button", name="Copy").click()
        assert copied(page) == "<b>The only copy</b>"
        page.get_by_role("button", name="Discard").click()
        page.goto("/")
        expect(page.locator("#unsaved")).to_be_empty()


def test_a_comment_and_a_tag_outlast_a_move_a_close_a_deletion_and_their_own_saves(owner):
    ref = owner.task()
    with looking(owner, f"/r/{ref}") as page:
        comment, tag = page.get_by_label("A comment"), page.get_by_label("A new tag")
        tag.fill("urgent")
        comment.fill("a")
        moved = owner.update_task(ref=ref, move_to="FARM", status="done").ref
        expect(page.locator(".eyebrow .ref")).to_have_text(moved)
        owner.update_task(ref=moved, deleted=True)
        expect(page.locator("#restore")).to_be_visible()
        expect(comment).to_have_value("a")
        page.reload()
        expect(page.locator("#unsaved textarea")).to_have_count(2)
        page.get_by_role("button", name="Restore").click()
        expect(page.locator("#unsaved")).to_be_empty()
        expect(comment).to_have_value("a")

        comment.focus()
        with held_answer(page, f"/change/{moved}"):
            comment.fill("banana")
        expect(page.locator("#toasts")).to_contain_text("Your comment is added")
        expect(comment).to_have_value("banana")
        tag.press("End")
        with held_answer(page, f"/change/{moved}"):
            page.keyboard.type("later")
        expect(tag).to_have_value("later")
    assert ([one.text for one in owner.read(moved).entries], owner.read(moved).tags) == (["a"], ["urgent"])


def test_typing_on_while_a_new_note_is_saved_edits_that_note(owner):
    with looking(owner, "/notes/new?project=SHOP") as page:
        page.get_by_label("Title").fill("Ports")
        page.locator("[name=body]").fill("Web")
        with held_answer(page, "/notes/new"):
            page.keyboard.type(": 80")
            page.get_by_label("Tags").fill("net")
        expect(page.locator("h1")).to_have_text("Edit SHOP-N1")
        expect(page.get_by_label("Tier")).to_have_count(0)
        # This time the save is answered, and it is the next page that is slow.
        with held_answer(page, "/r/SHOP-N1"):
            page.locator("[name=body]").fill("Web: 80\nMail: 25")
        expect(page.locator("#toasts p")).to_have_count(2)
        page.reload()
        page.get_by_role("button", name="Save").click()
        expect(page).to_have_url("/r/SHOP-N1")
    assert owner.listed(type="note") == ["SHOP-N1"]
    assert (owner.read("SHOP-N1").body, owner.read("SHOP-N1").tags) == ("Web: 80\nMail: 25", ["net"])


def test_a_live_update_leaves_the_cursor_where_it_is(owner):
    with looking(owner, "/notes/new?project=SHOP") as page:
        expect(page.get_by_label("Title")).to_be_focused()
        page.get_by_label("Tags").fill("net")
        page.evaluate("document.addEventListener('refreshed', () => (document.body.dataset.refreshed = 'yes'))")
        owner.task()
        expect(page.locator("body")).to_have_attribute("data-refreshed", "yes")
        page.keyboard.type("work")
        expect(page.get_by_label("Tags")).to_have_value("network")


def test_an_answer_and_a_review_outlast_what_they_were_for(owner, codex):
    question, task = codex.note("Which port?", kind="question"), codex.task(needs_review=True)
    codex.start_work(task=task)
    codex.finish_work(outcome="completed", summary="All there")
    with looking(owner, "/") as page:
        page.get_by_label("Your answer").fill("8000, surely")
        page.get_by_label("What you saw").fill("It rounds down")
        codex.update_task(ref=task, priority="high")
        page.get_by_role("button", name="Send back").click()
        expect(page.locator("[name=if_revision]")).to_have_value(str(owner.read(task).revision))
        codex.note("9000", supersedes=question)
        owner.update_task(ref=task, status="dropped", reason="Not needed")
        expect(page.locator(".slip[data-kept]")).to_have_count(2)
        for look in (lambda: None, page.reload):
            look()
            expect(page.get_by_label("Your answer")).to_have_value("8000, surely")
            expect(page.get_by_label("What you saw")).to_have_value("It rounds down")


def test_text_outlasts_the_connection_the_server_and_the_session(owner):
    owner.new_person("ada", writer="SHOP")
    with serving("--no-runner") as first, chromium(first.url, owner.sign_in_link().link) as page:
        page.goto("/notes/new?project=SHOP")
        body, error = page.locator("[name=body]"), page.locator("#write .error")
        page.get_by_label("Title").fill("Ports")
        body.fill("Web")
        page.route("**/notes/new", lambda route: route.fulfill(status=408, body="<h1>A proxy</h1>"), times=1)
        page.keyboard.press("Control+Enter")
        expect(error).to_contain_text("still here")
        first.terminate()
        first.wait()
        page.keyboard.press("Control+Enter")
        page.keyboard.type(": 80")
        expect(error).to_contain_text("still here")

        with serving("--no-runner", "--port", str(urlsplit(first.url).port)):
            expect(page.locator("#offline")).to_be_hidden()
            expect(body).to_have_value("Web: 80")
            page.get_by_role("link", name="Board").click()
            page.get_by_label("A new task").fill("Open them")
            page.context.clear_cookies(name="afterchat_session")
            page.keyboard.press("Enter")
            expect(page.locator("h1")).to_have_text("Sign in")
            page.goto(owner.sign_in_link(name="ada").link)
            expect(page.get_by_label("A new task")).to_have_value("")

            page.goto(owner.sign_in_link().link)
            expect(page.locator("#unsaved").get_by_label("A new task")).to_have_value("Open them")
            page.locator("#unsaved").get_by_role("link", name="New note").click()
            page.get_by_role("button", name="Save").click()
            expect(page).to_have_url("/r/SHOP-N1")
    assert owner.read("SHOP-N1").body == "Web: 80"


def test_every_text_field_of_every_page_outlasts_a_reload_and_no_secret_is_kept(owner, codex):
    task, note = codex.task(), codex.note("Which port?", kind="question")
    typed_in = "#app form[method=post]:not(#password) :is(textarea, input:not([type])):visible"
    with looking(owner, "/") as page:
        for path in (*PAGES, "/settings/projects/SHOP", f"/r/{task}", f"/r/{note}", f"/edit/{task}"):
            if 'method="post"' not in page.request.get(path).text():
                continue
            page.goto(path)
            for field in page.locator(typed_in).all():
                field.fill("hush" if field.get_attribute("name") == "secret" else f"Typed on {path}")
            page.reload()
            for field in page.locator(typed_in).all():
                expect(field).to_have_value("" if field.get_attribute("name") == "secret" else f"Typed on {path}")
        stored = page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert "Typed on /settings/credentials" in stored
        assert "hush" not in stored
        page.goto("/account")
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
        assert page.evaluate("localStorage.length") == 0


def test_two_tabs_keep_a_draft_each_and_a_closed_tab_leaves_its_own(owner):
    ref = owner.note("Ports", body="Web: 80\nMail: 25")
    with looking(owner, f"/edit/{ref}") as page:
        body, left = page.locator("[name=body]"), page.locator("#unsaved textarea")
        body.fill("Web: 443\nMail: 25")
        # A tab that is opened in this way starts with a copy of this one's session storage.
        with page.expect_popup() as opened:
            page.evaluate("void open(location.href)")
        other = opened.value
        expect(other.locator("#unsaved textarea")).to_have_value("Web: 443\nMail: 25")
        other.locator("[name=body]").fill("Web: 80\nMail: 587")
        other.close()
        page.reload()
        expect(body).to_have_value("Web: 443\nMail: 25")
        expect(left).to_have_value("Web: 80\nMail: 587")
        page.get_by_role("button", name="Continue here").click()
        expect(body).to_have_value("Web: 80\nMail: 587")
        expect(left).to_have_value("Web: 443\nMail: 25")
        page.keyboard.press("Control+Enter")
        expect(page).to_have_url(f"/r/{ref}")

        page.goto("/")
        page.locator("#unsaved").get_by_role("link").click()
        page.get_by_role("button", name="Continue here").click()
        page.keyboard.press("Control+Enter")
        expect(body).to_have_value("Web: 443\nMail: 587")
        page.keyboard.press("Control+Enter")
        expect(page).to_have_url(f"/r/{ref}")
        assert page.evaluate("localStorage.length") == 0
    assert owner.read(ref).body == "Web: 443\nMail: 587"


def test_a_reason_outlasts_its_dialog(owner):
    ref = owner.task()
    with looking(owner, f"/r/{ref}") as page:
        status, reason = page.locator("#set-status select"), page.locator("#reason input")
        status.select_option("dropped")
        reason.fill("Nobody needs it")
        page.keyboard.press("Escape")
        expect(page.locator("#unsaved textarea")).to_have_value("Nobody needs it")
        page.reload()
        status.select_option("dropped")
        expect(reason).to_have_value("Nobody needs it")
        page.get_by_role("button", name="Go ahead").click()
        expect(page.locator("#toasts")).to_contain_text("dropped")
        expect(page.locator("#unsaved")).to_be_empty()
