from datetime import timedelta

import pytest
from django.db.models import F

from afterchat.domain.tiers import TIERS, unchecked_boxes
from afterchat.store.models import Record


def age(days, *refs):
    (Record.objects.filter(ref__in=refs) if refs else Record.objects).update(
        updated_at=F("updated_at") - timedelta(days=days)
    )


def desk(actor):
    [section] = [one for one in actor.briefing(project="SHOP").sections if one.name == "desk"]
    return [item.ref for item in section.items], section.total


def tiers(actor, *refs):
    """A list and a read judge apart, and must agree."""
    listed = {ref: tier for tier in TIERS for kind in ("task", "note") for ref in actor.listed(type=kind, tier=tier)}
    assert [listed.get(ref) for ref in refs] == [actor.read(ref).tier for ref in refs]
    return [listed.get(ref) for ref in refs]


def test_pinning_past_the_page_is_refused_with_what_to_unpin(owner, codex):
    small, large = codex.note("Small", tier="pin"), codex.note("Large", body="я" * 1400, tier="pinned")
    other, far = codex.note("Other", body="x" * 500), owner.note("Far", project="FARM", body="x" * 500, tier="pinned")
    owner.grant_agent(name="codex", write="FARM")
    for operation, arguments in [
        ("create_note", {"project": "SHOP", "title": "New", "body": "x" * 500, "tier": "pinned"}),
        ("update_note", {"ref": other, "tier": "pinned"}),
        ("update_note", {"ref": small, "append": "x" * 500}),
        ("update_note", {"ref": far, "move_to": "SHOP"}),
    ]:
        assert f"first unpin another with tier=desk: {large} (2,826 bytes) Large" in codex.refused(
            operation, **arguments
        )
    codex.update_note(ref=large, deleted=True)
    assert codex.update_note(ref=other, tier="pinned").changed == ["tier"]
    assert "3,000 bytes" in codex.refused("update_note", ref=large, deleted=False)
    assert "1,000 bytes" in owner.refused("create_note", project="GLOBAL", title="x", body="x" * 1000, tier="pinned")
    assert owner.history(ref=other, event="shelved").events[0].facts == {"tier": "pinned", "tier_before": "desk"}


def test_a_replacement_takes_over_the_pin_and_an_undo_gives_it_back(owner, codex):
    old = owner.note("Port 8000", tier="pinned")
    new = codex.note("Port 9000", supersedes=old)
    assert tiers(owner, old, new) == ["archive", "pinned"]
    assert "has been replaced" in owner.refused("update_note", ref=old, tier="pinned")
    owner.undo_agent(name="codex", since="1h", apply=True)
    assert tiers(owner, old, new) == ["pinned", None]


def test_the_desk_holds_fifteen_with_loose_ends_first_and_counts_the_rest(owner, codex):
    loose = owner.task("Closed too soon", status="done", context="- [ ] Write the docs")
    notes, queued = [owner.note(f"Note {n}") for n in range(20)], owner.task("Not begun")
    owner.update_note(ref=notes[0], append="Touched")
    assert desk(codex) == ([loose, notes[0], *notes[:6:-1]], 21)
    assert "… 6 more" in codex.text("briefing", project="SHOP")
    assert notes[1] in codex.found('"Note 1"') and tiers(codex, queued) == [None]


def test_what_is_over_or_untouched_goes_to_the_archive_and_can_still_be_found(owner, codex):
    pinned, aged, young = owner.note("Pinned", tier="pinned"), owner.note("Pangolin"), owner.note("Young")
    stalled, closed, shelved = (
        owner.task("Stalled", status="doing"),
        owner.task("Closed"),
        owner.note("Away", tier="archive"),
    )
    age(44)
    age(2, pinned, aged, stalled)
    owner.update_task(ref=closed, status="done")
    assert tiers(codex, pinned, young, aged, stalled, closed, shelved) == ["pinned", "desk", *["archive"] * 4]
    text = codex.text("briefing", project="SHOP")
    assert [ref for ref in (aged, stalled, closed, shelved) if ref in text] == [] and "4 more in the archive" in text
    assert codex.found("pangolin") == [aged]
    assert [codex.update_note(ref=ref, tier="desk").tier for ref in (aged, shelved)] == ["desk", "desk"]


def test_closing_lists_loose_ends_which_keep_it_in_view_until_each_is_settled(owner, codex):
    task = codex.task(context="- [x] Done\n- [ ] Write the docs\n- [ ] Tell sales\n- [ ] Tidy up")
    child, question = codex.task("Child", parent=task), codex.log_work(task=task, kind="question", text="Why?").ref
    said = codex.text("update_task", ref=task, status="done")
    assert all(words in said for words in (child, question, "unchecked: Write the docs; unchecked: Tell sales"))
    age(100)
    assert codex.read(task).loose_ends == ["3 unchecked boxes", f"open subtask {child}", f"open question {question}"]
    for settle in [
        lambda: codex.update_task(ref=child, status="done"),
        lambda: codex.log_work(task=task, kind="answer", text="Because"),
        lambda: codex.task("Write the docs.", link=task),
        lambda: codex.task("tidy up", context=f"From {task}"),
    ]:
        assert (desk(codex)[0][0], tiers(codex, task)) == (task, ["desk"])
        settle()
    context = codex.read(task).context.replace("Tell sales", f"Tell sales: {codex.task('Sales')}")
    codex.update_task(ref=task, context=context, if_revision=codex.read(task).revision)
    assert tiers(codex, task, question) == ["archive", "archive"]


def test_a_finish_makes_boxes_into_tasks_and_lists_those_that_are_left(codex):
    codex.start_work(task=codex.task(direction="1. [ ] Docs\n2. [ ] Sales"))
    finished = codex.finish_work(outcome="completed", loose_ends=["Docs"])
    assert finished.task.loose_ends == ["1 unchecked box"] and "loose ends: unchecked: Sales." in finished.notices[-1]


def test_a_note_with_a_box_or_a_question_does_not_age_and_imported_history_does(codex):
    notes = codex.note(body="* [ ] Ask"), codex.note("Why?", kind="question")
    assert "not archived until" in codex.text("update_note", ref=notes[0], tier="archive")
    codex.import_batch(
        project="SHOP", source="x", records=[{"id": 1, "line": 1, "title": "x", "status": "done", "text": "- [ ] a"}]
    )
    age(100)
    assert tiers(codex, *notes, "SHOP-1") == ["desk", "desk", "archive"]


@pytest.mark.sqlite
def test_a_box_is_known_as_markdown_has_it():
    text = "- [ ] a\r\n  * [ ]  b  c\n> 3) [ ] d\n- [x] no\n- [ ]\n[ ] no\nx = [ ] \n````\n```\n- [ ] no\n````\n+ [ ] e"
    assert unchecked_boxes(text) == ["a", "b c", "d", "e"]


def test_archived_rules_reach_the_runbooks_that_they_bear_on(codex):
    by_words = codex.note("Refunds must be approved twice", kind="constraint")
    by_path, elsewhere = (codex.note(f"About {path}", kind="rule", paths=path) for path in ("src/pay", "docs"))
    for n in range(70):
        codex.note(f"Filler {n}", kind="rule", body="word " * 200)
    age(100)
    text = codex.text("start_work", task=codex.task("Automate refunds"), scope="src")
    assert [f"{ref} " in text for ref in (by_words, by_path, elsewhere)] == [True, True, False]


@pytest.mark.parametrize("change", [{"deleted": True}, {"title": "Other"}, {"unlink": "SHOP-1"}])
def test_a_box_is_loose_again_when_the_task_that_settled_it_goes_away(codex, change):
    closed = codex.task(context="- [ ] Write docs", status="done")
    follow_up = codex.task("Write docs", link=closed)
    assert codex.read(closed).tier == "archive"
    codex.update_task(ref=follow_up, **change)
    assert (codex.read(closed).tier, codex.read(closed).loose_ends) == ("desk", ["1 unchecked box"])


def test_a_box_that_only_refers_to_finished_work_is_not_settled(codex):
    old = codex.task(status="done")
    assert codex.read(codex.task(context=f"- [ ] Rotate keys, as {old} says", status="done")).tier == "desk"


def test_an_undo_does_not_overfill_the_page_and_a_lost_pin_is_told_of(owner, codex):
    first = owner.note(body="x" * 2800, tier="pinned")
    codex.update_note(ref=first, tier="desk")
    second = owner.note("Another", body="y" * 2800, tier="pinned")
    assert "too long" in owner.text("undo_agent", name="codex", since="1h", apply=True)
    assert owner.listed(tier="pinned") == [second]
    wrong = codex.note("Wrong", supersedes=second)
    assert f"in place of {second}" in owner.text("update_note", ref=wrong, deleted=True)


@pytest.mark.parametrize("before", ["```x``` is a span", "```\n```python\n- [ ] in code\n```", "~~~\r\n```\r\n~~~\r"])
def test_a_box_after_code_is_counted_and_one_in_it_is_not(before):
    assert unchecked_boxes(f"{before}\n- [ ] real") == ["real"]


def test_an_old_revision_of_a_note_on_the_desk_is_not_said_to_be_archived(codex):
    from afterchat.store.models import Revision

    ref = codex.note()
    age(100), Revision.objects.update(created_at=F("created_at") - timedelta(days=100))
    assert "archive" in codex.text("get", refs=ref)
    codex.update_note(ref=ref, append="Fresh")
    assert "archive" not in codex.text("get", refs=ref, revision=1)
