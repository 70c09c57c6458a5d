import pytest
from playwright.sync_api import expect

from tests.support.pages import looking

pytestmark = pytest.mark.sqlite


def test_a_note_is_written_compared_restored_and_replaced(owner):
    with looking(owner, "/notes?project=SHOP") as page:
        page.keyboard.press("n")
        page.get_by_label("Title").fill("The port")
        page.locator("[name=body]").fill("It is **8000**")
        expect(page.locator(".preview strong")).to_have_text("8000")
        page.reload()
        expect(page.locator("[name=body]")).to_have_value("It is **8000**")
        page.get_by_label("Title").press("Control+Enter")
        expect(page).to_have_url("/r/SHOP-N1")

        page.keyboard.press("e")
        page.locator("[name=body]").fill("It is 9000")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("link", name="2. body").click()
        expect(page.locator(".diff del, .diff ins")).to_have_text(["It is **8000**", "It is 9000"])
        page.get_by_role("link", name="1. created").click()
        page.get_by_role("button", name="Restore this revision").click()
        expect(page.locator("#revisions")).to_contain_text("3. body")
        assert owner.read("SHOP-N1").body == "It is **8000**"

        page.get_by_role("link", name="Replace with a new note").click()
        page.get_by_label("Title").fill("No port at all")
        page.get_by_label("Tier").select_option("pinned")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#links-supersedes")).to_contain_text("The port")
        page.keyboard.type("gn")
        expect(page.locator("#shelf-pinned")).to_contain_text("No port at all")
        expect(page.locator("#shelf-archive")).to_contain_text("replaced by SHOP-N2")

        page.keyboard.type("/por")
        expect(page.locator("#suggestions mark").first).to_have_text("port")
        page.get_by_label("Search everything").fill("shop-n1")
        page.keyboard.press("Enter")
        expect(page.locator("#replaced")).to_contain_text("No port at all")


def test_a_conflict_a_lost_session_and_a_lost_connection_lose_nothing(owner, codex):
    ref = codex.note("Ports", body="Web: 80\r\n\r\nMail: 25")
    with looking(owner, f"/edit/{ref}") as page:
        body, save = page.locator("[name=body]"), page.get_by_role("button", name="Save")
        body.fill("Web: 443\n\nMail: 25")
        codex.update_note(ref=ref, append="DNS: 53")
        expect(page.locator("#meanwhile")).to_be_visible()
        page.reload()
        expect(page.locator("#meanwhile")).to_be_visible()
        save.click()
        expect(page.locator("#conflict ins")).to_have_text("DNS: 53")
        expect(body).to_have_value("Web: 443\n\nMail: 25\nDNS: 53")

        codex.update_note(ref=ref, old_text="80", new_text="8080")
        save.click()
        expect(page.locator("#conflict")).to_contain_text("You both changed the same place")
        page.context.set_offline(True)
        save.click()
        expect(page.locator(".writing .error")).to_contain_text("still here")
        page.context.set_offline(False)
        page.context.clear_cookies(name="afterchat_session")
        save.click()
        expect(page.locator("h1")).to_have_text("Sign in")
        page.goto(owner.sign_in_link().link)
        expect(body).to_have_value("Web: 443\nWeb: 8080\n\nMail: 25\nDNS: 53")
        expect(page.locator("#conflict")).to_contain_text("You both changed the same place")
        save.click()
        expect(page).to_have_url(f"/r/{ref}")
    assert owner.read(ref).body == "Web: 443\nWeb: 8080\n\nMail: 25\nDNS: 53"
