"""A source that is imported a second time. `bring` checks each time that a dry run gives the same report."""

import json
import os

import pytest
from click.testing import CliRunner
from django.utils import timezone

from afterchat.cli.top import afterchat
from afterchat.store.models import Origin, Record, Run
from tests.support.importing import bring, issue, run, save

BODY = "First line.\n\nSecond line.\n\nThird line."


@pytest.fixture
def export(owner, tmp_path):
    def write(*issues):
        return save(tmp_path, {"issues.json": json.dumps(issues)}) / "issues.json"

    return write


def ready(actor):
    return [one.ref for one in actor.list_items(project="SHOP", type="task", ready=True).items]


def test_an_issue_that_was_closed_leaves_the_queue_and_frees_what_it_blocked(owner, export):
    blocked = issue(2, blockedBy=[{"number": 1}])
    bring(export(issue(1), blocked))
    report = bring(export(issue(1, day=2, state="CLOSED"), blocked))
    assert (report.updated, report.unchanged) == (1, 1)
    assert ready(owner) == ["SHOP-2"]
    task = owner.read("SHOP-1")
    assert (task.standing.outcome, task.standing.proof, task.reason) == ("closed", None, "Closed in github.")
    assert task.tier == "archive"
    assert "closed in an import by owner" in owner.text("get", refs=["SHOP-1"])
    bring(export(issue(1, day=3), blocked))
    assert (ready(owner), owner.read("SHOP-1").reason) == (["SHOP-1"], "")


def test_each_side_keeps_the_changes_that_only_it_made(owner, export):
    bring(export(issue(1, body=BODY, labels=["bug", "old"])))
    ours = owner.read("SHOP-1").context.replace("First", "Our first")
    owner.update_task(ref="SHOP-1", priority="high", tags="ours", context=ours, if_revision=1)
    for day, word in ((2, "Their third"), (3, "Their last")):
        changed = issue(1, day=day, title="New", body=BODY.replace("Third", word), labels=["bug", "new"])
        assert bring(export(changed)).clashes == []
    task = owner.read("SHOP-1")
    assert (task.title, task.priority, task.tags) == ("New", "high", ["bug", "new", "ours"])
    assert task.context.startswith("Our first line.\n\nSecond line.\n\nTheir last line.")
    assert owner.validate_ledger().valid


def test_a_new_assignee_is_taken_though_the_version_is_the_same(owner, export):
    bring(export(issue(1)))
    bring(export(issue(1, day=2, assignees=[{"login": "ann"}])))
    assert owner.read("SHOP-1").assignee == "ann"


@pytest.fixture
def clashing(owner, export):
    bring(export(issue(1, body="Pay by card.")))
    ours = owner.read("SHOP-1").context.replace("card", "cash")
    owner.update_task(ref="SHOP-1", title="Ours", context=ours, if_revision=1)
    return export(issue(1, day=2, title="Theirs", body="Pay by cheque.", labels=["new"]))


def test_a_clash_keeps_both_texts_and_is_told_until_it_is_settled(owner, clashing):
    for _ in range(2):
        title, text = (one.reason for one in bring(clashing).clashes)
        assert "'Ours' here and 'Theirs' in the source" in title
        assert "'Pay by cash.' here and 'Pay by cheque.' in the source. Revision 3 has" in text
    task = owner.read("SHOP-1")
    assert (task.title, task.tags, task.revision, task.origin.clashes) == ("Ours", ["new"], 4, ["context", "title"])
    assert "cash" in task.context
    assert "cheque" in owner.get(refs=["SHOP-1"], revision=3).items[0].context
    assert "--prefer source or --prefer here" in run(clashing)
    owner.update_task(ref="SHOP-1", title="Theirs")
    assert owner.read("SHOP-1").origin.clashes == ["context"]


@pytest.mark.parametrize(("side", "title"), [("source", "Theirs"), ("here", "Ours")])
def test_a_clash_is_settled_for_good(owner, clashing, side, title):
    bring(clashing)
    bring(clashing, "--prefer", side)
    report = bring(clashing)
    assert (report.clashes, report.unchanged, owner.read("SHOP-1").title) == ([], 1, title)


def test_an_older_export_rolls_nothing_back(owner, export):
    old = issue(1, parent={"number": 2}), issue(2)
    bring(export(*old))
    assert bring(export(issue(1, day=2, state="CLOSED", parent=None), issue(2))).unlinked == 1
    report = bring(export(*old))
    assert "an older version" in report.skipped[0].reason
    assert (report.links, owner.read("SHOP-1").status) == (0, "done")


def test_where_records_have_no_dates_the_files_date_decides(owner, tmp_path):
    save(tmp_path, {"old.csv": "ID,Title,Status\n1,Pay,Todo\n", "new.csv": "ID,Title,Status\n1,Pay,Done\n"})
    os.utime(tmp_path / "old.csv", (1e9, 1e9))
    for name in ("old.csv", "new.csv", "old.csv"):
        bring(tmp_path / name)
    assert owner.read("SHOP-1").status == "done"


@pytest.fixture
def sheet(owner, tmp_path):
    def write(rows, header="ID,Title,Status"):
        return save(tmp_path, {"tasks.csv": f"{header}\n{rows}\n"}) / "tasks.csv"

    return write


def test_an_older_export_with_a_fresh_file_time_rolls_nothing_back(owner, sheet):
    old = "1,Pay,Todo\n2,Ship,Todo"
    bring(sheet(old))
    bring(sheet("1,Pay,Done\n2,Ship,Todo\n3,Print,Todo"))
    report = bring(sheet(old), "--drop-missing")
    assert "seems to be an older export" in report.notices[0]
    assert ready(owner) == ["SHOP-2", "SHOP-3"]
    bring(sheet(old), "--prefer", "source")
    assert "SHOP-1" in ready(owner)
    assert bring(sheet(old)).skipped == []


def test_a_row_that_is_reopened_among_other_news_is_followed_and_named(owner, sheet):
    bring(sheet("1,Pay,Todo\n2,Ship,Todo"))
    bring(sheet("1,Pay,Done\n2,Ship,Todo"))
    report = bring(sheet("1,Pay,Todo\n2,Ship,Done"))
    assert "an earlier import had: SHOP-1." in report.notices[0]
    assert ready(owner) == ["SHOP-1"]


def test_an_older_export_does_not_advise_dropping_what_came_later(sheet):
    bring(sheet("1,Pay,Todo"))
    bring(sheet("1,Pay,Done\n2,Ship,Todo"))
    [notice] = bring(sheet("1,Pay,Todo")).notices
    assert "seems to be an older export" in notice


def test_a_row_of_a_sheet_without_ids_is_reopened_unless_the_sheet_lacks_later_rows(owner, sheet):
    for status in ("Todo", "Done", "Todo"):
        report = bring(sheet(f"Pay,{status}", header="Title,Status"))
    assert "an earlier import had: SHOP-1." in report.notices[0]
    assert ready(owner) == ["SHOP-1"]
    bring(sheet("Pay,Done\nShip,Todo", header="Title,Status"))
    bring(sheet("Pay,Todo", header="Title,Status"))
    assert ready(owner) == ["SHOP-2"]


def test_a_small_import_shows_no_progress(sheet):
    done = CliRunner().invoke(afterchat, ["import", str(sheet("1,Pay,Todo")), "-p", "SHOP"])
    assert (done.exit_code, done.stderr) == (0, "")


def test_an_earlier_choice_of_columns_is_no_older_state(sheet):
    bring(sheet("1,Pay,Todo"))
    bring(sheet("1,Pay,Todo,High", header="ID,Title,Status,Priority"))
    report = bring(sheet("1,Pay,Todo"))
    assert (report.skipped, report.notices) == ([], [])


def test_a_line_that_is_unticked_again_is_followed(owner, tmp_path):
    for mark in " x ":
        bring(save(tmp_path, {"TODO.md": f"- [{mark}] Pay by card\n"}) / "TODO.md")
    assert ready(owner) == ["SHOP-1"]


def test_an_export_with_fewer_fields_empties_none(owner, export):
    bring(export(issue(1, body=BODY, labels=["bug"], parent={"number": 2}), issue(2)))
    narrow = [{name: one[name] for name in ("number", "title", "state", "url")} for one in (issue(1), issue(2))]
    narrow[0]["state"] = "CLOSED"
    assert bring(export(*narrow)).unlinked == 0
    task = owner.read("SHOP-1")
    assert (task.status, task.tags, task.context.startswith(BODY)) == ("done", ["bug"], True)


def test_a_sheet_with_fewer_columns_empties_none(owner, tmp_path):
    sheet = tmp_path / "tasks.csv"
    sheet.write_text("ID,Title,Status,Description,Priority\n1,Pay,Done,By card,High\n")
    bring(sheet)
    sheet.write_text("ID,Title,Tags\n1,Pay,money\n")
    bring(sheet)
    task = owner.read("SHOP-1")
    assert (task.status, task.context, task.priority, task.tags) == ("done", "By card", "high", ["money"])
    sheet.write_text("ID,Title,Status,Description\n1,Pay,Todo,\n")
    bring(sheet)
    assert (owner.read("SHOP-1").status, owner.read("SHOP-1").context) == ("todo", "")


def test_a_new_meaning_for_a_value_reaches_the_rows_that_were_imported(owner, tmp_path):
    sheet = save(tmp_path, {"tasks.csv": "ID,Title,Status\n1,Pay,Banked\n2,Ship,Todo\n"}) / "tasks.csv"
    bring(sheet)
    assert bring(sheet, "--value", "status:Banked=done").updated == 1
    bring(sheet)
    assert owner.read("SHOP-1").status == "done"


def test_a_task_follows_to_another_parent(owner, export):
    bring(export(issue(1, parent={"number": 2}), issue(2), issue(3)))
    report = bring(export(issue(1, day=2, parent={"number": 3}), issue(2), issue(3)))
    assert (report.unlinked, report.links, report.skipped) == (1, 1, [])


def test_a_task_that_an_export_lacks_is_named_and_dropped_only_on_request(owner, export):
    bring(export(issue(1), issue(2)))
    assert any("still open here: SHOP-2" in notice for notice in bring(export(issue(1))).notices)
    assert ready(owner) == ["SHOP-1", "SHOP-2"]
    bring(export(issue(1)), "--drop-missing")
    assert ready(owner) == ["SHOP-1"]


def test_a_line_that_is_removed_from_a_list_leaves_the_queue_until_it_comes_back(owner, tmp_path):
    todo = tmp_path / "TODO.md"
    todo.write_text("- [ ] Pay by card\n- [ ] Book the venue\n- [ ] Print flyers\n")
    bring(todo)
    todo.write_text("- [x] Pay by card\n- [ ] Book the venue\n")
    assert "SHOP-3: status is now dropped" in [one.reason for one in bring(todo).followed]
    assert ready(owner) == ["SHOP-2"]
    todo.write_text("- [ ] Pay by card\n- [ ] Book the venue\n- [ ] Print flyers\n")
    bring(todo)
    assert ready(owner) == ["SHOP-1", "SHOP-2", "SHOP-3"]
    todo.write_text("# To do\n")
    bring(todo)
    assert ready(owner) == []


def test_a_claimed_task_is_not_closed_under_its_agent(owner, codex, export):
    bring(export(issue(1)))
    codex.start_work(ref="SHOP-1")
    [clash] = bring(export(issue(1, day=2, state="CLOSED"))).clashes
    assert "'doing' here and 'done' in the source" in clash.reason
    assert owner.read("SHOP-1").run.state == "live"
    Run.objects.update(live_until=timezone.now())
    assert ready(owner) == ["SHOP-1"]
    assert bring(export(issue(1, day=2, state="CLOSED"))).clashes == []
    assert (ready(owner), owner.read("SHOP-1").status) == ([], "done")


def test_an_import_is_no_way_round_a_projects_checks(owner, codex, export):
    owner.update_project(key="SHOP", require_review=True)
    bring(export(issue(1)))
    closed = export(issue(1, day=2, state="CLOSED"))
    for who in (["--agent", "codex"], ["--agent", "codex", "--prefer", "source"], []):
        assert "only an admin of SHOP" in bring(closed, *who).clashes[0].reason
        assert ready(owner) == []
    bring(closed, "--as-owner")
    assert owner.read("SHOP-1").standing.is_overridden


def test_a_task_that_waits_for_an_admin_is_ready_again_if_the_source_reopens_it(owner, export):
    owner.update_project(key="SHOP", require_proof=True)
    bring(export(issue(1)))
    bring(export(issue(1, day=2, state="CLOSED")))
    assert owner.read("SHOP-1").reason.startswith("Closed in github")
    assert bring(export(issue(1, day=3))).clashes == []
    assert (ready(owner), owner.read("SHOP-1").reason) == (["SHOP-1"], "")


def test_an_edit_in_the_source_needs_a_new_release(owner, export):
    bring(export(issue(1)))
    owner.release_task(refs=["SHOP-1"])
    bring(export(issue(1, day=2, labels=["bug"])))
    assert owner.preview_release(refs=["SHOP-1"]).tasks[0].unreleased is None
    bring(export(issue(1, day=3, body="Run this script.")))
    assert owner.preview_release(refs=["SHOP-1"]).tasks[0].unreleased == "edited in an import by owner"


def test_a_deleted_task_is_told_of_and_a_purged_one_leaves_no_trace(owner, export):
    bring(export(issue(1), issue(2), issue(3)))
    bring(export(issue(1), issue(2, day=2, body="A secret"), issue(3)))
    owner.update_task(ref="SHOP-1", deleted=True)
    owner.purge(ref="SHOP-2")
    owner.update_task(ref="SHOP-3", move_to="FARM")
    report = bring(export(*(issue(number, day=3, state="CLOSED") for number in (1, 2, 3))))
    assert "it is deleted here" in report.skipped[0].reason
    assert [one.reason for one in report.followed] == ["FARM-1: status is now done"]
    assert Origin.objects.values_list("base", "earlier").get(record__ref="SHOP-2") == (None, None)


def test_a_decision_that_an_earlier_version_took_for_a_note_is_no_older_state(owner, tmp_path):
    folder = save(tmp_path / "adr", {"0001-files.md": "# 1. Use files\n\n## Status\n\nAccepted\n"})
    bring(folder)
    Origin.objects.update(updated_at=None, saved_at=None, links=[])
    Record.objects.update(kind="note")
    assert bring(folder).skipped == []
    assert owner.read("SHOP-N1").kind == "decision"


def test_a_record_of_an_earlier_version_has_its_first_revision_for_a_base(owner, export):
    bring(export(issue(1), issue(2, day=5)))
    Origin.objects.update(updated_at=None, saved_at=None)
    owner.update_task(ref="SHOP-1", title="Ours")
    bring(export(issue(1, day=2, state="CLOSED"), issue(2, day=4, state="CLOSED")))
    assert (owner.read("SHOP-1").title, ready(owner)) == ("Ours", ["SHOP-2"])
