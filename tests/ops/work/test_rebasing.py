"""What counts as a run's changes, as git moves and as the work moves between worktrees."""

import pytest

from afterchat.local import git as local_git
from tests.ops.work.test_finish_work import refusal
from tests.support.processes import git
from tests.support.work import InCheckout, commit, write

pytestmark = pytest.mark.sqlite


def scope_of(actor):
    return next(check.detail for check in actor.check_work().checks if check.name == "scope")


@pytest.mark.parametrize("is_ahead", [False, True])
@pytest.mark.parametrize("how", [("rebase", "main"), ("merge", "--no-edit", "main")], ids=["rebase", "merge"])
def test_bringing_main_in_costs_nothing_and_is_no_work(builder, shop, is_ahead, how):
    git(shop, "checkout", "-b", "side")
    if is_ahead:
        commit(shop, "earlier.py")
    builder.started(scope="src")
    git(shop, "checkout", "main")
    commit(shop, "theirs.py")
    git(shop, "checkout", "side")
    git(shop, *how)
    assert refusal(builder)[1]["failed"] == ["changes"]
    commit(shop, "src/mine.py")
    assert scope_of(builder) == "1 changed, all within src"
    assert builder.finish_work(outcome="completed").task.status == "done"


def test_a_rebase_after_a_handover_keeps_the_earlier_work(codex, shop, in_worktree):
    builder = in_worktree(codex, "side")
    ref = builder.worked(scope="src")
    builder.log_work(kind="handover", text="Half", next_action="The rest")
    commit(shop, "theirs.py")
    git(builder.folder, "rebase", "main")
    builder.start_work(task=ref)
    assert (builder.check_work().passes, scope_of(builder)) == (True, "1 changed, all within src")


def test_work_that_has_reached_main_before_its_finish_is_still_its_own(codex, shop, in_worktree):
    builder = in_worktree(codex, "side")
    builder.worked(scope="docs")
    commit(shop, "theirs.py")
    git(builder.folder, "rebase", "main")
    git(shop, "merge", "side")
    assert "changed outside docs: src/shop-1.py." in refusal(builder)[0]
    assert builder.finish_work(outcome="completed", scope="src").task.merge.state == "merged"


def test_on_main_a_pull_is_not_the_work_and_what_was_pushed_is(codex, shop, tmp_path):
    git(shop, "config", "receive.denyCurrentBranch", "updateInstead")
    git(tmp_path, "clone", shop, "clone")
    builder = InCheckout(codex, clone := tmp_path / "clone")
    builder.worked(scope="src")
    git(clone, "worktree", "add", "-b", "side", tmp_path / "side")
    commit(tmp_path / "side", "src/aside.py")
    git(clone, "merge", "side")
    git(clone, "push")
    commit(shop, "theirs.py")
    git(clone, "pull")
    assert scope_of(builder) == "2 changed, all within src"


def test_its_holder_widens_the_scope_in_place(builder, claude):
    ref = builder.started(scope="src/cart")
    assert (
        builder.text("start_work", task=ref, scope="src, docs")
        == f"{ref} is still yours, and its scope is now: src, docs."
    )
    assert builder.kinds(ref=ref)[1:] == ["task_started", "scope_widened"]
    assert "is held by codex" in builder.refused("start_work", task=ref, scope="src")
    assert "is held by codex" in claude.refused("start_work", task=ref, scope="lib")


def test_a_takeover_names_the_uncommitted_work_and_a_return_counts_it(builder, claude, shop, in_worktree):
    ref = builder.started(scope="src")
    write(shop, "src/half.py")
    other = in_worktree(claude, "other")
    text = other.text("start_work", task=ref, takeover=True)
    assert f"codex worked on it in {shop}, " in text
    assert "has uncommitted work that is not here: src/half.py." in text
    assert refusal(other)[1]["failed"] == ["changes"]
    other.log_work(kind="handover", text="It is over there", next_action="Go there")
    builder.start_work(task=ref)
    assert scope_of(builder) == "1 changed, all within src"


def test_the_commits_of_a_run_that_was_cut_off_count_where_they_are_taken_up(codex, claude, in_worktree):
    first = in_worktree(codex, "first")
    ref = first.worked(scope="src")
    second = in_worktree(claude, "second", "first")
    second.start_work(task=ref, takeover=True)
    assert scope_of(second) == "1 changed, all within src"


def test_a_new_host_name_locks_nobody_out_and_another_machine_is_not_here(builder, shop, monkeypatch):
    builder.worked()
    monkeypatch.setattr(local_git, "machine", lambda: "renamed")
    builder.log_work(kind="checkpoint", text="Still here")
    (shop / ".git/afterchat-worktree").write_text("0" * 32)
    assert "in another worktree" in builder.refused("log_work", kind="checkpoint", text="The same path elsewhere")


def test_switching_to_an_older_branch_is_no_work_and_merging_it_is(builder, shop):
    git(shop, "checkout", "-b", "older")
    commit(shop, "src/older.py")
    git(shop, "checkout", "-b", "side", "main")
    builder.started(scope="src")
    git(shop, "checkout", "older")
    assert refusal(builder)[1]["failed"] == ["changes"]
    git(shop, "checkout", "side")
    git(shop, "merge", "older")
    assert scope_of(builder) == "1 changed, all within src"


def test_a_new_branch_from_main_after_the_start_needs_no_takeover(builder, shop):
    git(shop, "checkout", "-b", "last")
    commit(shop, "src/cart.py", "the last task's")
    builder.started(scope="src")
    git(shop, "checkout", "-b", "fresh", "main")
    commit(shop, "src/new.py")
    assert (builder.check_work().passes, scope_of(builder)) == (True, "1 changed, all within src")


def test_work_in_a_worktree_that_was_made_after_the_start_counts(builder, codex, in_worktree):
    ref = builder.started(scope="src")
    moved = in_worktree(codex, "side")
    commit(moved.folder, "src/new.py")
    write(moved.folder, "src/half.py")
    moved.start_work(task=ref, takeover=True)
    assert scope_of(moved) == "2 changed, all within src"
