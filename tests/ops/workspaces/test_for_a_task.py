"""`create_workspace` with a task, against a git server that wants a token."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from django.db import connection

from afterchat import render
from afterchat.domain import limits
from afterchat.errors import Conflict, Refused
from afterchat.ops import gateway
from afterchat.ops.core.access import rights
from afterchat.ops.workspaces import ending, files
from afterchat.schemas.workspaces import WriteWorkspaceFile
from afterchat.store.models import Workspace
from tests.support.git_server import git_server
from tests.support.processes import afterchat, git, repository
from tests.support.work import commit
from tests.support.workspaces import SECRET, Shell, pretended_runner, require


@pytest.fixture
def origin(owner, builder, server, tmp_path):
    """The bare repository. `tmp_path / "shop"` is a person's clone of it."""
    shop = repository(tmp_path / "shop")
    commit(shop, "a.txt", "one\n")
    git(tmp_path, "clone", "--bare", shop, "served/shop.git")
    git(shop, "remote", "add", "origin", tmp_path / "served/shop.git")
    with git_server(tmp_path / "served", SECRET) as url:
        owner.add_credential(name="git", git=url, secret=SECRET, allow=["builder"])
        owner.update_project(key="SHOP", repository=f"{url}/shop.git", credentials=["git"])
        owner.configure_workspaces(open_port=[int(url.rpartition(":")[2])])
        owner.task("Count '$(touch pwned)' on")
        yield tmp_path / "served/shop.git"


@pytest.fixture
def second(owner, origin):
    agent = owner.new_agent("second", write="SHOP", exec=True)
    owner.update_credential(name="git", allow=["second"])
    return agent


def working_on(actor, task="SHOP-1", **more):
    return Shell(actor, task=task, **{"executor": "native", **more})


def hand_over(actor):
    actor.log_work(task="SHOP-1", kind="handover", text="Half done.", next_action="Go on.")


@pytest.mark.parametrize("executor", ["sandbox", "container"])
@pytest.mark.sqlite
def test_a_plain_push_goes_to_the_tasks_branch_and_holds_nothing_of_the_set_up(owner, builder, origin, executor):
    setup = "mkdir -p gen big && echo x >'gen/a [1].py' && (cd big && touch $(seq 201))"
    owner.update_project(key="SHOP", setup=setup)
    main = git(origin, "rev-parse", "main")
    shell = working_on(builder, executor=require(executor))
    assert shell.made.preparation.exit_code == 0 and owner.read("SHOP-1").run.actor == "builder"
    assert shell("git status -sb") == "## task/shop-1"
    shell("echo mine >gen/mine.py && git add -A && git commit -qm Mine && git push -q")
    assert shell("git status -sb") == "## task/shop-1...origin/task/shop-1"
    assert git(origin, "diff", "--name-only", "main", "task/shop-1") == "gen/mine.py"
    assert git(origin, "rev-parse", "main") == main
    assert builder.destroy_workspace(ref=shell.ref).kept == []


def test_work_passes_from_a_live_workspace_and_is_not_applied_again_once_pushed(builder, second):
    first = working_on(builder)
    first("echo two >>a.txt && git commit -qam Two && echo three >>a.txt && echo new >b.txt")
    with pytest.raises(Conflict, match="held by builder"):
        working_on(second)
    hand_over(builder)
    shell = working_on(second)
    assert shell.ref == "WS-2" and "To apply it" not in render.text(shell.made)
    assert shell("git log -1 --format=%s; git status --short").splitlines() == ["Two", " M a.txt", "?? b.txt"]
    shell("rm b.txt && sed -i s/three/four/ a.txt && git commit -qam Four && git push -q")
    builder.destroy_workspace(ref=first.ref)
    third = working_on(builder, takeover=True)
    assert third.made.preparation.exit_code == 0
    assert third("git status -sb; cat a.txt").split()[1:] == ["task/shop-1...origin/task/shop-1", "one", "two", "four"]
    # The work of earlier chats counts, though this one has changed nothing.
    assert builder.finish_work(outcome="completed", workspace=third.ref).task.status == "done"


@pytest.mark.sqlite
def test_kept_work_that_conflicts_is_explained_and_leaves_a_clean_checkout(builder, second, origin, tmp_path):
    first = working_on(builder)
    first("echo mine >a.txt")
    hand_over(builder)
    builder.destroy_workspace(ref=first.ref)
    commit(tmp_path / "shop", "a.txt", "theirs\n")
    git(tmp_path / "shop", "push", "origin", "HEAD:task/shop-1")
    shell = working_on(second)
    assert "they conflict in a.txt. Run `git merge kept/SHOP-F1/work`" in render.text(shell.made)
    assert shell("git status --short; cat a.txt; git show kept/SHOP-F1/work:a.txt").split() == ["theirs", "mine"]


def test_an_earlier_branch_of_any_name_is_continued(builder, second, origin):
    name = "fix;$(touch${IFS}pwned)'"
    first = working_on(builder)
    first('git switch -qc "$NAME" && echo two >a.txt && git commit -qam Two && git push -q', env={"NAME": name})
    builder.finish_work(outcome="partial", summary="Half.", next_action="Go on.", workspace=first.ref)
    shell = working_on(second)
    assert shell("ls; cat a.txt; git commit -q --allow-empty -m Three && git push -q").split() == ["a.txt", "two"]
    assert git(origin, "log", "-1", "--format=%s", name) == "Three"


def test_the_blockers_pushed_work_is_merged_in_and_the_rest_is_named(owner, builder, origin):
    owner.task("Not pushed")
    owner.task("On top", blocked_by=["SHOP-1", "SHOP-2"])
    for task, then in (("SHOP-1", "git push -q"), ("SHOP-2", "true")):
        shell = working_on(builder, task)
        shell(f"touch {task} && git add . && git commit -qm {task} && {then}")
        builder.finish_work(task=task, outcome="completed", workspace=shell.ref)
    shell = working_on(builder, "SHOP-3")
    assert shell("ls").split() == ["SHOP-1", "a.txt"]
    assert "NOT here: the work of SHOP-2" in shell.made.preparation.output
    with pytest.raises(Refused, match="no_change"):
        builder.finish_work(outcome="completed", workspace=shell.ref)


@pytest.mark.sqlite
def test_each_failed_step_is_named_with_its_remedy(owner, builder, origin):
    address = owner.read("SHOP").policy.repository
    owner.configure_workspaces(quota=10)
    owner.update_project(key="SHOP", clear=["repository"])
    with pytest.raises(Refused, match="project set SHOP --repository"):
        working_on(builder)
    assert owner.read("SHOP-1").status == "todo" and not builder.listed(type="workspace")
    owner.update_project(key="SHOP", repository=address.replace("shop.git", "gone.git"))
    with pytest.raises(Refused, match=r"(?s)Cloning .* failed.*Check that the address is right"):
        working_on(builder)
    assert builder.exec(workspace="WS-1", command="echo usable").output == "usable\n"
    owner.update_project(key="SHOP", repository=address, main_branch="release")
    with pytest.raises(Refused, match=r"(?s)checkout failed.*no branch release"):
        working_on(builder)
    owner.update_project(key="SHOP", setup="echo broken; exit 3", clear=["main_branch"])
    failed = afterchat(
        "workspace", "create", "--task", "SHOP-1", "--executor", "native", "--takeover", "--as-owner", exits=1
    )
    assert "broken\nThe setup failed with exit code 3" in failed.stdout
    assert "# Runbook" in failed.stdout
    owner.update_credential(name="git", secret="a-wrong-token")
    with pytest.raises(Refused, match="credential set git` replaces the token"):
        working_on(builder, takeover=True)
    owner.update_credential(name="git", disallow=["builder"])
    with pytest.raises(Refused, match="credential set git --allow builder"):
        working_on(builder)


@pytest.mark.sqlite
def test_a_workspace_that_cannot_start_leaves_no_claim(owner, builder, origin):
    owner.add_credential(name="clash", file="a/b", secret=SECRET, allow=["builder"])
    owner.add_credential(name="folder", file="a", secret=SECRET, allow=["builder"])
    with pytest.raises(Refused, match="could not be made"):
        working_on(builder, credentials=["clash", "folder"])
    assert owner.read("SHOP-1").status == "todo"


def test_a_slow_set_up_is_followed_and_not_raced_and_a_repeat_makes_nothing(
    owner, builder, origin, tmp_path, monkeypatch
):
    owner.update_project(key="SHOP", setup=f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo ran >>log")
    monkeypatch.setattr(limits, "MOST_EXEC_WAIT_S", 0)

    def create():
        arguments = {"task": "SHOP-1", "executor": "native"}
        return gateway.call(builder.caller, "create_workspace", arguments, idempotency_key="one")

    assert "exec_control: ref=WS-1.1" in render.text(create())
    with pytest.raises(Refused, match=r"still being cloned and set up.*WS-1\.1"):
        builder.exec(workspace="WS-1", command="touch raced", wait_s=0)
    assert create().preparation.ref == "WS-1.1"
    (tmp_path / "go").touch()
    assert builder.exec(workspace="WS-1", command="cat log; ls").output.split() == ["ran", "a.txt", "log"]
    assert [event.kind for event in owner.history(ref="SHOP-1").events].count("task_started") == 1


@pytest.mark.sqlite
def test_a_push_to_another_branch_is_found_without_a_finish_and_only_until_it_is_rewritten(owner, builder, second):
    owner.configure_workspaces(quota=10)
    first = working_on(builder)
    first("git switch -qc other && echo two >a.txt && git commit -qam Two && git push -q")
    hand_over(builder)
    builder.destroy_workspace(ref=first.ref)
    assert working_on(second)("cat a.txt") == "two"
    shell = working_on(builder, takeover=True)
    shell("grep two a.txt && echo three >a.txt && git commit -q --amend -am Three && git push -q")
    shell = working_on(second, takeover=True)
    assert shell.made.preparation.exit_code == 0 and shell("cat a.txt") == "three"


def test_a_push_after_the_finish_is_recorded_and_built_on(owner, builder, origin):
    owner.task("On top", blocked_by=["SHOP-1"])
    shell = working_on(builder)
    shell("echo two >a.txt")
    builder.finish_work(outcome="completed", workspace=shell.ref)
    shell("git push -q; git commit -qam Two")
    assert owner.read("SHOP-1").merge.is_pushed is False
    shell("git push -q")
    merge = owner.read("SHOP-1").merge
    assert (merge.is_pushed, merge.head) == (True, git(origin, "rev-parse", "task/shop-1"))
    assert working_on(builder, "SHOP-2")("cat a.txt") == "two"


@pytest.mark.sqlite
def test_a_second_chat_of_the_same_agent_is_told_of_the_first(builder, origin):
    working_on(builder)
    with pytest.raises(Conflict, match=r"WS-1.*takeover"):
        working_on(builder)


def test_a_workspace_that_fails_after_the_answer_frees_its_task(owner, builder, codex):
    owner.update_project(key="SHOP", repository="https://git.example/shop.git")
    task = owner.task()
    with pretended_runner():
        builder.create_workspace(task=task)
        ending.fail(Workspace.objects.get(), "its image cannot be fetched")
    assert "WS-1 could not be made" in render.text(codex.start_work(task=task))


def subjects(origin, task):
    return git(origin, "log", "--format=%s", f"main..task/{task}").splitlines()


def commit_and_push(name):
    return f"echo {name} >{name} && git add -A && git commit -qm {name} && git push -q"


@pytest.mark.sqlite
def test_a_workspace_follows_its_agent_to_a_second_task_a_third_and_back(owner, builder, second, origin):
    shell = working_on(builder)
    steps = [
        commit_and_push("pushed"),
        "echo stashed >a.txt && git stash -q && echo built | tee .gitignore >built && git add . && git commit -qm Own",
        "git tag own && echo edited >a.txt && echo new >new",
    ]
    shell(" && ".join(steps))
    hand_over(builder)
    assert "switches to the branch of SHOP-2" in render.text(builder.start_work(task=owner.task("Second")))
    assert "still has the files and the branch of SHOP-1" in render.text(builder.read_file(ref="WS-1:a.txt"))
    said = render.text(builder.exec(workspace="WS-1", command=commit_and_push("two")))
    assert "WS-1 has first switched to SHOP-2" in said and "work on SHOP-1 is saved as SHOP-F1" in said
    assert git(origin, "diff", "--name-only", "main", "task/shop-2") == "two"
    assert subjects(origin, "shop-1") == ["pushed"]
    finished = builder.finish_work(outcome="completed", workspace="WS-1")
    assert finished.task.merge.branch == "task/shop-2" and "Unpushed" not in render.text(finished)

    builder.start_work(task=owner.task("Third"))
    assert "switched to SHOP-3" in render.text(shell.write("three", "3"))
    builder.log_work(task="SHOP-3", kind="handover", text="Begun.", next_action="Go on.")
    assert working_on(second)("git status --short && rm new").splitlines() == ["M a.txt", "?? new"]
    hand_over(second)

    builder.start_work(task="SHOP-1")
    assert shell("git status --short; git log --format=%s origin/main..").splitlines() == ["M a.txt", "Own", "pushed"]
    assert "WIP on task/shop-1" in shell("git log --all --format=%s")
    assert working_on(second, "SHOP-3")("git status --short; ls").split() == ["??", "three", "a.txt", "three"]


@pytest.mark.sqlite
def test_a_call_that_could_be_for_either_task_must_say_which(owner, builder, origin):
    shell = working_on(builder)
    builder.start_work(task=owner.task("Second"))
    with pytest.raises(Conflict, match=r"which you still hold.*task=SHOP-1.*task=SHOP-2"):
        shell(commit_and_push("unclear"))
    shell("echo one >one && git add . && git commit -qm one", task="SHOP-1")
    assert shell("git branch --show-current") == "task/shop-1"
    with pytest.raises(Refused, match="proves nothing of SHOP-2"):
        builder.finish_work(task="SHOP-2", outcome="completed", workspace="WS-1")
    builder.finish_work(task="SHOP-1", outcome="completed", workspace="WS-1")
    with pytest.raises(Conflict, match="whose finished work is not pushed"):
        shell.write("two", "2")
    shell("git push -q", task="SHOP-1")
    with pytest.raises(Refused, match="does not hold SHOP-3"):
        shell("true", task=owner.task("Third"))
    shell(commit_and_push("two"), task="SHOP-2")
    assert (subjects(origin, "shop-1"), subjects(origin, "shop-2")) == (["one"], ["two"])


@pytest.mark.sqlite
def test_a_switch_waits_for_commands_and_is_done_again_after_a_kill(owner, builder, second, origin):
    owner.add_credential(name="key", file="conf/key", secret=SECRET, allow=["builder"])
    shell = working_on(builder, credentials=["key"])
    # The hook kills the switch once, when the old branch is gone and the new one is not made yet.
    hook = '#!/bin/sh\n[ -z "$(git branch --list task/*)" ] || exit 0\nrm "$0"; kill -9 0\n'
    shell.write(".git/hooks/reference-transaction", hook)
    shell("chmod +x .git/hooks/reference-transaction && echo mine >mine && git init -q empty")
    running = builder.exec(workspace="WS-1", command="cat", wait_s=0)
    hand_over(builder)
    builder.start_work(task=owner.task("Second"))
    with pytest.raises(Refused, match=f"{running.ref} has not ended"):
        shell("true")
    builder.exec_control(ref=running.ref, cancel=True)
    with pytest.raises(Refused, match="could not switch to SHOP-2"):
        shell(commit_and_push("early"))
    shell(commit_and_push("two"))
    assert git(origin, "diff", "--name-only", "main", "task/shop-2") == "two"
    assert shell("ls conf; git log --all --format= --name-only -- conf") == "key"
    assert builder.destroy_workspace(ref="WS-1").kept == []
    assert working_on(second)("git status --short") == "?? mine"


@pytest.mark.sqlite
def test_a_switch_neither_loses_nor_passes_on_what_git_status_does_not_show(owner, builder, origin, tmp_path):
    library = repository(tmp_path / "library")
    commit(library, "b.txt", "two\n")
    shop = tmp_path / "shop"
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    commit(shop, "settings", "shared\n")
    git(shop, "push", "origin", "main")
    shell = working_on(builder)
    steps = [
        "git rm -q --cached settings && echo settings >.gitignore && git add . && git commit -qm Ignore",
        "echo autostashed >a.txt && git -c sequence.editor='echo break >>' rebase -q -i --autostash HEAD^",
        "git -c protocol.file.allow=always submodule -q update --init && git -C library checkout -q HEAD^",
        "git update-index --assume-unchanged a.txt && echo hidden >a.txt && echo private >settings",
        "exec 3>results && { sleep 600 >/dev/null 2>&1 & echo $! >.git/writer; }",
    ]
    shell(" && ".join(steps))
    hand_over(builder)
    builder.start_work(task=owner.task("Second"))
    with pytest.raises(Refused, match="is still writing to results"):
        shell("true")
    # A date in the future stands for a write just after the work was saved.
    shell("kill $(cat .git/writer) && touch -d tomorrow results", task="SHOP-1")
    with pytest.raises(
        Refused, match=r"(?s)NOT saved: the latest changes to results\..*Moved the ignored file settings"
    ):
        shell("true")
    now = shell("git status --short; cat a.txt settings .git/afterchat/aside/*/settings")
    assert now.split() == ["one", "shared", "private"]

    builder.log_work(task="SHOP-2", kind="handover", text="Begun.", next_action="Go on.")
    builder.start_work(task="SHOP-1")
    with pytest.raises(Refused, match="also holds kept/SHOP-F1/stashes/0"):
        shell("true")
    back = shell("git diff --name-only; cat a.txt; git show kept/SHOP-F1/stashes/0:a.txt")
    assert back.split() == ["a.txt", "library", "hidden", "autostashed"]


def test_calls_at_the_same_moment_switch_once_and_change_only_their_own_task(owner, builder, origin):
    shell = working_on(builder)
    shell("echo mine >mine")
    hand_over(builder)
    builder.start_work(task=owner.task("Second"))
    read_before = Workspace.objects.get()

    def touch(name):
        with closing(connection), suppress(Conflict, Refused):
            return shell(f"touch {name} && echo {name}")

    with ThreadPoolExecutor() as pool:
        touched = list(filter(None, pool.map(touch, "bc")))
    assert touched
    late = WriteWorkspaceFile(workspace="WS-1", path="late", text="For the first task")
    with pytest.raises(Conflict, match="another call used WS-1"):
        files.write(rights(builder.caller), read_before, late)
    assert shell("git branch --show-current; ls").split() == ["task/shop-2", "a.txt", *touched]
