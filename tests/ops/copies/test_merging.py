import pytest

from afterchat.ops.copies import merged_records
from tests.support.cast import Actor
from tests.support.copies import another_store, command, every_row


def test_an_older_export_leaves_later_edits_alone_and_says_so(owner, tmp_path):
    edited, same, note = owner.task("Edited"), owner.task("Same"), owner.note(link="SHOP-2")
    owner.update_task(ref=same, comment="Regretted")
    command("export", tmp_path / "export")
    owner.update_task(ref=edited, title="Edited later"), owner.update_note(ref=note, unlink=same)
    owner.purge(ref=f"{same}.1")
    events = owner.validate_ledger().events
    report = command("import", tmp_path / "export", "--json")
    [skipped] = report["skipped"]
    assert (skipped["file"], skipped["line"], skipped["id"], report["unchanged"]) == ("data/record.jsonl", 1, edited, 2)
    assert (owner.read(edited).title, owner.validate_ledger().events) == ("Edited later", events)


@pytest.fixture
def theirs(stores, tmp_path):
    with another_store(stores, tmp_path / "theirs"):
        other = Actor("owner", consent="terminal")
        other.create_project(key="SHOP"), other.create_project(key="BARN", name="The barn")
        log = other.file("Started\nIt crashed\n")
        other.update_task(ref=other.task("Mistake"), deleted=True)
        plan = other.task("Plan", context=f"Unlike SHOP-1, after shop-3 and BARN-1. See {log}#L2.", acceptance=["A"])
        other.log_work(task=other.task("Part", parent=plan), kind="instructions", text="Gently")
        other.update_task(ref="SHOP-3", comment=f"It is for {plan}", status="done")
        other.update_task(ref=plan, blocked_by=other.task("Hay", project="BARN"))
        other.note("New", supersedes=other.note("Old"), kind="decision", tier="pinned", link=f"{log}#L1")
        (tmp_path / "first").mkdir(), command("export", tmp_path / "first")
        assert (tmp_path / "first").stat().st_mode & 0o777 == 0o700
        assert f"{plan} blocked_by BARN-1" in command("export", tmp_path / "barn", "--project", "barn")
        other.update_task(ref=plan, title="Renamed", comment="Later"), other.task("Next", context=f"After {plan}")
        command("export", tmp_path / "second.zip")
        return other.read(plan)


def test_another_stores_work_gets_new_refs_everywhere_and_a_kill_loses_nothing(theirs, owner, tmp_path, monkeypatch):
    owner.task("Ours"), owner.note("Ours"), owner.file("Ours")
    preview = command("import", tmp_path / "first", "--dry-run", "--json")
    assert owner.listed() == ["SHOP-1"] and (preview["tasks"], preview["notes"], preview["files"]) == (3, 2, 1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(merged_records.Arrival, "save", lambda *_: 1 / 0)
        command("import", tmp_path / "first", "--as-owner")
    assert owner.task("Meanwhile") == "SHOP-5"
    report = command("import", tmp_path / "first", "--json", "--as-owner")
    assert report == preview | {"dry_run": False, "import_number": report["import_number"]}
    assert [one["reason"] for one in report["skipped"]] == ["it was deleted there"]

    plan = owner.read("SHOP-3")
    assert (plan.context, plan.created_at) == (
        "Unlike SHOP-2, after SHOP-4 and BARN-1. See SHOP-F2#L2.",
        theirs.created_at,
    )
    assert plan.blocked_by == ["BARN-1"] and "It crashed" in [one.passage for one in plan.links]
    assert (owner.read("SHOP-4").parent, owner.read("SHOP-4.2").text) == ("SHOP-3", "It is for SHOP-3")
    assert (owner.read("SHOP-N2").superseded_by, owner.read("SHOP-N3").tier) == (["SHOP-N3"], "pinned")
    assert (owner.found("crashed"), owner.read("BARN").name) == (["SHOP-F2"], "The barn")

    events = owner.validate_ledger().events
    assert "nothing new" in command("import", tmp_path / "first") + command("import", tmp_path / "barn")
    assert owner.validate_ledger().events == events
    later = command("import", tmp_path / "second.zip", "--json")
    assert (later["tasks"], later["comments"], later["updated"]) == (1, 1, 1)
    assert (owner.read("SHOP-6").context, owner.read("SHOP-3").title) == ("After SHOP-3", "Renamed")


@pytest.mark.sqlite
def test_one_project_is_exported_alone_and_goes_where_it_is_told(theirs, owner, codex, tmp_path):
    assert not any(b"Plan" in one.read_bytes() for one in (tmp_path / "barn").rglob("*") if one.is_file())
    assert "Use `afterchat import`" in command("restore", tmp_path / "barn", "--as-owner", exits=1)
    assert "may not write to FARM" in command("import", tmp_path / "barn", "-p", "FARM", "--agent", "codex", exits=1)
    assert "Only a person" in command("export", tmp_path / "all", "--agent", "codex", exits=1)
    assert "BARN-1 is FARM-1" in command("import", tmp_path / "barn", "-p", "farm")


def test_a_purge_erases_the_file_name_that_a_merged_note_was_imported_from(owner, stores, tmp_path):
    with another_store(stores, tmp_path / "theirs"):
        (note := tmp_path / "Close the Leeds office.md").write_text("In March.")
        command("import", note, "--project", "SHOP"), command("export", tmp_path / "export")
    command("import", tmp_path / "export")
    assert "Leeds" in str(every_row()["store_origin"])
    owner.purge(ref="SHOP-N1")
    assert "Leeds" not in str(every_row())
