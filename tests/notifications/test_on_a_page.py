import pytest
from playwright.sync_api import expect

from tests.support.cast import off_the_loop
from tests.support.inbox import told
from tests.support.pages import faults, looking

pytestmark = pytest.mark.sqlite


def test_a_channel_is_added_tested_and_removed_and_its_link_leads_to_the_form(owner, codex, inbox):
    with looking(owner, "/account") as page:
        page.get_by_label("Address").fill(inbox.url)
        page.get_by_role("button", name="Add channel").click()
        expect(page.locator("#channel-1")).to_contain_text("Nothing sent yet")
        expect(page.get_by_label("Address")).to_have_value("")
        inbox.status = 404
        page.get_by_role("button", name="Test channel 1").click()
        expect(page.locator("#toasts")).to_contain_text("the service answered 404")
        page.reload()
        expect(page.locator("#channel-1")).to_contain_text("the service answered 404")
        assert "s3cret" not in page.content()
        assert faults(page) == []
        page.get_by_role("button", name="Remove channel 1").click()
        expect(page.locator("#channel-1")).to_have_count(0)

        owner.add_channel(command="exit 0")
        codex.note("Why?", kind="question")
        page.goto(off_the_loop(told)[0]["url"])
        expect(page.locator(":target").get_by_label("Your answer")).to_be_visible()
