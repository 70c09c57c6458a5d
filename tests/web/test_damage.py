"""What the pages say of a damaged ledger, and of their own failures."""

import pytest
from django.conf import settings
from django.test import Client

from afterchat.store import engine
from afterchat.store.models import Actor, Event, Record
from afterchat.web.views import history, notes
from tests.support.databases import drop_ledger_guards, sql

BROWSER = {"Accept": "text/html,application/xhtml+xml"}


@pytest.fixture
def browser(owner):
    settings.SECRET_KEY = "tests"
    client = Client(headers=BROWSER, raise_request_exception=False)
    client.force_login(Actor.objects.get(name="owner"))
    return client


def test_history_stays_red_until_a_whole_check_passes(owner, browser, monkeypatch):
    monkeypatch.setattr(history, "_CHECKED_UNASKED", 1)
    old = owner.note("Old")
    owner.note("New")
    Record.objects.filter(ref=old).update(title="Forged")
    assert "Latest 1 valid" in browser.get("/history/validity").text
    assert "Ledger not valid" in browser.get("/history/validity?all=1").text
    Record.objects.filter(ref=old).update(title="Old")
    assert f"{old}, which it made" in browser.get("/history/validity").text
    assert "Ledger valid" in browser.get("/history/validity?all=1").text
    assert "Latest 1 valid" in browser.get("/history/validity").text


def test_a_damaged_event_spoils_only_its_own_row(owner, codex, browser):
    sound, spoiled = codex.task("Sound work"), codex.task("Spoiled work", needs_review=True)
    dispatched = owner.task("Dispatched work")
    for task, report in ((sound, "All is well"), (spoiled, "Half of it")):
        codex.start_work(task=task)
        codex.finish_work(outcome="completed", summary=report)
    owner.review_work(task=spoiled, verdicts=[{"result": "fail", "evidence": "Wrong"}])
    assert "Review: sent back" in browser.get(f"/r/{spoiled}").text
    note = codex.note("Spoiled note")
    night = owner.start_night(project="SHOP", ready=True, takes_unassigned=True, key="a" * 32).number
    run = owner.dispatch_task(task=dispatched, night=night, key="b" * 32, builder="builder").number
    owner.log_harness_step(run=run, task=dispatched, step="build", result="crash", night=night)
    review = Event.objects.get(kind="review").number
    numbers = f"{review}, {Event.objects.get(ref=note).number}, {Event.objects.get(kind='harness_step').number}"

    owner.damages_the_ledger = True
    drop_ledger_guards()
    unreadable = "time = '2026-13-45 00:00:00'" if engine.is_sqlite() else "time = 'infinity'"
    for damage in ("facts = '{}'", "facts = '[]', git = '7'", unreadable):
        sql(f"UPDATE store_event SET {damage} WHERE number IN ({numbers})")
        pages = {path: browser.get(path) for path in ("/", "/history", "/harness", "/memory", f"/r/{spoiled}")}
        assert {page.status_code for page in pages.values()} == {200}, damage
        assert "All is well" in pages["/"].text
        assert f"Event {review} is damaged" in pages["/"].text
        assert "All is well" in pages["/history"].text
        assert pages["/history"].text.count("data-damaged") == 3
        assert "Half of it" in pages[f"/r/{spoiled}"].text
        assert f"Event {review} is damaged, so this task's outcome" in pages[f"/r/{spoiled}"].text
    sql(f"UPDATE store_event SET facts = '{{}}' WHERE number = {run}")
    assert f"so run {run} cannot be shown" in browser.get("/harness").text
    assert "damaged event" in owner.read(dispatched).unreleased
    assert f"event {review} is damaged" in browser.get("/account/agents/codex/undo").text
    assert f"unknown, since event {review} is damaged" in codex.text("get", refs=[spoiled])


def test_a_browser_gets_a_page_and_a_program_gets_json(browser, monkeypatch):
    monkeypatch.setattr(notes, "asked", lambda *_: 1 / 0)
    too_many_fields = "&".join(["a=1"] * (settings.DATA_UPLOAD_MAX_NUMBER_FIELDS + 1))
    for path, status in (("/notes", 500), ("/seen", 405), (f"/board?{too_many_fields}", 400)):
        for headers in ({}, {"HX-Request": "true", "HX-Request-Type": "full"}):
            page = browser.get(path, headers=headers)
            assert (page.status_code, "<h1>That did not work" in page.text) == (status, True)
    assert browser.get("/notes", headers={"Accept": "*/*"}).json()["error"]["code"] == "fault"
