"""A worktree's files are all new on disk, however old its branch is."""

import pytest

from tests.support.importing import bring, run, save
from tests.support.processes import git, repository

LIST = "- [ ] Pay by card\n- [ ] Book the venue\n"
DECISION = "# 1. Use Redis\n\n{date}## Status\n\n{status}\n"


def commit(top, files):
    save(top, files)
    git(top, "add", "-A")
    git(top, "commit", "-m", "Change")


@pytest.fixture
def top(owner, tmp_path):
    top = repository(tmp_path / "shop")
    commit(top, {"app.py": "", "TODO.md": LIST})
    return top


@pytest.mark.parametrize("date", ["", "Date: 2019-03-01\n\n"])
def test_a_branch_that_is_behind_main_takes_nothing_back(owner, top, tmp_path, date):
    commit(top, {"docs/adr/0001-use-redis.md": DECISION.format(date=date, status="Accepted")})
    git(top, "branch", "old")
    run(top)
    deprecated = DECISION.format(date=date, status="Deprecated")
    commit(top, {"TODO.md": LIST.replace("[ ] Pay", "[x] Pay"), "docs/adr/0001-use-redis.md": deprecated})
    run(top)
    before = owner.history(project="SHOP").events

    git(top, "worktree", "add", tmp_path / "old", "old")
    said = run(tmp_path / "old")
    assert "This checkout lacks changes that main has made to TODO.md." in said
    assert (owner.read("SHOP-1").status, owner.read("SHOP-N1").kind) == ("done", "note")
    assert owner.history(project="SHOP").events == before

    run(tmp_path / "old" / "TODO.md", "--prefer", "source")
    assert owner.read("SHOP-1").status == "todo"


def test_a_branch_is_followed_where_main_has_changed_only_other_files(owner, top, tmp_path):
    run(top)
    git(top, "worktree", "add", "-b", "feature", tmp_path / "feature")
    commit(top, {"app.py": "pay()"})
    commit(tmp_path / "feature", {"TODO.md": LIST.replace("[ ] Book", "[x] Book")})
    assert bring(tmp_path / "feature" / "TODO.md").notices == []
    assert owner.read("SHOP-2").status == "done"


def test_the_notice_names_the_ref_that_is_ahead_and_a_squashed_branch_lacks_nothing(top, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", top, clone)
    ticked = {"TODO.md": LIST.replace("[ ] Pay", "[x] Pay")}
    commit(top, ticked)
    git(clone, "fetch")
    assert "Merge origin/main to import them." in run(clone / "TODO.md")
    commit(clone, ticked | {"app.py": "pay()"})
    assert bring(clone / "TODO.md").notices == []


@pytest.mark.parametrize("depth", [1, 9])
def test_a_list_is_as_old_as_its_own_last_change_also_in_a_shallow_clone(owner, top, tmp_path, depth):
    if depth > 1:
        git(top, "commit", "--allow-empty", "-m", "Later than any import", "--date", "2090-01-01T00:00:00Z")
    git(top, "branch", "old")
    commit(top, {"TODO.md": LIST.replace("[ ] Pay", "[x] Pay")})
    git(top, "commit", "--amend", "--no-edit", "--date", "2090-01-02T00:00:00Z")
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "--depth", depth, "--no-single-branch", top.as_uri(), clone)
    run(clone / "TODO.md")
    git(clone, "switch", "old")
    run(clone / "TODO.md")
    assert owner.read("SHOP-1").status == "done"
