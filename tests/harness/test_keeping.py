"""What a person puts in a run's worktree is never lost."""

import re
import shutil
from pathlib import Path

import pytest

from afterchat.harness.worktree import Worktree, folder_of
from afterchat.ops import gateway
from tests.harness.test_resuming import Killed
from tests.support.processes import git, repository
from tests.support.work import commit, write

pytestmark = pytest.mark.sqlite


def worktree_of(shop, run=None):
    run = run or shop.run()
    return Worktree(shop.top, run.branch, run.key, print).path


def kept(top, name):
    """The texts of the copies of that file."""
    return [one.read_text() for one in sorted(top.glob(f".git/afterchat-harness/*/kept/*/{name}"))]


def test_edits_in_a_stopped_run_are_hidden_from_the_reviewer_and_outlast_the_run(shop, owner):
    shop.script(review=["touch litter; exit 1", f"test ! -e notes && {shop.verdict(True)}"])
    shop.harness("run", owner.task(), *shop.roles, "--no-contract", "--retries", 0, exits=1)
    path = worktree_of(shop)
    write(path, "answer", "42, by hand")
    write(path, "notes", "mine")

    said = shop.harness("resume")
    assert f"The changes to answer, notes are not part of any round. They stay in {path}" in said
    assert not any(step.edited for step in shop.run().steps) and shop.run().rounds[0].proof == "verified"
    assert "git has no copy: answer, notes." in shop.harness("take")
    assert ((path / "answer").read_text(), (path / "notes").read_text()) == ("42, by hand", "mine")
    assert not (path / "litter").exists()


def test_after_a_kill_a_persons_commit_and_edits_become_part_of_the_next_round(shop, owner, monkeypatch):
    shop.script(build=["echo 42 >answer", "touch why"], review=[shop.verdict(False), shop.verdict(True)])
    real = gateway.call

    def call(caller, name, arguments, **more):
        if arguments.get("step") == "review":
            monkeypatch.setattr(gateway, "call", real)
            raise Killed
        return real(caller, name, arguments, **more)

    monkeypatch.setattr(gateway, "call", call)
    with pytest.raises(Killed):
        shop.harness("run", owner.task(), *shop.roles, "--no-contract")
    path = worktree_of(shop)
    mine = commit(path, "committed", "mine")
    write(path, "README", "edited")

    assert "README stay in the worktree, and become part of round 2" in shop.harness("resume")
    shop.harness("take")
    assert (shop.top / "README").read_text() == "edited"
    assert mine in git(shop.top, "rev-list", "HEAD")
    assert not path.exists()


def test_a_builder_that_starts_afresh_does_not_destroy_a_persons_work(shop, owner):
    shop.script(build=["echo 41 >answer", "git reset -q --hard main; git clean -qfd; echo 42 >answer"])
    shop.harness("run", owner.task(), "--builder", shop.role, "--review", "none", "--max-rounds", 1, exits=1)
    mine = commit(worktree_of(shop), "committed")
    write(worktree_of(shop), "notes", "mine")

    said = shop.harness("resume", "--max-rounds", 2)
    assert Path(re.search(r"A copy is in (.*)\.", said)[1], "notes").read_text() == "mine"
    assert git(shop.top, "rev-parse", re.search(r"It is kept as (.*)\.", said)[1]) == mine


def test_a_persons_ignored_files_outlast_a_builder_and_are_not_committed(shop, owner):
    commit(shop.top, ".gitignore", ".env\nlocal/\n")
    first = "mkdir local; touch local/cache; echo 41 >answer"
    own_commit = "git add --all; git -c user.name=a -c user.email=a@example.com commit -m Own"
    usual_config = (shop.top / ".git/config").read_text()
    shop.script(build=[first, f"rm -r local .gitignore; echo more >>.env; echo 42 >answer; {own_commit}"])
    shop.harness("run", owner.task(), "--builder", shop.role, "--review", "none", "--max-rounds", 1, exits=1)
    write(worktree_of(shop), ".env", "mine\n")
    write(worktree_of(shop), "local/orders.db", "orders")

    said = shop.harness("resume", "--max-rounds", 2)
    assert "The ignored files .env, local/orders.db stay in the worktree" in said
    assert kept(shop.top, ".env")[0] == "mine\n" and kept(shop.top, "local/orders.db") == ["orders"]
    assert git(shop.top, "ls-tree", "--name-only", shop.run().branch).split() == ["README", "answer"]
    assert (worktree_of(shop) / ".env").read_text() == "mine\nmore\n"
    assert "This step needs the worktree" not in said
    assert "Own" in git(shop.top, "log", shop.run().branch)
    assert git(shop.top, "log", "--all", "--", ".env") == ""
    shop.harness("take")
    assert (shop.top / ".git/config").read_text() == usual_config


def test_what_is_saved_while_the_planner_runs_is_kept(shop, owner):
    plan = "afterchat note add Spec --body All --link $TASK; afterchat task add Part --parent $TASK --acceptance Works"
    shop.script(plan=[f"echo mine >notes; {plan}"])
    said = shop.harness("plan", "A calculator", "--planner", shop.role)
    assert Path(re.search(r"What was there is in (.*)\.", said)[1], "notes").read_text() == "mine\n"


def test_a_comparison_moves_ignored_files_out_before_it_removes_a_worktree(shop, owner):
    commit(shop.top, ".gitignore", ".env\n")
    shop.script(build=["echo mine >.env; echo 41 >answer"])
    said = shop.harness("compare", owner.task(), *shop.roles, "--no-contract", "--vary", "review", "--max-rounds", 1)
    assert kept(shop.top, ".env") == ["mine\n", "mine\n"]
    assert not any(worktree_of(shop, trial.run).exists() for trial in shop.run().trials)
    assert said.count("no round passed") == 2


@pytest.fixture
def said():
    return []


@pytest.fixture
def worktree(tmp_path, monkeypatch, said):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    top = repository(tmp_path / "checkout")
    for name in ("file", "gone", "folder/inner", "assumed", "skipped", "unlisted"):
        write(top, name, "usual")
    commit(top, ".gitignore", "*.local\n")
    folder_of(top, "abcdef").mkdir(parents=True)
    made = Worktree(top, "harness/shop-1-1", "abcdef", said.append)
    made.make("main")
    return made


def contents(folder):
    files = (one for one in folder.rglob("*") if one.is_symlink() or one.is_file())
    return {str(one.relative_to(folder)): one.readlink() if one.is_symlink() else one.read_bytes() for one in files}


def test_changes_of_every_kind_are_held_and_come_back(worktree):
    path, base = worktree.path, worktree.head()
    write(path, "settings.local", "mine")
    clean = contents(path)
    mine = commit(path, "committed")
    (path / "gone").unlink()
    (path / "file").unlink()
    write(path, "file/now a folder", "mine")
    write(path, "file/deep.local", "mine")
    shutil.rmtree(path / "folder")
    (path / "folder").symlink_to("file")
    git(path, "update-index", "--assume-unchanged", "assumed")
    git(path, "update-index", "--skip-worktree", "skipped")
    git(path, "rm", "--cached", "unlisted")
    for name in ("assumed", "skipped", "unlisted", ".env", "not \udcff UTF-8"):
        write(path, name, "mine")
    write(path, ".gitignore", "*.local\n.env\nunlisted\n")
    repository(path / "nested")
    before = contents(path)

    worktree.keeper.hold(base)
    assert (contents(path), worktree.head()) == (clean, base)
    worktree.keeper.bring_back()
    assert (contents(path), worktree.head()) == (before, mine)


def test_edits_after_a_second_kill_go_on_top_and_the_first_are_kept(worktree):
    write(worktree.path, "file", "first")
    write(worktree.path, "notes", "first")
    worktree.keeper.hold(worktree.head())
    write(worktree.path, "file", "second")
    worktree.keeper.bring_back()
    assert [(worktree.path / name).read_text() for name in ("file", "notes")] == ["second", "first"]
    assert kept(worktree.top, "file") == ["first", "second"]


def test_putting_back_keeps_commits_and_a_version_that_was_only_staged(worktree, said):
    base = worktree.head()
    commit(worktree.path, "file", "committed")
    git(worktree.path, "checkout", "--detach", base)
    write(worktree.path, "file", "staged")
    git(worktree.path, "add", "file")
    write(worktree.path, "file", "saved")
    worktree.put_back(base)
    refs = re.findall(r"kept as (\S+)\.", " ".join(said))
    assert [git(worktree.top, "show", f"{ref}:file") for ref in refs] == ["committed", "staged"]
    assert kept(worktree.top, "file") == ["saved"]


def test_a_nested_repository_keeps_its_history_where_the_run_says(worktree, said):
    inner = commit(repository(worktree.path / "library"), "code")
    worktree.commit("A round", "builder", 1)
    assert git(worktree.top, "show", f"{worktree.branch}:library/code") == "words"
    assert git(re.search(r"Its history is in (.*)\.", said[0])[1], "rev-parse", "HEAD") == inner


@pytest.mark.parametrize("name", ["notes", "settings.local", "assumed"])
def test_a_worktree_with_the_only_copy_of_a_file_is_not_removed(worktree, said, name):
    git(worktree.path, "update-index", "--assume-unchanged", "assumed")
    write(worktree.path, name, "mine")
    worktree.remove_with_branch(worktree.head())
    assert (worktree.path / name).read_text() == "mine"
    assert f"no copy: {name}." in said[0]


def test_removing_a_worktree_keeps_the_commits_on_its_branch_and_off_it(worktree):
    base = worktree.head()
    on_it = commit(worktree.path, "first")
    git(worktree.path, "checkout", "--detach", base)
    off_it = commit(worktree.path, "second")
    worktree.remove_with_branch(base)
    assert not worktree.path.exists()
    assert {on_it, off_it} <= set(git(worktree.top, "rev-list", "--all").split())


def test_a_worktree_is_removed_with_its_submodule_unless_that_has_commits_of_its_own(worktree, said, tmp_path):
    library = repository(tmp_path / "library")
    git(worktree.path, "-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    worktree.commit("A round", "builder", 1)
    commit(worktree.path / "library", "mine")
    worktree.commit("Another", "builder", 2)
    worktree.remove()
    assert "no copy: library/.git." in said[0]

    git(worktree.path / "library", "push", "origin", "HEAD:refs/heads/mine")
    worktree.remove()
    assert not worktree.path.exists()


def test_a_half_made_worktree_is_made_again_and_its_files_are_kept(worktree):
    (folder_of(worktree.top, worktree.key) / "worktree-link").unlink()
    write(worktree.path, "notes", "mine")
    worktree.make("main")
    assert kept(worktree.top, "notes") == ["mine"]
    assert (worktree.path / "file").read_text() == "usual"
