"""Who did what. tests/histories/ plays many more of these, against every face."""

from datetime import timedelta

import pytest

from tests.support.processes import git
from tests.support.work import commit, let_time_pass

FAILED = [{"criterion": 2, "result": "fail", "evidence": "It rounds down"}]
PASSED = [{"criterion": number, "result": "pass", "evidence": "Seen"} for number in (1, 2)]


def told(actor, ref):
    found = actor.read(ref).standing
    return found.outcome, found.actor, found.words, found.git and found.git.head, found.proof


@pytest.fixture
def ref(owner, builder):
    owner.update_project(key="SHOP", verify="true", require_review=True)
    ref = builder.worked(acceptance=["Fast", "Right"])
    builder.finish_work(outcome="completed", summary="Built")
    return ref


def test_a_later_run_takes_nothing_from_an_earlier_one(builder, claude, in_worktree):
    ref = builder.worked()
    builder.finish_work(outcome="blocked", summary="No key", next_action="Get one")
    other = in_worktree(claude, "other")
    other.start_work(task=ref)
    head = commit(other.folder, "more.py")
    other.log_work(kind="handover", text="Half", next_action="The rest")
    assert told(builder, ref) == ("handover", "claude", "Half", head, None)


def test_a_review_and_its_overruling_stand_beside_the_finish(owner, claude, shop, in_worktree, ref):
    finish = ("completed", "codex", "Built", git(shop, "rev-parse", "HEAD"), "verified")
    in_worktree(claude, "elsewhere", "HEAD~").review_work(task=ref, verdicts=PASSED, summary="Good")
    assert (told(owner, ref), "accepted by claude 'Good'" in owner.text("get", refs=ref)) == (finish, True)
    owner.overrule_verdict(task=ref, result="fail", why="It is slow")
    text = owner.text("history", summary=True)
    assert ("claude's review was overruled by owner, to fail 'It is slow'" in text, "accepted" in text) == (True, False)
    owner.overrule_verdict(task=ref, result="pass", why="My laptop was")
    assert (told(owner, ref), owner.read(ref).merge.state) == (finish, "merged")


@pytest.mark.sqlite
def test_sending_back_passes_nothing_and_closing_by_hand_then_proves_nothing(owner, claude, ref):
    assert "missing for 1" in claude.refused("review_work", task=ref, verdicts=FAILED)
    owner.review_work(task=ref, verdicts=FAILED)
    assert "pass" not in owner.read(ref).entries[-1].text
    owner.update_task(ref=ref, status="done", reason="Good enough")
    assert (told(owner, ref), owner.read(ref).merge.state) == (
        ("closed", "owner", "Good enough", None, None),
        "unknown",
    )


@pytest.mark.sqlite
def test_a_silent_run_has_its_worktrees_commit(owner, builder, shop):
    ref = builder.started()
    head = commit(shop, "late.py")
    let_time_pass(3)
    assert told(builder, ref) == told(owner, ref) == ("silent", "codex", "", head, None)


def test_the_news_pairs_each_deed_with_its_own_actor_and_time(owner, codex, claude, time_machine):
    ref = owner.task()
    claude.briefing()
    other = owner.task("Made since")
    time_machine.move_to(owner.read(ref).created_at + timedelta(hours=5), tick=True)
    codex.start_work(task=other)
    codex.finish_work(outcome="completed")
    time_machine.shift(timedelta(hours=2))
    claude.update_task(ref=other, comment="Thanks")
    assert "(finished by codex, 2 h ago)" in claude.text("briefing")


def test_history_finds_a_decision_however_it_was_made(codex):
    codex.start_work(task=(ref := codex.task()))
    codex.log_work(kind="decision", text="Logged", why="So")
    codex.note("Saved", kind="decision", link=ref)
    codex.update_note(ref=codex.note("Changed into one"), kind="decision")
    codex.note("No decision", link=ref)
    assert [one.words for one in codex.history(event="decision").events] == ["Logged", "Saved", "Changed into one"]
    assert [one.words for one in codex.history(event="decision", ref=ref).events] == ["Logged", "Saved"]
