"""A text or a file that looks as if it held a secret."""

import pytest
from playwright.sync_api import expect

from tests.support.pages import faults, looking
from tests.support.processes import serving
from tests.support.signing_in import browser
from tests.support.tokens import ANTHROPIC, GITHUB

pytestmark = pytest.mark.sqlite
ANYWAY = "Not a secret: save anyway"


def test_a_refused_text_stays_and_can_be_saved_anyway(owner, codex):
    question = codex.note("Which token?", kind="question")
    with looking(owner, "/notes/new?project=SHOP") as page:
        body, error = page.locator("[name=body]"), page.locator(".error")
        anyway = page.get_by_role("button", name=ANYWAY)
        body.fill(f"An example:\n{GITHUB}")
        page.get_by_label("Title").fill("Tokens")
        page.keyboard.press("Control+Enter")
        expect(error).to_contain_text("line 2 of “Text” has what looks like a secret")
        expect(error).to_contain_text("Settings, Credentials")
        assert "--not-a-secret" not in error.inner_text()
        expect(body).to_have_value(f"An example:\n{GITHUB}")
        assert owner.listed(type="note") == [question]
        # The offer was for the text that was refused.
        page.keyboard.type("!")
        expect(anyway).to_have_count(0)
        page.keyboard.press("Control+Enter")
        anyway.click()
        expect(page).to_have_url("/r/SHOP-N2")

        page.get_by_role("link", name="Today").click()
        page.get_by_label("Your answer").fill(ANTHROPIC)
        page.keyboard.press("Control+Enter")
        anyway.click()
        expect(page.locator("#toasts")).to_contain_text("is answered")

        page.get_by_role("link", name="Board").click()
        page.get_by_label("A new task").fill(f"Rotate {GITHUB}")
        page.keyboard.press("Enter")
        anyway.click()
        page.locator(".column").get_by_role("link", name="Rotate").click()
        page.locator("#set-status select").select_option("dropped")
        page.locator("#reason input").fill(f"It is {ANTHROPIC}")
        page.keyboard.press("Enter")
        anyway.click()
        expect(page.locator("#toasts")).to_contain_text("dropped")

        page.get_by_role("link", name="Files").click()
        page.set_input_files("[type=file]", {"name": "a.txt", "mimeType": "text/plain", "buffer": GITHUB.encode()})
        expect(error).to_contain_text("line 1 of a.txt has what looks like a secret")
        assert "afterchat" not in error.inner_text()
        assert owner.listed(type="file") == []
        assert faults(page) == []
        anyway.click()
        expect(page.locator("#toasts")).to_contain_text("a.txt is SHOP-F1")
    assert owner.read("SHOP-N2").body == f"An example:\n{GITHUB}"
    assert owner.read("SHOP-N3").body == ANTHROPIC


def test_a_plain_form_gets_its_text_back_with_the_offer(owner):
    ref = owner.task()
    with serving("--no-runner") as server, browser(server, owner) as person:
        refused = person.submit(f"/change/{ref}", comment=f"Use {GITHUB}")
        assert f"Use {GITHUB}</textarea>" in refused.text
        assert f'<button name="not_a_secret" value="yes">{ANYWAY}' in refused.text
        assert owner.read(ref).entries == []
        assert person.submit(f"/change/{ref}", comment=f"Use {GITHUB}", not_a_secret="yes").status_code == 302
    assert owner.read(ref).entries[0].text == f"Use {GITHUB}"
