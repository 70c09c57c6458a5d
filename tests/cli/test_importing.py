import json
import os
import shutil

import pytest

from afterchat.domain import limits
from tests.support.importing import bring, run, save
from tests.support.processes import afterchat, shared_data


def desk(actor):
    sections = {one.name: one.total for one in actor.briefing(project="SHOP").sections}
    in_view = sum(sections[name] for name in ("desk", "mine", "questions", "rules"))
    assert len(actor.listed(project="SHOP", type="task", status="all", tier="desk")) <= in_view
    return in_view


def told(report, *words):
    return sum(any(word in remark.reason for word in words) for remark in report.skipped)


def sample(owner, name):
    report = bring(path := shared_data(f"imports/{name}"))
    again = json.loads(run(path, "--json", "--dry-run"))
    assert [again[name] for name in ("tasks", "notes", "comments", "links")] == [0] * 4
    assert again["unchanged"] == report.tasks + report.notes
    assert desk(owner) <= 5
    return report, path


@pytest.mark.sqlite
def test_the_backlog_md_sample(owner):
    report, path = sample(owner, "backlog-md")
    assert (report.tasks, report.notes, report.comments, report.links) == (333, 13, 6, 70)
    left_out = told(report, "describes its folder", "not a Markdown file")
    assert report.tasks + report.notes + left_out == sum(file.is_file() for file in path.rglob("*")) == 356
    assert (len(report.skipped) - left_out, told(report, "not among"), len(report.adjusted)) == (51, 51, 4)


@pytest.mark.sqlite
def test_the_task_master_sample(owner):
    report, path = sample(owner, "task-master")
    tasks = [task for tag in json.loads((path / "tasks.json").read_text()).values() for task in tag["tasks"]]
    subtasks = [subtask for task in tasks for subtask in task.get("subtasks", [])]
    assert report.tasks == len(tasks) + len(subtasks) == 182 + 914
    assert report.links + 2 == len(subtasks) + sum(len(task.get("dependencies", [])) for task in tasks + subtasks)
    assert (len(report.skipped), told(report, "circle"), told(report, "not among")) == (2, 1, 1)


@pytest.mark.sqlite
def test_the_memory_and_linear_samples(owner):
    report, _ = sample(owner, "mcp-memory")
    assert (report.notes, told(report, "same name")) == (66, 80 - 66)
    assert (report.links, told(report, "same two"), told(report, "no entity"), len(report.skipped)) == (85, 20, 1, 35)
    report, _ = sample(owner, "linear")
    assert (report.tasks, report.skipped, report.adjusted) == (28, [], [])
    task = owner.read("IN-10")
    assert (task.status, f"{task.created_at:%F %T}", task.closed_at.day) == ("done", "2024-05-14 08:53:33", 23)


def test_a_dry_run_makes_no_project_and_foretells_refs_and_circles(codex, tmp_path):
    save(tmp_path, {"a.csv": "id,title,blocked by,parent\nNEW-2,One,NEW-1,NEW-2\nNEW-1,Two,NEW-2,\n"})
    assert "Would import 2 tasks, 1 link into the new project NEW" in run(
        tmp_path / "a.csv", "--dry-run", project="NEW"
    )
    assert "NEW" not in codex.listed(type="project")
    report = bring(tmp_path / "a.csv", "--agent", "codex", project="NEW")
    assert (told(report, "circle"), told(report, "itself"), len(report.adjusted)) == (1, 1, 2)
    assert "--write FARM" in run(tmp_path / "a.csv", "--dry-run", "--agent", "codex", project="FARM", exits=1)


def test_two_sheets_with_the_same_ids_stay_apart_and_a_repeat_of_either_is_known(owner, tmp_path):
    def sheet(text, *options):
        report = bring(save(tmp_path, {"export.csv": text}) / "export.csv", *options)
        return report.source, report.tasks, report.unchanged, len(report.clashes)

    assert sheet("id,title\n1,Plan\n2,Cut\n3,Glue\n") == ("csv", 3, 0, 0)
    assert sheet("id,title\n1,Plan\n2,Sow\n3,Reap\n") == ("csv-2", 3, 0, 0)
    owner.update_task(ref="SHOP-2", title="Edited")
    assert sheet("TITLE;ID\nPaint;4\nGlue;3\nSaw;2\nPlan;1\n") == ("csv", 1, 2, 1)
    assert owner.read("SHOP-2").title == "Edited"
    assert sheet("id,title\n3,Reap\n2,Sow\n1,Plan\n") == ("csv-2", 0, 3, 0)
    assert sheet("id,title\n1,Plan\n", "--source", "third") == ("csv-third", 1, 0, 0)
    assert sheet("title,notes\nCall,b\nWrite,\n") == ("csv-3", 2, 0, 0)
    assert sheet("title,notes\nWrite,\nCall,a\nCall,b\n") == ("csv-3", 1, 2, 0)
    assert sheet("title,notes\nCall,b\nCall,a\nWrite,\n") == ("csv-3", 0, 3, 0)


def test_two_repositories_stay_apart_and_an_export_without_addresses_is_known(owner, tmp_path):
    def issues(repository, **more):
        url = repository and f"https://github.com/example/{repository}/issues/1"
        issue = {"number": 1, "title": "Set up", "url": url, **more}
        return bring(save(tmp_path, {"a.json": json.dumps([issue])}) / "a.json")

    assert [issues(name).tasks for name in ("shop", "farm", "shop", None)] == [1, 1, 0, 0]
    assert issues("farm", comments=[{"body": "Later"}]).comments == 1
    assert owner.read("example/farm#1").entries[0].text == "Later"


def test_a_vault_is_known_when_it_or_a_note_has_moved_and_a_purged_name_is_gone(owner, tmp_path):
    first = save(tmp_path / "one", {"Index.md": "See [[Secret]]", "sub/Secret.md": "Words", "b.md": "More"})
    assert bring(first / "sub" / "Secret.md").notes == 1
    assert (bring(first).notes, owner.links("SHOP-N1")) == (2, [("related", "SHOP-N2")])
    assert bring(save(tmp_path / "two", {"Index.md": "Another's", "b.md": "Other"})).notes == 2
    moved = shutil.move(first, tmp_path / "moved")
    (moved / "b.md").rename(moved / "sub" / "b.md")
    (moved / "sub" / "Secret.md").rename(moved / "Secret.md")
    assert bring(moved).unchanged == 3
    owner.purge(ref="SHOP-N1")
    assert "Secret" not in owner.read("SHOP-N1").origin.id
    assert bring(moved).notes == 0


def test_history_stays_off_the_desk_until_it_is_changed(owner, codex, tmp_path):
    codex.briefing(project="SHOP")
    kinds = ("rule", "hypothesis", "question")
    notes = {f"{kind}-{n}.md": f"---\ntype: {kind}\n---\n- [ ] Box {n}" for kind in kinds for n in range(8)}
    assert bring(save(tmp_path / "vault", notes)).archived == 24 - 5
    rows = "".join(f"{n},Task {n},In progress,\n" for n in range(8)) + "8,Closed,done,\n9,Left,todo,8\n"
    bring(save(tmp_path, {"a.csv": f"id,title,status,parent\n{rows}"}) / "a.csv")
    assert (desk(owner), desk(codex)) == (10, 10)
    assert [owner.read(ref).tier for ref in ("SHOP-8", "SHOP-9", "SHOP-N1")] == ["archive"] * 3
    codex.start_work(task="SHOP-8")
    owner.update_task(ref="SHOP-9", comment="What of the rest?")
    owner.update_note(ref="SHOP-N1", tier="desk")
    assert [owner.read(ref).tier for ref in ("SHOP-8", "SHOP-9", "SHOP-N1")] == ["desk"] * 3
    assert desk(owner) == 13


@pytest.mark.sqlite
def test_a_project_folder_leads_to_its_sources(owner, tmp_path):
    task = "---\nid: task-1\ntitle: One\nstatus: Done\ncreated_date: 2025-01-02\n---\n"
    files = {".taskmaster/tasks/tasks.json": '{"tasks": [{"id": 1, "title": "One"}]}', "backlog/tasks/a.md": task}
    top = save(tmp_path / "shop", files | {"README.md": "Words"})
    report = bring(top)
    assert (report.source, report.tasks, report.notes) == ("backlog-md", 2, 0)
    assert bring(top / ".taskmaster").source == "task-master"
    assert bring(top / "backlog/tasks/a.md").unchanged == 1


@pytest.mark.sqlite
def test_a_folders_limits(owner, tmp_path, monkeypatch):
    top = save(tmp_path / "vault", {"a.md": "Words", "b.md": "x" * (2**20 + 1), "d/" * 40 + "c.md": "Deep"})
    (top / "loop").symlink_to(top)
    os.mkfifo(top / "pipe.md")
    said = run(top)
    for line in ("Imported 1 note", "b.md:1: text: 1,048,577", "folders deep", "loop: it is a symbolic", "pipe.md: "):
        assert line in said
    monkeypatch.setattr(limits, "IMPORT_FILES", 1)
    assert "limit of 1 Markdown files" in run(top, exits=1)


@pytest.mark.sqlite
def test_a_long_report_ends_with_its_outcome_and_names_what_the_briefing_will_not(owner, tmp_path):
    rows = "".join(f"{number},Task {number},Doing,gone-{number}\n" for number in range(11))
    (sheet := tmp_path / "tasks.csv").write_text(f"ID,Title,Status,Parent\n{rows}")
    outcome, started, _ = run(sheet).splitlines()[-3:]
    assert outcome == "Imported 11 tasks into SHOP. Listed above: 11 links left out."
    assert afterchat(*started.split("`")[1].split()[1:]).stdout.count("[doing]") == 11

    sheet.write_text(sheet.read_text().replace("Task 3,Doing", "Task 3,Done"))
    assert "Updated 1 record from the source" in (again := run(sheet)) and "--source" not in again

    (notes := tmp_path / "TODO.md").write_text("---\nkind: rule\n---\n- [ ] Water the tea\n")
    assert all(one in run(notes, "--dry-run") for one in ("not pinned: 1", "stay text: 1", "read as markdown"))


@pytest.mark.sqlite
def test_what_an_agent_imported_is_taken_back_by_undoing_it(owner, tmp_path):
    owner.add_agent(name="mover", write="SHOP")
    run(save(tmp_path, {"tasks.csv": "Title\nOne\nTwo\n"}) / "tasks.csv", "--agent", "mover")
    assert len(owner.listed(project="SHOP")) == 2
    afterchat("agent", "undo", "mover", "--since", "1h", "--as-owner")
    assert owner.listed(project="SHOP") == []
