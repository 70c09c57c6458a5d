import pytest

from afterchat import render
from afterchat.errors import Conflict, Forbidden
from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit, write


def test_finished_work_lands_as_the_person_and_its_branch_goes(yard):
    ref = yard.finished("cards")
    yard.checked_by()
    write(yard.top, "README", "an edit of mine")
    assert yard.land(ref) == [(ref, "landed")]

    assert git(yard.top, "log", "-1", "--format=%an %ce %s") == f"Test test@example.com Land {ref}: cards"
    assert (yard.top / "cards").exists() and git(yard.top, "status", "--porcelain") == "M README"
    assert yard.owner.get(refs=[ref]).items[0].merge.commit == yard.tip()
    assert yard.branches() == [yard.main] and len(git(yard.top, "worktree", "list").splitlines()) == 1
    assert yard.land(ref) == [(ref, "already")] and yard.land("--all") == []


@pytest.mark.sqlite
def test_only_the_finished_commit_lands_also_while_main_is_not_checked_out(yard):
    ref = yard.finished("cards")
    git(yard.top, "switch", "cards")
    commit(yard.top, "later")
    said = yard.run(ref).stdout
    assert "unverified" in said and "cards stays, as it has commits that have not landed" in said
    assert git(yard.top, "ls-tree", "--name-only", yard.main).split() == ["README", "cards"]


def test_a_conflict_sends_the_task_back_and_its_next_run_lands(yard, owner):
    first = yard.finished("first", {"README": "one\n"})
    second = yard.finished("second", {"README": "two\n", "own": "mine\n"})
    third = yard.finished("third", start="second", blocked_by=second)
    assert yard.land("--all", exits=1) == [(first, "landed"), (second, "sent_back"), (third, "waits")]
    assert f"{second}, which is sent back" in yard.why[third]

    event = owner.history(ref=second).events[-1]
    assert (event.kind, event.facts["cause"], event.facts["commit"]) == ("land_refused", "conflict", yard.tip())
    assert yard.read(second).status == "todo" and yard.read(second).ready
    assert "sent back from landing, for a merge conflict" in render.text(owner.list_items(project="SHOP"))
    for told in (owner.get(refs=[second]), owner.history(ref=second), owner.history(summary=True)):
        assert "sent back" in render.text(told) and "conflicts in README" in render.text(told)
    assert owner.validate_ledger().fault is None

    worker = yard.worker("again", "second")
    git(worker.folder, "merge", "-X", "ours", yard.main)
    runbook = worker.start_work(task=second)
    assert "conflicts in README" in render.text(runbook) and not runbook.instructions
    worker.finish_work(outcome="completed", summary="Merged")
    assert yard.land("--all") == [(second, "landed"), (third, "landed")]


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("cause", "commands"),
    [
        ("verify", {"verify": "cat .env; test ! -e broken | cat; true"}),
        ("verify", {"verify": "cat .env; test ! -e broken || echo more >>README"}),
        ("setup", {"setup": "cat .env; test ! -e broken"}),
    ],
)
def test_a_red_result_is_sent_back_with_its_masked_output(yard, owner, cause, commands):
    write(yard.top, ".worktreeinclude", ".env")
    commit(yard.top, ".gitignore", ".env")
    write(yard.top, ".env", "DB_PASSWORD=Xk29fjq8Lm3z\n")
    ref, before = yard.finished("broken"), yard.tip()
    yard.checked_by(**commands)
    assert yard.land(ref, exits=1) == [(ref, "sent_back")]

    assert yard.tip() == before and not (yard.top / "broken").exists()
    facts = owner.history(ref=ref, event="land_refused").events[0].facts
    assert facts["cause"] == cause
    assert "DB_PASSWORD=***" in render.text(owner.read_file(ref=facts["output"]))
    assert "> DB_PASSWORD=***" in render.text(owner.get_runbook(task=ref))


@pytest.mark.sqlite
def test_a_red_main_sends_nothing_back_and_work_that_fixes_it_lands(yard):
    feature, fix = yard.finished("feature"), yard.finished("fix")
    yard.checked_by("test -e fix")
    assert yard.land(feature, exits=1) == [(feature, "waits")]
    assert "itself fails its checks" in yard.why[feature] and yard.read(feature).status == "done"
    assert yard.land("--all") == [(fix, "landed"), (feature, "landed")]


@pytest.mark.sqlite
def test_each_merge_is_verified_in_a_clean_worktree(yard):
    refs = [yard.finished("one"), yard.finished("two")]
    yard.checked_by("test -d installed; mkdir left-behind", setup="mkdir installed; echo rewritten >README")
    assert yard.land("--all") == [(ref, "landed") for ref in refs]
    assert (yard.top / "README").read_text() == "words"


@pytest.mark.sqlite
@pytest.mark.parametrize("state", ["open", "in review", "done, and not asked for"])
def test_another_tasks_commits_never_come_along(yard, state):
    outcome = "partial" if state == "open" else "completed"
    lower = yard.finished("lower", {"a": "1", "b": "2"}, outcome=outcome, needs_review=state == "in review")
    upper, before = yard.finished("upper", start="lower~1"), yard.tip()
    assert yard.land(upper, exits=1) == [(upper, "waits")]
    assert f"commits of {lower}, which is {state}." in yard.why[upper] and yard.tip() == before


@pytest.mark.sqlite
def test_work_in_review_does_not_land_and_does_not_hold_up_what_lies_beneath_it(yard):
    lower = yard.finished("lower")
    upper = yard.finished("upper", start="lower", needs_review=True)
    assert yard.land(upper, lower, exits=1) == [(upper, "waits"), (lower, "landed")]
    assert not (yard.top / "upper").exists()


def test_a_parent_lands_its_subtasks_after_their_blockers_and_a_dry_run_shows_that(yard, owner):
    parent = owner.task("The whole")
    late, early = yard.finished("late", parent=parent), yard.finished("early", parent=parent)
    owner.update_task(ref=late, blocked_by=early)
    yard.here.start_work(task=parent)
    yard.here.finish_work(outcome="completed", summary="All done")
    before = yard.tip()
    assert yard.land(parent, "--dry-run") == [(ref, "would_land") for ref in (early, late, parent)]
    assert yard.tip() == before
    assert yard.land(parent) == [(ref, "landed") for ref in (early, late, parent)]
    assert yard.read(parent).merge.state == "merged"


def test_a_parent_is_not_merged_while_a_subtask_is_sent_back(yard, owner):
    parent = owner.task("The whole")
    yard.finished("broken", parent=parent), yard.finished("sound", parent=parent)
    yard.here.start_work(task=parent)
    yard.here.finish_work(outcome="completed", summary="All done")
    yard.checked_by()
    assert [result for _, result in yard.land(parent, exits=1)] == ["sent_back", "landed", "waits"]
    assert yard.read(parent).merge.state == "unmerged"


@pytest.mark.sqlite
@pytest.mark.parametrize("path", ["README", "untracked", "ignored"])
def test_the_persons_own_files_are_never_overwritten(yard, path):
    commit(yard.top, ".gitignore", "ignored")
    ref, before = yard.finished("cards", {path: "theirs"}), yard.tip()
    write(yard.top, path, "mine")
    assert yard.land(ref, exits=1) == [(ref, "waits")]
    assert f": {path}. Commit, stash or move" in yard.why[ref]
    assert (yard.top / path).read_text() == "mine" and yard.tip() == before
    assert yard.read(ref).status == "done"


@pytest.mark.sqlite
def test_when_main_moves_meanwhile_it_is_merged_and_verified_again(yard, tmp_path):
    ref = yard.finished("cards")
    meanwhile = f"cd '{yard.top}'; touch mine; git add mine; git commit -qm Mine"
    yard.checked_by(f"ls >'{tmp_path}/verified'; if mkdir '{tmp_path}/once'; then {meanwhile}; fi")
    assert yard.land(ref) == [(ref, "landed")]
    assert (tmp_path / "verified").read_text().split() == ["README", "cards", "mine"]
    assert git(yard.top, "log", "-1", "--format=%s", "HEAD^") == "Mine"


@pytest.mark.sqlite
def test_a_task_that_is_reopened_while_it_is_verified_does_not_land(yard, owner, monkeypatch):
    ref, before = yard.finished("cards"), yard.tip()

    def reopen(*_):
        owner.update_task(ref=ref, status="todo")

    monkeypatch.setattr("afterchat.landing.trial.Trial.fault", reopen)
    assert yard.land(ref, exits=1) == [(ref, "waits")] and yard.tip() == before


@pytest.mark.sqlite
def test_what_cannot_land_says_why(yard, owner):
    ref = yard.finished("cards")
    by_hand = owner.task(status="done")
    worker = yard.worker("dirty")
    uncommitted = worker.started()
    write(worker.folder, "draft")
    worker.finish_work(outcome="completed", summary="Done")
    owner.update_project(key="SHOP", require_proof=True)
    assert dict(yard.land(ref, by_hand, uncommitted, exits=1)) == {
        ref: "waits",
        by_hand: "nothing",
        uncommitted: "waits",
    }
    assert "requires proof" in yard.why[ref] and "not committed" in yard.why[uncommitted]
    for wrong in ([], [""], [ref, "--all"]):
        assert "Name the tasks" in yard.run(*wrong, exits=2).stderr


def test_only_a_person_lands_and_only_the_finish_that_was_tried_is_sent_back(yard, owner, codex):
    ref = yard.finished("cards")
    asked = {"task": ref, "cause": "verify", "commit": yard.tip(), "why": "It fails"}
    with pytest.raises(Forbidden):
        InCheckout(codex, yard.top).plan_landing()
    with pytest.raises(Forbidden):
        codex.send_back(head=git(yard.top, "rev-parse", "cards"), **asked)
    with pytest.raises(Conflict):
        owner.send_back(head=yard.tip(), **asked)


@pytest.mark.sqlite
def test_the_worktrees_and_branches_of_all_its_runs_go(yard, shop, owner):
    commit(yard.top, ".gitignore", "*.log\n")
    ref = owner.task()
    yard.checked_by()
    shop.script(build=["touch broken", "touch sound built.log"])
    for exits in (1, 0):
        shop.harness("run", ref, "--builder", shop.role, "--review", "none", "--max-rounds", 1, exits=exits)
        if exits:
            owner.update_task(ref=ref, status="done", reason="To begin afresh")
            owner.update_task(ref=ref, status="todo")
    assert "(built.log) is moved to" in yard.run(ref).stdout
    assert yard.branches() == [yard.main] and len(git(yard.top, "worktree", "list").splitlines()) == 1


@pytest.mark.sqlite
def test_a_worktree_with_a_persons_file_stays(yard, shop, owner):
    shop.script()
    shop.harness("run", ref := owner.task(), "--builder", shop.role, "--review", "none")
    [worktree] = yard.folder.glob("user/**/worktrees/shop-*")
    write(worktree, "my-notes")
    assert "git has no copy: my-notes" in yard.run(ref).stdout
    assert (worktree / "my-notes").exists() and shop.run().branch in yard.branches()


@pytest.mark.sqlite
def test_a_private_file_does_not_land_even_if_a_later_commit_removes_it(yard):
    write(yard.top, ".worktreeinclude", ".env")
    commit(yard.top, ".gitignore", ".env")
    write(yard.top, ".env", "DB_PASSWORD=Xk29fjq8Lm3z\n")
    worker, before = yard.worker("cards"), yard.tip()
    ref = worker.started()
    write(worker.folder, ".env", "DB_PASSWORD=Xk29fjq8Lm3z\n")
    git(worker.folder, "add", "--force", ".env")
    commit(worker.folder, "cards")
    git(worker.folder, "rm", ".env")
    commit(worker.folder, "more")
    worker.finish_work(outcome="completed", summary="Done")
    assert yard.land(ref, exits=1) == [(ref, "waits")] and yard.tip() == before
    assert "commits have .env" in yard.why[ref]


@pytest.mark.sqlite
def test_submodules_are_checked_out_for_each_merge(yard, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    repository(tmp_path / "library")
    commit(tmp_path / "library", "code")
    git(yard.top, "submodule", "add", tmp_path / "library", "library")
    git(yard.top, "commit", "-m", "Use the library")
    refs = [yard.finished("one"), yard.finished("two")]
    write(yard.top, "library/mine")
    yard.checked_by("test -e library/code; mkdir library/built")
    assert yard.land("--all") == [(ref, "landed") for ref in refs]
    assert (yard.top / "library/mine").exists() and len(git(yard.top, "worktree", "list").splitlines()) == 1
