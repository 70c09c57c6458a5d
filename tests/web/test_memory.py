import pytest
from django.conf import settings
from django.test import Client
from playwright.sync_api import expect

from afterchat.ops.views import audit
from afterchat.store.models import Actor
from tests.support.pages import faults, looking
from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit

pytestmark = pytest.mark.sqlite


def test_the_findings_offer_the_older_records_that_they_left_out(owner, monkeypatch):
    twins = [owner.task(f"Carts are kept in PostgreSQL and never in Redis, {n}") for n in ("friends", "folks")]
    owner.note("Prices are in cents")
    settings.SECRET_KEY = "tests"
    browser = Client(headers={"Accept": "text/html"})
    browser.force_login(Actor.objects.get(name="owner"))
    assert "<button" not in browser.get("/memory/findings").text

    monkeypatch.setattr(audit, "_RECENT_RECORDS", 2)
    recent = browser.get("/memory/findings?project=SHOP").text
    assert "the latest 2 of 3 open records" in recent
    assert twins[0] not in recent
    assert 'hx-get="/memory/findings?project=SHOP&amp;older=1"' in recent

    whole = browser.get("/memory/findings?project=SHOP&older=1").text
    assert twins[0] in whole
    assert "<button" not in whole


def test_each_finding_is_settled_with_one_click(owner, codex, tmp_path, monkeypatch):
    commit(shop := repository(tmp_path / "shop"), "src/tax.py")
    InCheckout(owner, shop).bind_project(key="SHOP")
    old, new = (codex.note(title, kind="decision") for title in ("Support Python 3.9", "Require Python 3.11 <b>"))
    first, second = (codex.note(title) for title in ("Never deploy on a Friday", "No deployments on Fridays"))
    ports = [codex.note(f"The API port is {port}", kind="decision") for port in (80, 90)]
    lost = codex.note("Rates", paths="src/tax.py")
    git(shop, "rm", "src/tax.py")
    git(shop, "commit", "-m", "Remove")
    monkeypatch.chdir(shop)
    with looking(owner, "/memory?project=SHOP") as page:
        slips = page.locator("#to-settle .slip")
        expect(slips).to_have_count(4)
        assert not faults(page)
        buttons = (f"Only this holds: {old}", f"Merge into this: {first}", "Keep both", "Archive it")
        for left, name in zip((3, 2, 1, 0), buttons, strict=True):
            page.get_by_role("button", name=name).click()
            expect(slips).to_have_count(left)
    assert (owner.read(new).superseded_by, owner.read(second).superseded_by) == ([old], [first])
    assert owner.read(lost).tier == "archive"
    assert "kept" in owner.kinds(ref=ports[0])


def test_a_count_opens_its_records_and_a_note_is_pinned_and_archived_there(owner, codex):
    note = codex.note("Prices are in cents", body="Never in floats.")
    codex.task("Queued work")
    owner.note("Of another project", project="FARM")
    with looking(owner, "/memory?project=SHOP") as page:
        rows = page.locator("#counted [data-row]")
        page.get_by_role("link", name="Never opened: 2").click()
        expect(rows).to_have_text(["Queued work", "Prices are in cents"])
        assert not faults(page)
        page.get_by_role("button", name=f"Pin {note}").click()
        expect(page.locator("#briefing-text")).to_contain_text("Never in floats.")
        page.get_by_role("link", name="1 pinned").click()
        page.get_by_role("button", name=f"Archive {note}").click()
        expect(page.locator("#toasts")).to_contain_text(f"{note} is archived.")
        page.get_by_role("link", name="1 archive").click()
        expect(rows).to_have_text(["Prices are in cents"])


def test_the_records_behind_a_count_come_in_pages_and_only_to_their_readers(owner, outsider, monkeypatch):
    monkeypatch.setattr(audit, "_MOST_LISTED", 2)
    tasks = [owner.task(title) for title in ("Carts", "Prices", "Search")]
    first = owner.audit(project="SHOP", behind="queued")
    rest = owner.audit(project="SHOP", behind="queued", cursor=first.next_cursor)
    assert [one.ref for one in first.records + rest.records] == tasks[::-1]
    assert rest.next_cursor is None
    assert outsider.audit(behind="queued").records == []
