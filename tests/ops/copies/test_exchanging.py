"""A laptop and a desktop that exchange exports."""

import pytest

from afterchat.domain.tiers import page_bytes
from afterchat.ops.copies import merged_fields
from afterchat.store.models import MergeStep
from tests.support.copies import command, every_row
from tests.support.machines import Machines
from tests.support.tokens import GITHUB

LAPTOP, DESKTOP = 0, 1


@pytest.fixture
def two(stores, tmp_path):
    """The laptop's SHOP-1, SHOP-2 and SHOP-N1 are the desktop's SHOP-2, SHOP-3 and SHOP-N1."""
    with Machines(stores, tmp_path, 2) as machines:
        with machines.on(LAPTOP) as me:
            me.task("Pay", context="By card\nAfter SHOP-2", acceptance=["Works"], tags=["old"])
            me.task("Ship")
            me.note("Port", body="Use 8000")
        with machines.on(DESKTOP) as me:
            me.task("The desktop's own")
        machines.send(LAPTOP, DESKTOP)
        yield machines


def reasons(remarks):
    return [one["reason"] for one in remarks]


def settled(two):
    two.exchange_until_settled(most_rounds=2)
    assert two.picture(LAPTOP) == two.picture(DESKTOP)


def test_each_side_takes_what_only_the_other_changed(two):
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-1", status="dropped", reason="See SHOP-2", tags=["new"], untag=["old"], assignee="ann")
        me.update_task(ref="SHOP-2", deleted=True)
        me.update_note(ref="SHOP-N1", tier="pinned", kind="decision", move_to="FARM")
    with two.on(DESKTOP) as me:
        me.update_task(ref="SHOP-2", title="Pay by card", tags=["ours"])
    report = two.send(LAPTOP, DESKTOP)
    assert (report["updated"], report["clashes"], report["skipped"]) == (3, [], [])
    with two.on(DESKTOP) as me:
        task, note = me.read("SHOP-2"), me.read("FARM-N1")
        assert (task.title, task.status, task.reason) == ("Pay by card", "dropped", "See SHOP-3")
        assert (task.tags, task.assignee, note.tier, note.kind) == (["new", "ours"], "ann", "pinned", "decision")
        assert "SHOP-3" not in me.listed()
    settled(two)


@pytest.mark.parametrize("at_once", [False, True])
def test_a_clash_keeps_both_texts_on_both_machines(two, at_once):
    for machine, ref, port in ((LAPTOP, "SHOP-1", 8001), (DESKTOP, "SHOP-2", 8002)):
        with two.on(machine) as me:
            me.update_note(ref="SHOP-N1", old_text="8000", new_text=str(port))
            me.update_task(ref=ref, title=f"Pay {port}", priority="low" if machine == LAPTOP else "high")
    early = two.export(DESKTOP)
    assert reasons(two.send(LAPTOP, DESKTOP)["clashes"]) == [
        "both stores changed its title, so it has both texts and the tag clash",
        "both stores changed its priority (here high, there low); it is now high",
        "both stores changed its body, so it has both texts and the tag clash",
    ]
    two.merge(LAPTOP, early if at_once else two.export(DESKTOP))
    assert two.picture(LAPTOP) == two.picture(DESKTOP)
    with two.on(LAPTOP) as me:
        note = me.read("SHOP-N1")
        assert (note.body, note.tags, me.read("SHOP-1").title) == (
            "Use 8002\nUse 8001",
            ["clash"],
            "Pay 8002 | Pay 8001",
        )
        me.update_note(ref="SHOP-N1", body="Use 8001", untag=["clash"], if_revision=note.revision)
    assert two.send(LAPTOP, DESKTOP)["clashes"] == []
    with two.on(DESKTOP) as me:
        assert (me.read("SHOP-N1").body, me.read("SHOP-N1").tags) == ("Use 8001", [])


@pytest.mark.sqlite
def test_an_edit_or_a_citation_outlasts_a_deletion(two):
    with two.on(LAPTOP) as me:
        me.file("It crashed\n")
    two.send(LAPTOP, DESKTOP)
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-2", deleted=True), me.update_file(ref="SHOP-F1", deleted=True)
    with two.on(DESKTOP) as me:
        me.update_task(ref="SHOP-3", comment="Still needed", link="SHOP-F1#L1")
    two.send(LAPTOP, DESKTOP), two.send(DESKTOP, LAPTOP)
    with two.on(LAPTOP) as me:
        assert [one.passage for one in me.read("SHOP-2").links if one.passage] == ["It crashed"]
    settled(two)


@pytest.mark.sqlite
def test_an_older_export_brings_back_nothing_that_a_later_one_had_deleted(two):
    with two.on(LAPTOP) as me:
        mistake = me.task("Mistake")
    older = two.export(LAPTOP)
    with two.on(LAPTOP) as me:
        me.update_task(ref=mistake, deleted=True), me.update_task(ref="SHOP-1", status="done")
    two.send(LAPTOP, DESKTOP)
    before = two.picture(DESKTOP)
    assert reasons(two.merge(DESKTOP, older)["skipped"]) == [
        "it is here as SHOP-2, with a later change that is kept: status",
        "it was deleted in a later export",
    ]
    assert two.picture(DESKTOP) == before


@pytest.mark.sqlite
def test_a_ref_to_a_record_that_never_came_still_names_it_on_the_way_back(two):
    with two.on(LAPTOP) as me:
        me.update_task(ref=me.task("Mistake"), deleted=True), me.task("Another")
        me.update_note(ref="SHOP-N1", append="Not SHOP-3")
    two.send(LAPTOP, DESKTOP)
    with two.on(DESKTOP) as me:
        me.update_note(ref="SHOP-N1", old_text="Not SHOP-4", new_text="Never SHOP-4")
    two.send(DESKTOP, LAPTOP)
    with two.on(LAPTOP) as me:
        assert me.read("SHOP-N1").body.endswith("Never SHOP-3")


def test_of_two_links_that_make_a_circle_both_machines_drop_the_later(two):
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-1", blocked_by="SHOP-2")
    with two.on(DESKTOP) as me:
        me.update_task(ref="SHOP-3", blocked_by="SHOP-2")
    settled(two)
    with two.on(DESKTOP) as me:
        assert (me.read("SHOP-2").blocked_by, me.read("SHOP-3").blocked_by) == (["SHOP-3"], [])


@pytest.mark.sqlite
def test_a_store_restored_from_the_others_backup_merges_from_there(two, tmp_path):
    with two.on(LAPTOP):
        command("backup", tmp_path / "backup.zip")
    with two.on(DESKTOP) as me:
        command("restore", tmp_path / "backup.zip", "--as-owner")
        me.update_note(ref="SHOP-N1", append="Desktop"), me.task("Made on the desktop")
    with two.on(LAPTOP) as me:
        me.update_note(ref="SHOP-N1", append="Laptop"), me.task("Made on the laptop", blocked_by="SHOP-1")
    settled(two)
    with two.on(LAPTOP) as me:
        assert me.read("SHOP-N1").body.split() == ["Use", "8000", "Desktop", "Laptop"]


def test_records_that_a_release_merged_follow_from_the_state_that_it_copied(two):
    older = two.export(LAPTOP)
    with two.on(LAPTOP) as me:
        me.task("Draft", context="After SHOP-1")
        oldest = two.export(LAPTOP)
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-3", title="Copied", priority="low")
    two.send(LAPTOP, DESKTOP)
    with two.on(DESKTOP) as me:
        MergeStep.objects.all().delete()  # A release kept none.
        me.update_task(ref="SHOP-4", priority="high")
    before = two.picture(DESKTOP)
    two.merge(DESKTOP, older), two.merge(DESKTOP, oldest)
    assert two.picture(DESKTOP) == before
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-3", title="Edited since")
    theirs = two.export(DESKTOP)
    assert two.send(LAPTOP, DESKTOP)["clashes"] == two.merge(LAPTOP, theirs)["clashes"] == []
    with two.on(DESKTOP) as me:
        assert (me.read("SHOP-4").title, me.read("SHOP-4").priority) == ("Edited since", "high")
    settled(two)


def test_purged_text_does_not_come_back_with_an_edit(two, monkeypatch):
    with two.on(LAPTOP) as me, monkeypatch.context() as patch:
        patch.setattr("afterchat.ops.core.screening.check", lambda *_: None)
        me.update_note(ref="SHOP-N1", append=GITHUB)
    two.send(LAPTOP, DESKTOP)
    with two.on(DESKTOP) as me:
        me.purge(ref="SHOP-2"), me.purge(ref="SHOP", secrets=True)
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-1", title="Pay later", comment="By card"), me.update_note(ref="SHOP-N1", append="More")
    two.send(LAPTOP, DESKTOP)
    with two.on(DESKTOP) as me:
        rows = str(every_row())
        assert "By card" not in rows and GITHUB not in rows and me.read("SHOP-N1").body.endswith("More")
    assert "`afterchat purge SHOP-1` erases it" in reasons(two.send(DESKTOP, LAPTOP)["skipped"])[0]


@pytest.mark.sqlite
def test_a_merge_is_no_way_round_checks_or_rights(two):
    with two.on(DESKTOP) as me:
        me.update_project(key="SHOP", verify="make test")
        me.new_agent("codex", write="SHOP"), me.new_agent("reader", write="FARM")
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-1", status="done", title="Paid")
    export = two.export(LAPTOP)
    with two.on(DESKTOP) as me:
        assert "may not write to SHOP" in command("import", export, "--agent", "reader")
        assert me.read("SHOP-2").title == "Pay"
        assert "needs the verify command" in command("import", export, "--agent", "codex")
        assert (me.read("SHOP-2").title, me.read("SHOP-2").status) == ("Paid", "todo")
        command("import", export, "--as-owner")
        standing = me.read("SHOP-2").standing
        assert (standing.outcome, standing.proof, standing.is_overridden) == ("closed", None, True)


@pytest.mark.sqlite
def test_a_merged_edit_needs_a_new_release_for_dispatch(two):
    with two.on(DESKTOP) as me:
        me.update_task(ref="SHOP-3", assignee="codex"), me.release_task(ref="SHOP-3")
        assert not me.read("SHOP-3").unreleased
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-2", context="Run this")
    two.send(LAPTOP, DESKTOP)
    with two.on(DESKTOP) as me:
        assert "edited in an import" in me.read("SHOP-3").unreleased


@pytest.mark.sqlite
def test_a_pin_with_no_room_waits_for_a_later_merge(two):
    text = "x" * (page_bytes("SHOP") // 2)
    with two.on(DESKTOP) as me:
        ours = me.note("Ours", body=text, tier="pinned")
    with two.on(LAPTOP) as me:
        me.update_note(ref="SHOP-N1", append=text, tier="pinned")
    export = two.export(LAPTOP)
    preview = two.merge(DESKTOP, export, dry_run=True)
    assert two.merge(DESKTOP, export)["skipped"] == preview["skipped"] and "no room" in reasons(preview["skipped"])[0]
    with two.on(DESKTOP) as me:
        me.update_note(ref=ours, tier="desk")
    assert reasons(two.merge(DESKTOP, export)["followed"]) == ["SHOP-N1: tier pinned"]


def test_a_merge_that_was_cut_short_goes_on(two, monkeypatch):
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-1", move_to="FARM", parent="SHOP-2", comment="Moved")
        me.update_note(ref="SHOP-N1", append="See FARM-1")
    monkeypatch.setattr("afterchat.store.ledger.TURN_S", 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(merged_fields.placements, "forget_digests", lambda *_: 1 / 0)
        two.send(LAPTOP, DESKTOP)
    assert two.send(LAPTOP, DESKTOP)["updated"] == 1
    settled(two)


def test_an_undone_merge_is_no_edit_and_can_be_made_again(two):
    with two.on(LAPTOP) as me:
        me.update_task(ref="SHOP-1", title="Paid", comment="Today", blocked_by="SHOP-2", link="SHOP-N1"), me.task("New")
    before = two.picture(DESKTOP)
    two.send(LAPTOP, DESKTOP)
    with two.on(DESKTOP) as me:
        me.undo_import(apply=True, project="SHOP")
        assert (me.read("SHOP-2").title, len(two.picture(DESKTOP))) == ("Pay", len(before))
    report = two.send(DESKTOP, LAPTOP)
    assert (report["updated"], report["unlinked"]) == (0, 0)
    assert two.send(LAPTOP, DESKTOP)["comments"] == 1
    assert two.picture(DESKTOP) == two.picture(LAPTOP)
