"""A source's file is gone, or has nothing left, when it is imported again."""

import json
import shutil

import pytest

from tests.support.importing import bring, command, run, save
from tests.support.processes import git, repository

LIST = "- [ ] Pay by card\n- [ ] Book the venue\n"
SPEC = "- [ ] T001 [P] Create the project\n- [ ] T002 [P] Add the form\n- [ ] T003 [P] Send the mail\n"
BOTH = ["SHOP-1", "SHOP-2"]


def decision(title):
    return f"# {title}\n\n## Status\n\nAccepted\n"


def backlog_task(number):
    text = f"---\nid: task-{number}\ntitle: Job {number}\nstatus: To Do\n---\n"
    return {f"backlog/tasks/task-{number} - Job.md": text}


def ready(actor):
    return sorted(one.ref for one in actor.list_items(project="SHOP", type="task", ready=True).items)


def commit(top, files=None):
    save(top, files or {})
    git(top, "add", "-A")
    git(top, "commit", "-m", "Change")


@pytest.fixture
def top(owner, tmp_path):
    return save(repository(tmp_path / "shop"), {"app.py": "", "README.md": "# Shop\n"})


@pytest.fixture
def todo(top):
    commit(top, {"TODO.md": LIST})
    run(top / "TODO.md")
    return top / "TODO.md"


@pytest.mark.parametrize(
    ("text", "named"), [(None, "TODO.md"), (None, "."), ("", "TODO.md"), ("", "."), ("All is done.\n", "TODO.md")]
)
def test_a_list_with_nothing_left_loses_its_tasks_until_it_comes_back(owner, top, todo, text, named):
    saved = todo.rename(top.parent / "saved")
    if text is not None:
        todo.write_text(text)
    assert bring(top / named).updated == 2
    assert (ready(owner), owner.read("SHOP-1").reason) == ([], "It is no longer in TODO.md.")
    saved.replace(todo)
    run(todo)
    assert ready(owner) == BOTH


def test_a_list_outside_a_repository_is_followed_too(owner, tmp_path):
    plans = save(tmp_path / "plans", {"home/TODO.md": LIST, "idea.md": "Words."})
    run(plans)
    (plans / "home/TODO.md").unlink()
    run(plans)
    assert ready(owner) == []
    command("import", "undo")
    assert ready(owner) == BOTH


def test_init_names_what_is_gone_and_the_command(owner, top, monkeypatch):
    monkeypatch.chdir(top)
    commit(top, {"TODO.md": LIST, "docs/adr/0001-a.md": decision("Files"), "docs/adr/0002-b.md": decision("Tables")})
    command("init", "SHOP", "--as-owner")
    run(top)
    git(top, "rm", "TODO.md", "docs/adr/0002-b.md")
    said = command("init")
    assert "TODO.md is gone. `afterchat import TODO.md` drops its open tasks: SHOP-1, SHOP-2." in said
    assert "no longer has SHOP-N2" in said
    assert ready(owner) == BOTH


def test_a_list_that_only_this_branch_lacks_stays_unless_the_person_insists(owner, top, todo):
    git(top, "switch", "-c", "other")
    git(top, "rm", "TODO.md")
    assert "the branch main still has them" in run(top, "--drop-missing")
    assert ready(owner) == BOTH
    run(todo, "--drop-missing")
    assert ready(owner) == []


@pytest.mark.parametrize(
    ("leaving", "text"),
    [
        (("switch", "main"), SPEC.replace("- [ ]", "###")),
        (("sparse-checkout", "set", "other"), SPEC),
    ],
)
def test_a_list_that_git_has_put_away_stays(owner, top, leaving, text):
    commit(top)
    git(top, "switch", "-c", "feature")
    commit(top, {"specs/001-a/tasks.md": text})
    run(top)
    git(top, *leaving)
    assert "Its tasks stay open" in run(top)
    assert len(ready(owner)) == 3


def test_another_clone_drops_a_list_only_if_its_history_has_the_removal(owner, top, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", top, clone)
    commit(top, {"TODO.md": LIST})
    run(top / "TODO.md")
    assert "imported from another checkout" in run(clone / "TODO.md")
    assert ready(owner) == BOTH
    (top / "TODO.md").unlink()
    commit(top)
    git(clone, "pull")
    run(clone / "TODO.md")
    assert ready(owner) == []


def test_a_list_that_has_moved_is_followed_to_its_end(owner, top, todo):
    (top / "docs").mkdir()
    moved = todo.rename(top / "docs/TODO.md")
    assert "seems to have moved" in run(todo)
    assert "is gone" not in run(top)
    assert ready(owner) == BOTH
    moved.write_text("- [ ] Pay by card\n- [ ] Print flyers\n- [ ] Call the bank\n")
    assert bring(moved).tasks == 2
    moved.unlink()
    run(moved)
    assert ready(owner) == []


def test_a_feature_whose_folder_is_renamed_keeps_its_tasks(owner, top):
    run(save(top, {"specs/001-a/tasks.md": SPEC}))
    renamed = (top / "specs/001-a").rename(top / "specs/001-cart")
    assert bring(top).tasks == 0
    save(renamed, {"tasks.md": SPEC.replace("[ ] T001", "[x] T001")})
    assert bring(top).tasks == 0
    assert ready(owner) == ["SHOP-2", "SHOP-3"]


def test_a_list_whose_path_is_shortened_in_its_ids_is_found(owner, top):
    commit(top, {f"specs/001-{'long-' * 15}name/tasks.md": SPEC})
    run(top)
    shutil.rmtree(top / "specs")
    run(top)
    assert ready(owner) == []


def test_a_subfolder_says_nothing_of_a_list_outside_it(owner, top, todo):
    todo.unlink()
    assert "TODO.md" not in run(save(top / "docs", {"idea.md": "Words."}))
    assert ready(owner) == BOTH


def test_a_list_that_cannot_be_read_as_one_keeps_its_tasks(owner, todo):
    todo.write_bytes(bytes(range(256)))
    assert "it is not text" in run(todo)
    todo.write_text("It is slow. " * 100 + "\n\n- Pay by card\n- Book the venue\n")
    assert "some of their lines are still in it" in run(todo)
    assert ready(owner) == BOTH


def test_a_claimed_task_outlives_its_list_and_the_report_says_so(owner, codex, todo):
    codex.start_work(ref="SHOP-1")
    todo.unlink()
    [clash] = bring(todo).clashes
    assert "SHOP-1: status is 'doing' here" in clash.reason
    assert (owner.read("SHOP-1").run.state, owner.read("SHOP-2").status) == ("live", "dropped")
    run(todo, "--prefer", "here")
    assert "No such file" in run(todo, exits=1)


def test_a_rewritten_line_is_a_new_task_and_the_report_names_both(todo):
    todo.write_text(LIST.replace("Book the venue", "Reserve a hall"))
    [notice] = bring(todo).notices
    assert notice.startswith("Gone from TODO.md: SHOP-2 'Book the venue'. New: line 2 'Reserve a hall'.")


def test_a_deleted_decision_is_named_but_not_one_that_was_only_not_read(owner, top):
    commit(top, {"docs/adr/0001-a.md": decision("Files"), "docs/adr/0002-b.md": decision("Tables")})
    folder = top / "docs/adr"
    run(folder)
    assert bring(folder / "0001-a.md").notices == []
    (folder / "0002-b.md").unlink()
    assert bring(folder).missing == ["SHOP-N2"]
    assert "not found here now: SHOP-N2." in run(folder / "0002-b.md", exits=1)
    shutil.rmtree(folder)
    assert "not found here now: SHOP-N1, SHOP-N2." in run(top)


def test_a_deleted_task_file_is_named_and_an_unreadable_one_is_not_dropped(owner, top):
    files = backlog_task(1) | backlog_task(2)
    first, second = (top / name for name in files)
    run(save(top, files))
    assert bring(first, "--drop-missing").notices == []
    second.write_bytes(bytes(range(256)))
    assert "cannot be read" in run(top, "--drop-missing")
    second.unlink()
    assert bring(top).missing == ["SHOP-2"]
    shutil.rmtree(top / "backlog")
    assert "from Backlog.md, and not found here now: SHOP-1, SHOP-2." in run(top)
    assert ready(owner) == BOTH


def test_a_plan_that_was_replaced_or_deleted_is_named(owner, top):
    def plan(name):
        stories = [{"id": "US-1", "title": name, "passes": False}]
        return save(top, {"prd.json": json.dumps({"branchName": name, "userStories": stories})}) / "prd.json"

    run(plan("cart"))
    assert "not found here now: SHOP-1." in run(plan("search"))
    commit(top)
    (top / "prd.json").unlink()
    assert "task edit SHOP-2 --status dropped" in run(top)
    command("task", "edit", "SHOP-1", "SHOP-2", "--status", "dropped", "--reason", "Removed from its source")
    assert "prd.json" not in run(top, exits=1)


@pytest.mark.parametrize("untracked", [(), ("--include-untracked",)])
def test_a_list_in_an_older_stash_stays(owner, top, untracked):
    commit(top)
    run(save(top, {"TODO.md": LIST}))
    if not untracked:
        git(top, "add", "TODO.md")
    git(top, "stash", *untracked)
    git(save(top, {"app.py": "pass"}), "stash")
    assert "a stash still has them" in run(top)
    assert ready(owner) == BOTH


@pytest.fixture
def added_on_a_branch(top, todo):
    git(top, "switch", "-c", "feature")
    commit(top, {"TODO.md": LIST + "- [ ] Print flyers\n"})
    run(todo)
    git(top, "switch", "main")


def test_a_line_that_another_branch_added_stays_until_that_branch_is_gone(owner, top, todo, added_on_a_branch):
    commit(top, {"TODO.md": "- [ ] Pay by card\n"})
    assert "Only on another branch or in a stash, and still open: SHOP-3." in bring(todo).notices[0]
    assert ready(owner) == ["SHOP-1", "SHOP-3"]
    git(top, "branch", "-D", "feature")
    run(todo)
    assert ready(owner) == ["SHOP-1"]


def test_a_line_that_another_branch_added_outlives_the_list(owner, todo, added_on_a_branch):
    todo.unlink()
    assert "stay open (SHOP-3)" in run(todo)
    assert ready(owner) == ["SHOP-3"]
    run(todo, "--drop-missing")
    assert ready(owner) == []


def test_a_list_that_another_clone_has_rewritten_is_the_same_source(owner, top, todo, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", top, clone)
    report = bring(save(clone, {"TODO.md": "- [ ] Print flyers\n"}) / "TODO.md")
    assert (report.source, ready(owner)) == ("todo", ["SHOP-3"])


def test_a_new_list_in_the_place_of_one_that_moved_is_another_source(owner, top, todo):
    (top / "docs").mkdir()
    run(todo.rename(top / "docs/TODO.md"))
    todo.write_text("- [ ] Print flyers\n")
    assert bring(todo).notices == []
    assert ready(owner) == [*BOTH, "SHOP-3"]


def test_another_repositorys_list_is_kept_apart_and_the_first_report_says_so(owner, todo, tmp_path):
    other = save(repository(tmp_path / "other"), {"TODO.md": "- [ ] Print flyers\n"}) / "TODO.md"
    assert "stay open: SHOP-1, SHOP-2. If this list replaces it" in run(other)
    assert (bring(other).notices, len(ready(owner))) == ([], 3)
    command("import", "undo")
    run(other, "--source", "todo")
    assert ready(owner) == ["SHOP-4"]


@pytest.mark.parametrize("name", ["PLAN.md", "plan.txt"])
def test_a_list_that_got_a_name_of_no_list_stays_and_the_report_says_how_to_follow_it(owner, top, todo, name):
    todo.rename(top / name)
    assert "give it a name such as TODO.md" in run(top)
    assert ready(owner) == BOTH


def test_a_repository_whose_last_source_is_gone_is_no_folder_of_notes(top, todo):
    commit(top, {"docs/guide.md": "Words."})
    todo.unlink()
    assert bring(top).notes == 0
    assert "not read: 1. Name any that you want" in run(top, exits=1)


def test_notes_of_a_folder_further_up_are_not_called_gone(top):
    commit(top, {"docs/adr/0001-a.md": decision("Files"), "docs/guide.md": "Words."})
    run(top / "docs/adr")
    run(top / "docs")
    assert bring(top / "docs/adr").missing == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".beads/issues.jsonl", {"id": "bd-1", "title": "Pay", "status": "open", "issue_type": "task"}),
        (".taskmaster/tasks/tasks.json", {"master": {"tasks": [{"id": 1, "title": "Pay", "status": "pending"}]}}),
    ],
)
def test_a_trackers_file_that_was_deleted_is_named(owner, top, name, content):
    commit(top, {name: json.dumps(content)})
    run(top)
    shutil.rmtree(top / name.partition("/")[0])
    assert "not found here now: SHOP-1." in run(top)
    assert ready(owner) == ["SHOP-1"]
