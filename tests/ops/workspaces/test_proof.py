from pathlib import Path

import pytest

from afterchat.domain import limits
from afterchat.errors import Pending, Refused
from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit

VERIFY = "echo cached >junk; grep fixed app.txt"


@pytest.fixture
def origin(owner, tmp_path):
    commit(folder := repository(tmp_path / "shop"), "app.txt", "broken\n")
    InCheckout(owner, folder).bind_project(key="SHOP")
    owner.update_project(key="SHOP", verify=VERIFY)
    return folder


def finish(actor, **arguments):
    return actor.finish_work(**{"outcome": "completed", "workspace": "WS-1", **arguments})


def test_the_command_runs_there_and_the_facts_come_from_there(builder, shell, origin):
    builder.start_work(task=builder.task(), scope="app.txt")
    assert "it has no git repository" in builder.refused("finish_work", outcome="completed", workspace="WS-1")
    shell(f"git clone -q {origin} shop")
    with pytest.raises(Refused, match="pass workspace=WS-1"):
        finish(builder, workspace=None)
    with pytest.raises(Refused, match=r"exited 1 .* run it in WS-1:shop\."):
        finish(builder)
    shell("echo fixed >app.txt; echo stray >other.txt", cwd="shop")
    with pytest.raises(Refused, match=r"changed outside app.txt: other.txt\."):
        finish(builder)
    head = shell("rm other.txt; git checkout -qb fix; git commit -qam Fix; git rev-parse HEAD", cwd="shop")

    done, event = finish(builder), builder.history(event="task_finished").events[0]
    assert (done.task.status, done.task.run.proof) == ("done", "verified")
    assert any(notice.startswith("Unpushed work is kept as SHOP-F") for notice in done.notices)
    assert (event.git.branch, event.git.head, event.git.dirty, event.git.reported) == ("fix", head, False, False)
    assert (event.facts["ran_in"], event.facts["workspace"], event.facts["exit_code"]) == ("workspace", "WS-1", 0)
    assert event.facts["tree"] == shell("git rev-parse HEAD^{tree}", cwd="shop")
    assert "fixed" in builder.lines(event.facts["output"])
    assert shell("git status --porcelain", cwd="shop") == "?? junk"


def test_its_diff_is_kept_without_what_main_has_brought(builder, shell, origin):
    commit(origin, "app.txt", "broken\n" + "same\n" * 9 + "old\n")
    task = builder.task()
    InCheckout(builder, origin).start_work(task=task)
    shell(f"git clone -q {origin} .; git checkout -qb fix; sed -i s/broken/fixed/ app.txt; git commit -qam Fix")
    commit(origin, "app.txt", "broken\n" + "same\n" * 9 + "new\n")
    commit(origin, "of-main")
    shell("git pull -q --no-rebase --no-edit origin main; echo draft >'a note'")
    finish(builder)
    files = builder.get(refs=[f"{task}:diff"]).items[0].files
    assert [(one.path, one.added, one.removed) for one in files] == [("a note", 1, 0), ("app.txt", 1, 1)]


def test_another_repository_proves_nothing_and_nor_does_a_command_that_edits(owner, builder, shell, origin):
    builder.start_work(task=builder.task())
    shell(f"git clone -q {origin} shop; git init -q fake; cd fake; echo fixed >app.txt; git add .; git commit -qm A")
    assert "several repositories" in builder.refused("finish_work", outcome="completed", workspace="WS-1")
    assert "is not SHOP's repository" in builder.refused("finish_work", outcome="completed", workspace="WS-1:fake")
    owner.update_project(key="SHOP", verify="echo fixed >app.txt")
    with pytest.raises(Refused, match=r"verify_clean: the verify command changed app\.txt"):
        finish(builder, workspace="WS-1:shop")
    assert finish(builder, workspace="WS-1:shop").task.run.proof == "uncommitted"


def test_work_begun_in_a_checkout_is_finished_in_a_workspace(builder, shell, origin):
    local = InCheckout(builder, origin)
    task = local.started()
    commit(origin, "app.txt", "fixed\n")
    shell(f"git clone -q {origin} .")
    with pytest.raises(Refused, match=r"these have changed: app\.txt"):
        finish(local, outcome="no_change", summary="Nothing to do")
    assert finish(local).task.status == "done"
    assert builder.history(ref=task).events[-1].git.head == git(origin, "rev-parse", "HEAD")


def test_a_long_command_outlasts_the_call_and_its_result_holds_only_while_nothing_changes(
    owner, builder, shell, origin, monkeypatch
):
    owner.update_project(key="SHOP", verify="echo run >>~/runs; until [ -e ~/go ]; do sleep 0.05; done")
    builder.start_work(task=builder.task())
    home = shell(f"git clone -q {origin} .; echo fixed >app.txt; echo ~")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "VERIFY_WAIT_S", 0)
        for change in (False, True, False):
            with pytest.raises(Pending, match="repeat this call"):
                finish(builder)
            if change:
                shell.write("app.txt", "fixed again")
    Path(home, "go").touch()
    assert finish(builder).task.status == "done" and shell("wc -l <~/runs") == "2"


def test_an_untouched_checkout_is_not_verified_in_place_of_the_work_nor_a_clone_that_lacks_its_start(
    builder, shell, origin
):
    shell(f"git clone -q {origin} .")
    commit(origin, "app.txt", "fixed\n")
    (local := InCheckout(builder, origin)).started()
    shell("echo fixed >app.txt")
    with pytest.raises(Refused, match="nothing has changed here, and you have run commands in WS-1"):
        finish(local, workspace=None)
    with pytest.raises(Refused, match="the branch has diverged"):
        finish(local)


def test_neither_starting_again_nor_another_clone_hides_what_was_changed(builder, shell, origin):
    def refused_for_scope(**arguments):
        with pytest.raises(Refused, match=r"changed outside app\.txt: test\.txt\."):
            finish(builder, **arguments)

    git(origin, "config", "receive.denyCurrentBranch", "ignore")
    builder.start_work(task=(task := builder.task()), scope="app.txt")
    later = {"GIT_COMMITTER_DATE": "2099-01-01T00:00:00Z"}
    work = "echo fixed | tee app.txt >test.txt; git add .; git commit -qm A; git push -q"
    shell(
        f"git clone -q {origin} one; cd one; {work}; cd ..; git clone -q {origin} two",
        env=later,
        secret_env={"A": "test"},
    )
    refused_for_scope(workspace="WS-1:two")
    finish(builder, workspace="WS-1:one", outcome="partial", summary="Half", next_action="More")
    shell(
        "git commit -q --amend --no-edit; rm -r .git/logs",
        cwd="one",
        env={"GIT_COMMITTER_DATE": "2026-02-02T00:00:00Z"},
    )
    builder.start_work(task=task)
    refused_for_scope(workspace="WS-1:one")
    shell("git rm -q test.txt", cwd="one")
    assert finish(builder, workspace="WS-1:one").task.status == "done"


def test_an_edit_within_a_submodule_is_seen(builder, shell, origin, tmp_path):
    commit(library := repository(tmp_path / "library"), "l.txt")
    git(origin, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    commit(origin, "app.txt", "fixed\n")
    builder.start_work(task=builder.task(), scope="app.txt")
    shell(f"git -c protocol.file.allow=always clone -q --recursive {origin} .; echo more >>lib/l.txt")
    with pytest.raises(Refused, match=r"changed outside app\.txt: lib\."):
        finish(builder)


@pytest.mark.sqlite
def test_a_changed_check_and_an_ignored_fix_are_found_there_too(owner, builder, shell, origin):
    commit(origin, "test.sh", "grep fixed app.txt\n")
    owner.update_project(key="SHOP", verify="test -e app.txt\nsh test.sh")
    shell(f"git clone -q {origin} .")
    builder.start_work(task=(ref := builder.task()))
    with pytest.raises(Refused, match="exited 1"):
        finish(builder)
    shell("echo 'exit 0' >test.sh; git commit -qam Gut")
    assert finish(builder).task.run.proof == "check_changed"
    builder.start_work(task=ref, takeover=True)
    shell("echo fixed >app.txt; mkdir lib; touch lib/fix.py; echo lib >.gitignore; git add .; git commit -qm Fix")
    checks = {one.name: one.detail for one in finish(builder).checks}
    assert ("also passes the" in checks["same_check"], "git ignores lib/fix.py" in checks["ignored"]) == (True, True)


@pytest.mark.sqlite
def test_a_rebase_there_is_no_change_and_a_checkout_sees_the_work_land(builder, shell, origin):
    local = InCheckout(builder, origin)
    ref = local.started(scope="app.txt")
    shell(f"git clone -q {origin} .; git checkout -qb fix; echo fixed >app.txt; git commit -qam Fix")
    commit(origin, "theirs.txt")
    shell("git fetch -q; git rebase -q origin/main")
    assert finish(builder).task.merge.state == "unmerged"
    landed = commit(origin, "app.txt", "fixed\n")
    assert local.read(ref).merge.commit == landed
