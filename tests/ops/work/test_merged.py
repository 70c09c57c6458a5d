"""Whether finished work is in the main branch."""

import subprocess
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection, transaction

from afterchat.local import looking, sights
from afterchat.store.models import Delivery
from tests.support.processes import git
from tests.support.work import InCheckout, commit, write

LINES = [f"line {number}" for number in range(12)]


def edited(**lines):
    return "\n".join(lines.get(f"L{number}", line) for number, line in enumerate(LINES)) + "\n"


@pytest.fixture
def side(codex, shop, in_worktree):
    """SHOP-1 is finished on the branch `side`, in two commits, and main has gone on in one of its files."""
    commit(shop, "list.txt", edited())
    agent = in_worktree(codex, "side")
    agent.started("Cards")
    commit(agent.folder, "list.txt", edited(L1="cards"))
    commit(agent.folder, "cards.py", "pay()\n")
    assert agent.finish_work(outcome="completed", summary="Cards are taken").task.merge.state == "unmerged"
    commit(shop, "list.txt", edited(L10="theirs"))
    return agent


def merge(shop):
    git(shop, "merge", "--no-edit", "side")


def rebase(shop):
    git(shop.parent / "side", "rebase", "main")
    git(shop, "merge", "--ff-only", "side")


def squash(shop, branch="side"):
    git(shop, "merge", "--squash", branch)
    git(shop, "commit", "-m", "Squashed")


def forget(shop):
    git(shop, "worktree", "remove", shop.parent / "side")
    git(shop, "branch", "-D", "side")
    git(shop, "reflog", "expire", "--expire=now", "--all")
    git(shop, "gc", "--prune=now")


def state(actor, ref="SHOP-1"):
    found = actor.read(ref).merge
    return "reverted" if found.reverted else found.state


@pytest.mark.sqlite
@pytest.mark.parametrize("land", [merge, rebase, squash])
def test_it_survives_each_way_of_landing_and_the_loss_of_its_branch(owner, builder, shop, side, land):
    assert state(builder) == "unmerged"
    land(shop)
    landed = git(shop, "rev-parse", "main")
    forget(shop)
    commit(shop, "cards.py", "pay(differently)\n")
    assert (builder.read("SHOP-1").merge.commit, state(owner)) == (landed, "merged")
    assert [event.facts for event in owner.history(event="merged").events] == [{"commit": landed}]


def test_every_view_shows_it_also_to_one_with_no_checkout(owner, builder, claude, shop, side):
    at = f"side@{git(shop, 'rev-parse', '--short=7', 'side')}"
    views = [("get", {"refs": "SHOP-1"}), ("list_items", {"status": "done"}), ("history", {"summary": True})]
    views.append(("briefing", {"peek": True}))
    assert [f"unmerged, on {at}" in claude.text(name, **given) for name, given in views] == [True] * 4
    assert (claude.listed(status="unmerged"), claude.listed(merged=True)) == (["SHOP-1"], [])
    builder.briefing(), claude.briefing()
    squash(shop)
    assert "(merged" in builder.text("briefing")
    landed = f"merged into main at {git(shop, 'rev-parse', '--short=7', 'main')}"
    assert [landed in claude.text(name, **given) for name, given in views] == [True] * 4
    assert (claude.listed(merged=False), claude.listed(status="merged")) == ([], ["SHOP-1"])
    assert not owner.undo_agent(name="codex", since="1h").records[0].kept


@pytest.mark.sqlite
@pytest.mark.parametrize("land", [merge, rebase, squash])
def test_a_revert_is_noticed_and_so_is_its_revert(builder, shop, side, land):
    land(shop)
    assert state(builder) == "merged"
    git(shop, "revert", "--no-edit", *(["-m", "1"] if land is merge else []), "HEAD")
    assert (state(builder), builder.listed(status="unmerged")) == ("reverted", ["SHOP-1"])
    assert builder.history(event="reverted").events[0].facts["commit"] == git(shop, "rev-parse", "main")
    git(shop, "revert", "--no-edit", "HEAD")
    assert state(builder) == "merged"


@pytest.mark.sqlite
def test_later_work_on_its_files_is_no_revert_but_undoing_it_by_hand_is(builder, shop):
    ref = builder.worked()
    assert builder.finish_work(outcome="completed").task.merge.commit == git(shop, "rev-parse", "main")
    git(shop, "mv", "src/shop-1.py", "src/renamed.py")
    git(shop, "commit", "-m", "Rename")
    other = builder.worked("Another")
    builder.finish_work(outcome="completed")
    git(shop, "rm", "src/shop-2.py")
    git(shop, "commit", "-m", "Back to how it was")
    assert (state(builder, ref), state(builder, other)) == ("merged", "reverted")


@pytest.mark.sqlite
def test_a_reset_takes_it_out_and_a_clone_that_is_behind_does_not(codex, builder, shop, side, tmp_path):
    git(tmp_path, "clone", shop, "behind")
    merge(shop)
    assert (state(builder), state(InCheckout(codex, tmp_path / "behind"))) == ("merged", "merged")
    git(shop, "reset", "--hard", "HEAD~")
    assert state(builder) == "unmerged"


@pytest.mark.sqlite
def test_a_clone_that_never_had_the_branch_sees_a_squash_that_it_has_only_fetched(codex, shop, side, tmp_path):
    git(tmp_path, "clone", "--no-local", "--single-branch", shop, "clone")
    reader = InCheckout(codex, tmp_path / "clone")
    assert state(reader) == "unmerged"
    squash(shop)
    git(reader.folder, "fetch")
    assert state(reader) == "merged"


@pytest.mark.sqlite
def test_a_conflicting_edit_is_no_landing_and_a_rebase_through_it_is(builder, shop, side):
    commit(shop, "list.txt", edited(L1="cash"))
    assert state(builder) == "unmerged"
    with pytest.raises(subprocess.CalledProcessError):
        git(side.folder, "rebase", "main")
    write(side.folder, "list.txt", edited(L1="cash and cards"))
    git(side.folder, "add", "list.txt")
    # With today's date, as a real rebase has it.
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.editor=true")
    subprocess.run(["git", *who, "-C", side.folder, "rebase", "--continue"], check=True, capture_output=True)
    git(shop, "merge", "--ff-only", "side")
    assert state(builder) == "merged"


@pytest.mark.sqlite
def test_tasks_that_are_stacked_land_together_though_the_later_rewrote_the_earlier(builder, shop, side):
    side.started("Cards again")
    commit(side.folder, "cards.py", "charge()\n")
    side.finish_work(outcome="completed")
    squash(shop)
    assert builder.listed(status="merged") == ["SHOP-1", "SHOP-2"]


@pytest.mark.sqlite
def test_uncommitted_work_is_merged_once_main_has_it(builder, shop):
    ref = builder.started()
    write(shop, "src/cart.py", "new")
    assert "unmerged, as main has no commit with it" in builder.text("finish_work", outcome="completed")
    assert builder.get_runbook(task=builder.task("Next", blocked_by=ref)).built_on[0].is_here
    commit(shop, "unrelated.txt")
    assert state(builder) == "merged"


@pytest.mark.sqlite
def test_it_says_that_it_does_not_know_where_it_cannot_see(owner, codex, builder, shop):
    codex.start_work(task=(hosted := codex.task("With no checkout")))
    codex.finish_work(outcome="completed")
    assert "not known whether it is merged, as no commit was recorded" in builder.text("get", refs=hosted)
    git(shop, "branch", "-m", "production")
    ref = builder.worked()
    assert "no checkout has found the main branch" in builder.text("finish_work", outcome="completed")
    assert builder.listed(status="merged") == builder.listed(status="unmerged") == []
    owner.update_project(key="SHOP", main_branch="production")
    assert state(builder, ref) == "merged"


def test_a_runbook_gives_each_blockers_outcome_and_says_what_the_checkout_lacks(owner, builder, claude, shop, side):
    dropped = owner.task("Cheques")
    owner.update_task(ref=dropped, status="dropped", reason="Nobody asks")
    ref = owner.task("Receipts", parent=owner.task("Paper", blocked_by=dropped), blocked_by="SHOP-1")
    assert "The code of SHOP-1 is unmerged, on side@" in claude.text("get_runbook", task=ref)
    text = builder.text("start_work", task=ref, scope="receipts.py")
    head = git(shop, "rev-parse", "--short=12", "side")
    assert "This checkout lacks the code of SHOP-1 (unmerged, on side@" in text
    assert f"completed by codex at side@{head[:7]}, just now 'Cards are taken'" in text
    assert f"{dropped}, which this waited for, was dropped and not done: Nobody asks" in text
    assert f"`git merge {head}`" in text
    git(shop, "checkout", "-b", "receipts")
    git(shop, "merge", "--no-edit", head)
    assert "This checkout has its code" in builder.text("get_runbook")
    commit(shop, "receipts.py")
    assert builder.check_work().passes


@pytest.mark.sqlite
def test_a_look_that_runs_out_of_time_goes_on_and_none_is_repeated(builder, shop, side, monkeypatch):
    side.worked("Second")
    side.finish_work(outcome="completed")
    merge(shop)
    monkeypatch.setattr(looking, "PATIENCE_S", 0)
    assert [builder.listed(status="merged") for _ in range(2)] == [["SHOP-1"], ["SHOP-1", "SHOP-2"]]
    monkeypatch.delattr(sights.landing, "in_main")
    commit(shop, "cards.py", "more\n" + "pay()\n")
    monkeypatch.setattr(sights.landing, "may_revert", lambda *_: False)
    assert builder.listed(status="merged") == ["SHOP-1", "SHOP-2"]


def test_what_was_finished_before_an_upgrade_is_looked_for_and_is_no_news(owner, builder, shop, side):
    Delivery.objects.all().delete()
    migration = import_module("afterchat.store.migrations.0012_merges_and_dates")
    with transaction.atomic():
        migration.describe_earlier_finishes(apps, SimpleNamespace(connection=connection))
    assert state(owner) == "unknown"
    squash(shop)
    builder.briefing(peek=True)
    assert (state(owner), owner.history(event="merged").events[0].facts["imported"]) == ("merged", True)
    assert "task_merged" not in {event.kind for event in owner.history(summary=True).stories[0].events}


@pytest.mark.sqlite
@pytest.mark.parametrize("land", [merge, squash])
def test_what_was_reverted_on_its_branch_does_not_land_with_it(builder, shop, side, land):
    git(side.folder, "revert", "--no-edit", "HEAD")
    commit(side.folder, "cards.py", "something_else()\n")
    land(shop)
    assert builder.read("SHOP-1").merge.state != "merged"


@pytest.mark.sqlite
def test_a_merge_is_seen_though_main_has_renamed_its_files(codex, builder, shop, in_worktree):
    commit(shop, "list.txt", edited())
    side = in_worktree(codex, "side")
    side.started()
    commit(side.folder, "list.txt", edited(L1="cards"))
    side.finish_work(outcome="completed")
    git(shop, "mv", "list.txt", "renamed.txt")
    git(shop, "commit", "-m", "Rename")
    assert state(builder) == "unmerged"
    merge(shop)
    assert state(builder) == "merged"


@pytest.mark.sqlite
def test_a_line_that_was_only_reworded_is_not_one_that_was_removed(codex, builder, shop, in_worktree):
    commit(shop, "list.txt", edited(L1="DEBUG = True"))
    side = in_worktree(codex, "side")
    side.started()
    commit(side.folder, "list.txt", edited(L1=""))
    side.finish_work(outcome="completed")
    commit(shop, "list.txt", edited(L1="DEBUG = True  # for now"))
    assert state(builder) == "unknown"


@pytest.mark.sqlite
def test_a_look_at_which_git_failed_is_made_again(builder, shop, side, monkeypatch):
    def fail(*_):
        raise sights.objects.Unreadable("It timed out.")

    squash(shop)
    with monkeypatch.context() as patch:
        patch.setattr(sights.landing, "in_main", fail)
        assert state(builder) == "unmerged"
    assert state(builder) == "merged"


def test_no_branch_or_commit_shows_in_another_project(owner, builder, outsider, shop, side):
    owner.update_task(ref="SHOP-1", parent=(parent := owner.task("Whole", project="FARM")))
    owner.start_work(task=parent)
    owner.finish_work(task=parent, outcome="completed")
    merge(shop)
    moved = owner.update_task(ref=side.started("Moving"), move_to="FARM").ref
    assert state(builder) == "merged"
    told = outsider.get(refs=[parent, moved]).model_dump_json()
    assert [
        one for one in ('"side"', git(shop, "rev-parse", "main"), git(shop, "rev-parse", "side")) if one in told
    ] == []
