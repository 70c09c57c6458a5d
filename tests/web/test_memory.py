import pytest
from django.conf import settings
from django.test import Client

from afterchat.ops.views import audit
from afterchat.store.models import Actor

pytestmark = pytest.mark.sqlite


def test_the_findings_offer_the_older_records_that_they_left_out(owner, monkeypatch):
    twins = [owner.note(f"Carts are kept in PostgreSQL and never in Redis, {n}") for n in ("friends", "folks")]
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
