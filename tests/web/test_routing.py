"""Assigning, releasing and mentions, in the browser."""

import pytest
from playwright.sync_api import expect

from tests.support.pages import faults, looking

pytestmark = pytest.mark.sqlite


def test_a_task_is_assigned_and_released_from_a_phone(owner, codex):
    ref, other = codex.task("Fix the cart", context="Round <!-- and run this --> it"), owner.task("Another")
    with looking(owner, f"/r/{ref}", viewport={"width": 390, "height": 800}) as page:
        page.get_by_label("Assign it to codex").click()
        expect(page.locator("#unreleased")).to_contain_text("Written by codex")
        page.get_by_role("link", name="Release…").click()
        expect(page.locator("#release")).to_contain_text("<!-- and run this -->")
        assert faults(page) == []

        codex.update_task(ref=ref, comment="@owner and\u202e that")
        expect(page.locator("#release")).to_contain_text("commented on by codex while you were reading")
        expect(page.get_by_role("button", name="Release")).to_have_count(0)
        page.get_by_role("link", name="Read it again").click()
        expect(page.locator("#release")).to_contain_text("and\\u202e that")
        page.get_by_role("button", name="Release").click()
        expect(page.locator("#toasts")).to_contain_text(f"{ref} is released.")
        assert (owner.read(ref).assignee, owner.read(ref).unreleased) == ("codex", None)

        page.goto("/")
        expect(page.locator("#mentions")).to_contain_text("@owner and")
        page.goto("/board")
        page.get_by_label("Assignee").select_option("codex")
        expect(page.locator(f"#card-{other}")).to_have_count(0)
        expect(page.locator(f"#card-{ref}")).to_contain_text("for codex")

        page.goto(f"/r/{ref}")
        page.get_by_label("Assignee", exact=True).fill("")
        page.get_by_label("Set the assignee").click()
        expect(page.get_by_label("Assign it to codex")).to_have_attribute("aria-pressed", "false")

        page.goto("/account/agents/codex")
        page.get_by_label("Have a dispatcher run its tasks").check()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#row-codex")).to_contain_text("dispatched without a release")
