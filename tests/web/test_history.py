from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.pages import faults, looking

pytestmark = pytest.mark.sqlite


def test_the_controls_show_what_filters_and_an_agent_is_undone_after_a_preview(owner, codex, time_machine):
    now = datetime.now(UTC)
    for hour, title in ((14, "Late on the first"), (16, "Early on the second")):
        time_machine.move_to(datetime(2020, 3, 1, hour, tzinfo=UTC))
        owner.note(title)
    time_machine.move_to(now)
    seen = codex.note("Seen in the preview")
    with looking(owner, "/history?since=4h", timezone_id="Asia/Tokyo") as page:
        expect(page.locator("#filter-since option:checked")).to_have_text("Last 4h")
        sent = []
        page.on("request", lambda request: "hx-request" in request.headers and sent.append(request.url))
        page.get_by_label("Of one ref").fill(seen)
        page.keyboard.press("Enter")
        expect(page.locator(".deed")).to_have_count(1)
        page.go_back()
        expect(page).to_have_url(page.url.partition("?")[0] + "?since=4h")

        page.get_by_role("link", name="Clear").click()
        expect(page.locator("#filter-since")).to_have_value("")
        page.get_by_label("From", exact=True).fill("2020-03-01")
        page.get_by_label("to", exact=True).fill("2020-03-01")
        page.get_by_role("button", name="Show").click()
        expect(page.locator(".deed q")).to_have_text(["Late on the first"])
        expect(page.locator("#filter-since option:checked")).to_have_text("These dates")
        assert len([address for address in sent if f"ref={seen}" in address]) == 1

        page.goto("/history?actor=codex")
        page.get_by_role("link", name="Undo its changes").click()
        expect(page.locator(f"#row-{seen}")).to_contain_text("Seen in the preview")
        assert not faults(page)
        unseen = codex.note("Written after the preview")
        assert not owner.read(seen).deleted
        page.get_by_role("button", name="Reverse the changes to 1 record").click()
        expect(page.locator("main")).to_contain_text("Its changes to 1 record are reversed.")
        assert (owner.read(seen).deleted, owner.read(unseen).deleted) == (True, False)

        page.locator(f"#row-{seen} .title").click()
        page.get_by_role("button", name="Restore").click()
        expect(page.locator("#toasts")).to_have_text(f"{seen} is restored.")

        owner.revoke_agent(name="codex")
        page.goto("/settings/agents")
        page.get_by_text("Revoked agents and apps").click()
        page.get_by_role("link", name="Undo the changes of codex").click()
        expect(page.locator(f"#row-{unseen}")).to_be_visible()
