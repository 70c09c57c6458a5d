import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from afterchat.harness import replies, usage_limits

pytestmark = pytest.mark.sqlite
PRAGUE = ZoneInfo("Europe/Prague")
# A Thursday, at 23:30 in Prague.
NOW = datetime(2026, 12, 31, 22, 30, tzinfo=UTC)
# Like Claude Code, it reports the whole conversation's cost, and holds only the new spending to its budget.
PAID_CLAUDE = r"""#!/bin/sh
while [ "$1" != --max-budget-usd ]; do shift; done
echo "$2" | awk '{print ($1 < 4 ? $1 : 4)}' >>"$0.spent"
awk '{all += $1} END {printf "{\"session_id\": \"a\", \"total_cost_usd\": %s}", all}' "$0.spent"
"""


def claude(text, **more):
    return json.dumps({"type": "result", "subtype": "success", "is_error": True, "result": text, **more})


def codex(text):
    return json.dumps({"type": "turn.failed", "error": {"message": text}})


@pytest.mark.parametrize(
    ("notice", "expected"),
    [
        ("You've hit your session limit · resets 11:45pm", "2026-12-31 23:45"),
        ("You've hit your session limit · resets 3:45am", "2027-01-01 03:45"),
        ("You've hit your limit · resets 6pm (America/New_York)", "2027-01-01 00:00"),
        ("You've hit your Opus limit · resets Mon 12:00am", "2027-01-04 00:00"),
        ("You've hit your weekly limit · resets Thu 9am", "2027-01-07 09:00"),
        ("You've hit your weekly limit · resets Jan 3, 10am (Europe/Prague)", "2027-01-03 10:00"),
        ("You've hit your weekly limit · resets Jan 3 at 10:30am (No/Where)", "2027-01-03 10:30"),
        ("Claude AI usage limit reached|1798761600", "2027-01-01 01:00"),
        ("You’ve hit your usage limit. Upgrade to Plus, or try again at 2:05 AM.", "2027-01-01 02:05"),
        ("You’ve hit your usage limit. Try again at Jan 2nd, 2027 3:45 PM.", "2027-01-02 15:45"),
        ("You've hit your usage limit. Try again in 2 days 3 hours 5 minutes.", "2027-01-03 02:35"),
        ("You have exhausted your capacity. Your quota will reset after 2h3m4s.", "2027-01-01 01:33"),
        # Read just after the minute that it names.
        ("You've hit your session limit · resets 11:29pm", None),
        ("You're out of usage credits", None),
        ("Usage limit reached, resets 99:99", None),
        ("Usage limit reached. Try again in 999999999999 days", None),
    ],
)
def test_a_reset_is_read_from_each_clients_notice(notice, expected):
    found = usage_limits.reset_of(notice, NOW, PRAGUE)
    assert (found and f"{found.astimezone(PRAGUE):%Y-%m-%d %H:%M}") == expected
    assert usage_limits.NOTICE.search(notice)


@pytest.mark.parametrize(
    ("printed", "errors", "expected"),
    [
        (claude("You've hit your session limit"), "", ("rate_limit", True, "You've hit your session limit")),
        (claude("Try later", api_error_status=429), "", ("rate_limit", True, "Try later (HTTP 429)")),
        (claude(None, errors=["No such session"]), "", ("crash", False, "No such session")),
        (codex("Selected model is at capacity"), "", ("rate_limit", True, "Selected model is at capacity")),
        (codex("Your key is wrong"), "A warning", ("crash", False, "Your key is wrong")),
        ("You're out of usage credits", "A warning", ("rate_limit", True, "You're out of usage credits")),
        ("", "Disk quota exceeded", ("rate_limit", False, "Disk quota exceeded")),
    ],
)
def test_a_failure_has_the_clients_own_words_and_only_its_notice_is_a_usage_limit(printed, errors, expected):
    reply = replies.read(printed, errors, 1, [])
    assert (reply.failure, reply.is_usage_limit, reply.error) == expected


def test_a_plain_run_waits_out_limits_without_using_a_retry_but_not_for_ever(shop, owner, monkeypatch):
    monkeypatch.setattr("afterchat.harness.run._MOST_LIMIT_WAITS", 3)
    shop.script(build=[*["echo You are out of usage credits; exit 1"] * 4, "echo 42 >answer"])
    quickly = ("--builder", shop.role, "--review", "none", "--retries", 0, "--retry-wait", 0)
    shop.harness("run", owner.task(), *quickly, exits=1)
    assert "still limited after 3 attempts: You are out of usage credits" in shop.run().stop_detail
    shop.harness("resume")
    assert len(shop.turns()) == 5


def test_a_reset_that_lies_past_the_limit_of_time_is_not_waited_for(shop, owner):
    shop.script(build=["echo Usage limit reached. Try again in 5 hours; exit 1"])
    shop.harness("run", owner.task(), "--builder", shop.role, "--review", "none", "--max-minutes", 60, exits=1)
    assert shop.run().stopped == "time"


def test_a_continued_conversation_is_told_only_what_is_left(shop, owner, tmp_path, monkeypatch):
    client = tmp_path / "bin/claude"
    client.parent.mkdir()
    client.write_text(PAID_CLAUDE)
    client.chmod(0o755)
    monkeypatch.setenv("PATH", str(client.parent), prepend=":")
    options = ("--builder", "claude", "--review", "none", "--context", "continued", "--plateau", 0, "--max-cost", 10)
    shop.harness("run", owner.task(), *options, exits=1)
    assert list(map(float, client.with_suffix(".spent").read_text().split())) == [4, 4, 2]
    assert (shop.run().stopped, shop.run().cost_usd) == ("cost", 10)
