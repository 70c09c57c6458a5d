"""A clock that is set back, or was ahead for a time."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone
from oauth2_provider.models import AccessToken, RefreshToken

from afterchat.errors import TooMany
from afterchat.ops.core import event_queries
from afterchat.request_limits.throttle import Throttle
from afterchat.store.models import Token
from tests.support.processes import serving
from tests.support.signing_in import App, bearer_status, browser


@pytest.fixture
def set_clock(monkeypatch):
    now = timezone.now
    return lambda **off: monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(**off))


def test_nothing_from_before_it_was_set_back_is_missed_or_taken_for_a_repeat(owner, codex, set_clock, monkeypatch):
    monkeypatch.setattr(event_queries, "_OUT_OF_ORDER", 1)
    set_clock(hours=2)
    first = codex.note("Same")
    owner.catch_up()
    set_clock(hours=1)
    second = codex.note("Same")
    since = timezone.now() - timedelta(minutes=1)
    assert [event.ref for event in owner.history(project="SHOP", since=since.isoformat()).events] == [first, second]
    assert [one.ref for one in owner.catch_up().changes] == [second]
    assert first != second


def test_a_cause_counts_though_it_is_dated_before_the_work_began(codex, set_clock):
    task = codex.task()
    codex.log_work(task=task, kind="decision", text="From before the work", why="So")
    set_clock(days=1)
    codex.start_work(task=task, profile="debugging")
    set_clock()
    assert not codex.check_work(task=task).passes
    codex.log_work(kind="decision", text="The cause", why="So")
    assert codex.check_work(task=task).passes


def test_a_time_that_is_still_to_come_is_told_as_one(owner, codex, set_clock):
    task = owner.task()
    set_clock(days=3, hours=1)
    codex.start_work(task=task)
    set_clock()
    assert "last heard 3 d ahead of this clock" in owner.refused("start_work", task=task)
    assert ("clock", "warn") in [(one.name, one.result) for one in owner.diagnose().findings]


@pytest.mark.sqlite
def test_a_limit_on_rate_does_not_last_longer(monkeypatch):
    throttle, now = Throttle("1 per minute", "tries against the clock"), time.time
    throttle.count("a")
    monkeypatch.setattr(time, "time", lambda: now() - 3600)
    throttle.count("a")
    with pytest.raises(TooMany, match="60 seconds"):
        throttle.count("a")


@pytest.mark.sqlite
def test_an_app_can_be_connected_again_and_a_timeline_keeps_its_order(owner, set_clock):
    task = owner.task()
    owner.update_task(ref=task, comment="Said first")
    set_clock(days=-1)
    owner.update_task(ref=task, comment="Said second")
    set_clock()
    with serving("--no-runner") as server, browser(server, owner) as page:
        assert "Said second" in page.get(f"/r/{task}").text.partition("Said first")[2]
        old = (app := App(server)).connect(page)
        ahead = timezone.now() + timedelta(days=1)
        Token.objects.update(created_at=ahead)
        AccessToken.objects.update(created=ahead), RefreshToken.objects.update(created=ahead)
        new = app.connect(page)
        assert [bearer_status(server, one["access_token"]) for one in (old, new)] == [401, 200]
