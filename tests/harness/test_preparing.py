import stat
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest

from afterchat.errors import AfterchatError, Forbidden
from afterchat.harness import preparing
from afterchat.harness.worktree import Worktree, folder_of
from afterchat.ops import gateway
from afterchat.schemas.projects import Policy
from tests.support.processes import git
from tests.support.work import InCheckout, commit, write

pytestmark = pytest.mark.sqlite
KEY = "a1" * 16
INSTALL = "mkdir -p node_modules/left; echo code >node_modules/left/pad.js"


def policy(setup):
    demands = {"require_proof": False, "require_review": False, "idle_hours": 2}
    return Policy(verify=None, verify_minutes=1, setup=setup, **demands)


@pytest.fixture
def run(shop):
    write(shop.top, ".worktreeinclude", ".env\nkeys/\nlocal_*.py\nnotes.txt\nlinked*\n")
    commit(shop.top, ".gitignore", ".env\nkeys/\nlocal_*.py\nnode_modules/\n*.log\nlinked*\n")
    write(shop.top, ".env", "DB_PASSWORD=Xk29fjq8Lm3z\n")
    said = []
    worktree = Worktree(shop.top, "harness/shop-1-1", KEY, said.append)
    worktree.make("HEAD")
    desk = SimpleNamespace(say=said.append, watcher=SimpleNamespace(doing=said.append))

    def prepare(setup=None, tick=lambda: None):
        preparing.prepare(desk, worktree, policy(setup), tick)
        worktree.keeper.copy_ignored()

    return SimpleNamespace(worktree=worktree, path=worktree.path, said=said, prepare=prepare)


def kept(shop):
    files = (folder_of(shop.top, KEY) / "kept").glob("*/**/*")
    return sorted(one.name for one in files if one.is_file())


def test_only_files_that_are_listed_and_ignored_are_copied(shop, run):
    for name in ("keys/deep/a key", "notes.txt", "debug.log"):
        write(shop.top, name)
    (shop.top / "keys").chmod(0o700)
    (shop.top / "keys/deep/a key").chmod(0o600)
    run.prepare()

    assert (run.path / ".env").read_text() == (shop.top / ".env").read_text()
    assert stat.S_IMODE((run.path / "keys").stat().st_mode) == 0o700
    assert stat.S_IMODE((run.path / "keys/deep/a key").stat().st_mode) == 0o600
    assert not (run.path / "notes.txt").exists() and not (run.path / "debug.log").exists()


def test_a_link_still_leads_somewhere_and_a_role_cannot_write_through_it(shop, run, tmp_path):
    write(tmp_path, "secrets/shared", "mine")
    (shop.top / "linked-file").symlink_to("../secrets/shared")
    (shop.top / "linked-folder").symlink_to("../secrets")
    (shop.top / "linked-inside").symlink_to("README")
    run.prepare()

    assert (run.path / "linked-folder/shared").read_text() == "mine"
    assert (run.path / "linked-inside").resolve() == run.path / "README"
    assert (run.path / "linked-file").read_text() == "mine"
    (run.path / "linked-file").write_text("theirs")
    assert (tmp_path / "secrets/shared").read_text() == "mine"


def test_nothing_that_prepared_a_worktree_gets_into_a_commit(shop, run):
    run.prepare(f"{INSTALL}; echo lock >package.lock; echo changed >README; mkdir src; echo 1 >src/made.py")
    assert git(run.path, "status", "--porcelain") == ""

    write(run.path, ".gitignore", "!.env\n")
    write(run.path, "src/work.py")
    run.worktree.commit("Round 1", "builder", 1)
    assert git(run.path, "show", "--name-only", "--format=").split() == [".gitignore", "src/work.py"]


def test_what_the_set_up_made_outlasts_a_step_that_is_undone(run):
    run.prepare("mkdir uploads; echo lock >package.lock")
    run.worktree.put_back(run.worktree.head())
    assert (run.path / "uploads").is_dir() and (run.path / "package.lock").exists()


def test_prepared_files_are_not_kept_and_do_not_keep_the_worktree(shop, run):
    before = (shop.top / ".git/config").read_text()
    run.prepare(f"{INSTALL}; echo lock >package.lock")
    write(run.path, "node_modules/.cache/by-the-tests")
    run.worktree.commit("Round 1", "builder", 1)
    run.worktree.keeper.note_stop()
    run.prepare(f"{INSTALL}; echo lock >package.lock")
    run.worktree.remove()
    assert kept(shop) == []
    assert not run.path.exists()
    assert (shop.top / ".git/config").read_text() == before


def test_a_copy_that_a_person_has_edited_is_kept(shop, run):
    run.prepare(INSTALL)
    write(run.path, ".env", "edited")
    run.prepare("echo overwritten >other.log")
    assert kept(shop) == [".env"]
    run.worktree.remove(moves_leftovers=True)
    assert (run.path / ".env").read_text() == "edited"
    assert "no copy: .env." in run.said[-1]


def test_the_command_runs_once_and_again_when_it_has_changed(run, tmp_path):
    for word in ("one", "one", "two"):
        write(run.path, "README", "a person's edit")
        run.prepare(f"echo {word} >>'{tmp_path}/runs'; echo {word} >README")
    assert (tmp_path / "runs").read_text().split() == ["one", "two"]
    assert (run.path / "README").read_text() == "a person's edit"


def test_a_failure_is_told_without_secrets_and_tried_again_with_fresh_copies(shop, run):
    setup = "cat .env; grep -q FIXED .env; echo fine"
    with pytest.raises(preparing.SetupFailed) as failure:
        run.prepare(setup)
    log = folder_of(shop.top, KEY) / "setup.log"
    assert f"`{setup}` exited 1" in str(failure.value) and str(log) in str(failure.value)
    assert "> DB_PASSWORD=***" in str(failure.value) and "Xk29" not in log.read_text()

    write(shop.top, ".env", "FIXED\n")
    run.prepare(setup)
    assert "fine" in log.read_text().splitlines()


def test_a_tick_that_raises_stops_the_command_and_all_that_it_started(run):
    def tick():
        if (run.path / "pid.log").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.prepare("setsid sleep 600 & echo $! >pid.log; sleep 600", tick)
    pid = int((run.path / "pid.log").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_after_a_kill_it_runs_again_and_its_files_are_still_no_work(shop, run, tmp_path):
    setup = f"{INSTALL}; echo lock >package.lock; echo changed >README; ! mkdir '{tmp_path}/once' || kill -9 $PPID"
    code = (
        "import sys; from pathlib import Path; from unittest.mock import Mock; from afterchat.harness import preparing;"
        f"worktree = preparing.Worktree(Path(sys.argv[1]), 'harness/shop-1-1', '{KEY}', print);"
        "preparing.prepare(Mock(), worktree, preparing.Policy.model_validate_json(sys.argv[2]), Mock())"
    )
    killed = subprocess.run([sys.executable, "-c", code, shop.top, policy(setup).model_dump_json()])
    assert killed.returncode == -9

    run.prepare(setup)
    assert git(run.path, "status", "--porcelain") == ""
    assert (run.path / "package.lock").exists()
    assert kept(shop) == ["README", "package.lock"]


def test_prepared_source_files_do_not_weaken_the_proof(shop, run, owner):
    write(shop.top, "local_settings.py")
    worker = InCheckout(owner, run.path)
    worker.started()
    run.prepare("echo 1 >local_version.py")
    commit(run.path, "answer", "42")
    assert worker.finish_work(outcome="completed", summary="Done").task.run.proof == "verified"


def test_only_an_admin_who_consents_chooses_the_command(shop, owner, codex):
    with pytest.raises(Forbidden):
        codex.update_project(key="SHOP", setup="true")
    with pytest.raises(AfterchatError, match="sets up a project's worktrees"):
        gateway.call(replace(owner.caller, consent=None), "update_project", {"key": "SHOP", "setup": "true"})
    assert owner.update_project(key="SHOP", setup="npm ci").policy.setup == "npm ci"
    assert owner.update_project(key="SHOP", clear="setup").policy.setup is None


def test_the_set_ups_names_are_ignored_in_no_other_checkout(shop, run, tmp_path):
    write(tmp_path, "ignore", "*.swp")
    git(shop.top, "config", "core.excludesFile", tmp_path / "ignore")
    run.prepare("echo lock >package.lock")
    for folder in (shop.top, run.path):
        write(folder, "README.swp")
    write(shop.top, "package.lock")
    assert "?? package.lock" in git(shop.top, "status", "--porcelain")
    assert git(run.path, "status", "--porcelain") == ""


def test_a_copy_is_taken_out_of_a_builders_own_commits(shop, run):
    git(shop.top, "commit", "--allow-empty", "-m", "Meanwhile")
    run.prepare()
    git(run.path, "add", "--force", ".env")
    commit(run.path, "work.py")
    git(run.path, "merge", "-m", "Merged", git(shop.top, "rev-parse", "HEAD"))
    history = git(run.path, "log", "--format=%an %at %s")
    run.worktree.commit("Round 1", "builder", 1)

    assert git(run.path, "log", "--format=%h", "--full-history", "--", ".env") == ""
    assert git(run.path, "log", "--format=%an %at %s") == history
    assert "work.py" in git(run.path, "ls-files") and (run.path / ".env").exists()


def test_a_diff_shows_nothing_of_a_copy(shop, run, owner):
    write(shop.top, "keys/signing", "Wq83hfk2Lp0x")
    write(shop.top, "keys/.env", "API_PASSWORD=Zr71mcn4Vb8y\n")
    worker = InCheckout(owner, run.path)
    ref = worker.started()
    run.prepare()
    git(run.path, "add", "--force", "keys/signing")
    commit(run.path, "answer", "42, Zr71mcn4Vb8y")
    worker.finish_work(outcome="completed", summary="Done")
    answer, key = owner.get(refs=[f"{ref}:diff"]).items[0].files
    assert "+42, ***" in answer.text
    assert (key.path, key.omitted, key.text) == ("keys/signing", "secret", "")
