"""A person and an agent edit one record."""

import re
from html import unescape

import pytest
from playwright.sync_api import expect

from tests.support.pages import faults, held_answer, looking
from tests.support.processes import serving
from tests.support.signing_in import browser

pytestmark = pytest.mark.sqlite


def test_a_conflict_keeps_all_of_both_edits_and_so_does_a_second(owner, codex):
    ref = codex.task("Ports", context="Web: 80\r\nMail: 25\r\nSSH: 22", acceptance=["Is fast", "Has 3 ports"])
    with looking(owner, f"/edit/{ref}") as page:
        title, context, criteria = (page.locator(f"[name={name}]") for name in ("title", "context", "acceptance"))
        save = page.get_by_role("button", name="Save")
        title.fill("Our ports")
        context.fill("Web: 443\nMail: 25\nSSH: 22\n- open the firewall")
        criteria.fill("Is fast\nHas 4 ports\nIs logged")
        codex.update_task(
            ref=ref,
            if_revision=1,
            title="Open ports",
            tags="net",
            context="Web: <8080>\nMail: 587\nSSH: 22\n- open the router",
            acceptance=["Is very fast", "Has 5 ports", "Is tested"],
        )
        expect(page.locator("#meanwhile")).to_be_visible()
        page.reload()
        expect(page.locator("#meanwhile")).to_be_visible()
        save.click()
        merged = "Web: 443\nWeb: <8080>\nMail: 587\nSSH: 22\n- open the router\n- open the firewall"
        clashes = ["Ports", "Our ports", "Open ports", "Web: 80", "Web: 443", "Web: <8080>"]
        clashes += ["Has 3 ports", "Has 4 ports", "Has 5 ports"]
        for look in (lambda: None, page.reload):
            look()
            expect(page.locator(".clash dd")).to_have_text(clashes)
            expect(title).to_have_value("Our ports / Open ports")
            expect(context).to_have_value(merged)
            expect(criteria).to_have_value("Is very fast\nHas 4 ports\nHas 5 ports\nIs tested\nIs logged")
            expect(page.locator("#meanwhile")).to_be_hidden()
        assert faults(page) == []
        page.set_viewport_size({"width": 360, "height": 800})
        page.emulate_media(color_scheme="dark")
        assert faults(page, "color-contrast") == []
        assert not page.evaluate("document.documentElement.scrollWidth > innerWidth")
        assert owner.read(ref).revision == 2

        stored = owner.read(ref).context
        codex.update_task(ref=ref, if_revision=2, context=stored.replace("22", "2222"), direction="Use nft")
        save.click()
        expect(page.locator("#conflict")).to_contain_text("has been merged into your text")
        expect(context).to_have_value(merged.replace("22", "2222"))
        save.click()
        expect(page).to_have_url(f"/r/{ref}")
    task = owner.read(ref)
    assert (task.title, task.tags, task.direction) == ("Our ports / Open ports", ["net"], "Use nft")
    assert task.context == merged.replace("22", "2222")
    assert len(task.acceptance) == 5


def test_typing_goes_on_through_a_conflict_and_through_a_save(owner, codex):
    ref = codex.note("Ports", body="Web: 80\nMail: 25")
    with looking(owner, f"/edit/{ref}") as page:
        body = page.locator("[name=body]")
        body.fill("Web: 443\nMail: 25")
        codex.update_note(ref=ref, if_revision=1, body="DNS: 53\nWeb: 80\nMail: 25\nSSH: 22")
        with held_answer(page, f"/edit/{ref}"):
            page.keyboard.type(" and")
        expect(body).to_have_value("DNS: 53\nWeb: 443\nMail: 25 and\nSSH: 22")
        page.keyboard.type(" 587")
        expect(body).to_have_value("DNS: 53\nWeb: 443\nMail: 25 and 587\nSSH: 22")
        assert owner.read(ref).revision == 2

        codex.update_note(ref=ref, title="All ports")
        with held_answer(page, f"/edit/{ref}"):
            page.keyboard.type(" too")
        expect(page.locator("#toasts")).to_contain_text("What you have typed since is not")
        assert owner.read(ref).body == "DNS: 53\nWeb: 443\nMail: 25 and 587\nSSH: 22"
        page.keyboard.press("Control+Enter")
        expect(page).to_have_url(f"/r/{ref}")
    note = owner.read(ref)
    assert (note.title, note.body) == ("All ports", "DNS: 53\nWeb: 443\nMail: 25 and 587 too\nSSH: 22")


def test_a_plain_form_gets_both_edits_back(owner, codex):
    ref = codex.note("Ports", body="Web: 80\nMail: 25")
    codex.update_note(ref=ref, if_revision=1, body="Web: 8080\nMail: 587")
    with serving("--no-runner") as server, browser(server, owner) as person:
        answer = person.submit(f"/edit/{ref}", if_revision=1, title="Ports", body="Web: 443\r\nMail: 25")
        assert answer.status_code == 409
        assert 'name="if_revision" value="2"' in answer.text
        assert unescape(re.search(r'(?s)name="body".*?>\n(.*?)<', answer.text)[1]) == "Web: 443\nWeb: 8080\nMail: 587"

        after_a_restore = person.submit(f"/edit/{ref}", if_revision=9, title="Ports", body="Mine")
        assert "Web: 8080\nMail: 587\nMine</textarea>" in after_a_restore.text

        assert "Typed</textarea>" in person.submit(f"/edit/{ref}", title=" ", body="Typed").text
        assert "Typed" not in person.post(f"/edit/{ref}", data={"title": "From elsewhere", "body": "Typed"}).text


def test_a_projects_description_keeps_both_edits(owner):
    owner.update_project(key="SHOP", description="Sells tea")
    with looking(owner, "/settings/projects/SHOP") as page:
        description = page.get_by_label("Description")
        description.fill("Sells tea\n- and cups")
        owner.update_project(key="SHOP", description="Sells tea\n- and pots", verify="make", require_review=True)
        page.reload()
        page.get_by_role("button", name="Save").click()
        expect(description).to_have_value("Sells tea\n- and pots\n- and cups")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#toasts")).to_contain_text("SHOP is saved")
        expect(page.locator("#conflict")).to_have_count(0)
    shop = owner.read("SHOP")
    assert shop.description == "Sells tea\n- and pots\n- and cups"
    assert (shop.policy.verify, shop.policy.require_review) == ("make", True)
