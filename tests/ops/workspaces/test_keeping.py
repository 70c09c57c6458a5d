import signal
from pathlib import Path

import pytest

from afterchat.domain import limits
from afterchat.errors import Refused
from tests.support.bundles import all_objects, applied, bundles_of, commands_in, files_of
from tests.support.embeddings import eventually
from tests.support.processes import git, repository
from tests.support.runners import Laptop, hosting_remotely
from tests.support.tokens import GITHUB
from tests.support.work import InCheckout, commit, write
from tests.support.workspaces import (
    SECRET,
    Shell,
    files_with,
    folders_in,
    hosting,
    processes_with,
    require,
    rows_with,
    sleeper,
)

FIX = "echo fixed >app.txt; git commit -qam Fix"
on_sqlite = pytest.mark.sqlite


@pytest.fixture
def origin(owner, tmp_path):
    commit(folder := repository(tmp_path / "shop"), "app.txt", "broken\n")
    git(folder, "config", "receive.denyCurrentBranch", "ignore")
    InCheckout(owner, folder).bind_project(key="SHOP")
    return folder


@pytest.fixture
def clone(origin, tmp_path):
    """Apply the only bundle that a text names."""

    def apply(text, name="fresh"):
        [command] = set(commands_in(text))
        return applied(command, tmp_path / name, origin)

    return apply


def destroyed(shell):
    return shell.actor.text("destroy_workspace", ref=shell.ref)


def once_settled(actor, ref="WS-1"):
    eventually(lambda: actor.read(ref).kept and not actor.read(ref).files_remain)
    return actor.text("get", refs=ref)


def test_a_finish_keeps_the_work_and_the_end_does_not_store_it_again(owner, builder, shell, origin, clone, store):
    owner.update_project(key="SHOP", verify="echo cached >junk; grep fixed app.txt")
    builder.start_work(task=(task := builder.task()))
    shell(f"git clone -q {origin} .; echo wrong >app.txt")
    with pytest.raises(Refused, match="exited 1"):
        builder.finish_work(outcome="completed", workspace="WS-1")
    assert not bundles_of(owner)
    head = shell(f"{FIX}; git rev-parse HEAD")

    reply = builder.text("finish_work", outcome="completed", workspace="WS-1")
    assert shell("git status --porcelain; git for-each-ref | wc -l") == "?? junk\n3"
    [command], [bundle] = commands_in(reply), bundles_of(owner)
    assert commands_in(destroyed(shell)) == [command] and bundles_of(owner) == [bundle]
    assert not folders_in(store)
    assert commands_in(owner.text("get", refs=task)) == [command]
    assert command in owner.text("get_runbook", task=task) and command in owner.text("get", refs=bundle)
    assert bundle in [link.ref for link in owner.read(task).links]
    assert git(clone(reply), "rev-parse", "HEAD") == head
    assert owner.validate_ledger().valid


@on_sqlite
def test_a_handover_says_how_to_go_on_however_much_is_logged_after_it(builder, shell, origin, clone):
    builder.start_work(task=(task := builder.task()))
    shell(f"git clone -q {origin} one; git clone -q {origin} two; echo half >one/app.txt")
    builder.finish_work(outcome="partial", summary="Half", next_action="The rest", workspace="WS-1")
    assert builder.get_runbook(task=task).handover.state_and_next()[1] == "The rest"
    builder.start_work(task=task)
    builder.log_work(kind="handover", text="Nothing new", next_action="The rest")
    assert files_of(clone(builder.text("start_work", task=task))) == {"app.txt": "half\n"}


@on_sqlite
def test_every_kind_of_unpushed_work_is_in_the_bundle(shell, origin, clone):
    side = shell(
        f"""set -e; git clone -q {origin} .
        git checkout -qb 'side;$(x)'; echo side >side.txt; git add .; git commit -qm Side; git tag -am One v1
        git rev-parse HEAD; git checkout -q --detach main
        echo older >app.txt; git stash -q; echo newer >new.txt; git stash -qu
        echo detached >detached.txt; git add .; git commit -qm Detached
        echo staged >app.txt; git add app.txt; echo edited >app.txt
        echo built >.gitignore; echo x >built; mkdir -p 'a b' node_modules; echo é >'a b/ü'; echo x >node_modules/x
        head -c 3000000 /dev/zero | tr '\\0' '*' >large"""
    )
    said = destroyed(shell)
    fresh = clone(said)
    files = {"app.txt": "edited\n", "detached.txt": "detached\n", ".gitignore": "built\n", "a b/ü": "é\n"}
    assert files_of(fresh) == files | {"large": "*" * 3_000_000}
    assert "kept/SHOP-F1/stashes/1" in said
    for name in ("heads/side;$(x)", "tags/v1^{}"):
        assert git(fresh, "rev-parse", f"kept/SHOP-F1/{name}") == side
    assert git(fresh, "show", "kept/SHOP-F1/staged:app.txt") == "staged"
    git(fresh, "reset", "--hard", "origin/main")
    for number in (0, 1):
        git(fresh, "stash", "apply", f"kept/SHOP-F1/stashes/{number}")
    assert [(fresh / name).read_text() for name in ("app.txt", "new.txt")] == ["older\n", "newer\n"]


@on_sqlite
def test_a_second_worktrees_commits_are_applied_and_hidden_edits_kept(builder, shell, origin, clone):
    shell(
        f"""set -e; git clone -q {origin} main; cd main; git worktree add -q ../second -b fix; (cd ../second; {FIX})
        git update-index --assume-unchanged app.txt; echo hidden >app.txt"""
    )
    main, second = builder.destroy_workspace(ref="WS-1").kept
    assert files_of(clone(main)) == {"app.txt": "hidden\n"}
    assert files_of(clone(second, "other")) == {"app.txt": "fixed\n"}


@on_sqlite
def test_a_later_bundle_names_the_one_that_it_replaces(builder, shell, origin):
    builder.start_work(task=builder.task())
    shell(f"git clone -q {origin} .; echo half >new.txt")
    builder.finish_work(outcome="partial", summary="Half", next_action="The rest", workspace="WS-1")
    shell("echo whole >new.txt")
    assert "It replaces SHOP-F1" in destroyed(shell)


@pytest.mark.parametrize("executor", ["sandbox", "container"])
@on_sqlite
def test_each_repository_and_the_loose_files_get_a_bundle(executor, builder, server, tmp_path, store):
    shell = Shell(builder, executor=require(executor))
    shell(
        """set -e; start() { git init -q "${@:2}" $1; echo $1 >$1/name; }
        start unborn; start unborn/inner; start /tmp/scratch; start ~/long --object-format=sha256
        (cd /tmp/scratch; git add .; git commit -qm First)
        mkdir -p notes venv/lib; echo noted >notes/a; touch venv/pyvenv.cfg venv/lib/x; chmod 0 notes/a notes"""
    )
    kept = builder.destroy_workspace(ref="WS-1").kept
    commands = [command for line in kept for command in commands_in(line)]
    git(tmp_path, "init", "--object-format=sha256", "2")
    folders = [tmp_path / name for name in ("0", "1", "loose", "2", "3")]
    found = [files_of(applied(*pair)) for pair in zip(commands, folders, strict=True)]
    names = [{"name": f"{name}\n"} for name in ("unborn", "unborn/inner", "/home/agent/long", "/tmp/scratch")]
    assert found == [*names[:2], {"notes/a": "noted\n"}, *names[2:]]
    assert not folders_in(store)


@on_sqlite
def test_nothing_is_stored_when_all_is_pushed_or_stored(owner, builder, server, origin, store):
    git(origin, "tag", "on-no-branch", git(origin, "commit-tree", "-m", "Release", "HEAD^{tree}"))
    shell = Shell(builder, executor="native", files=owner.file("a,b\n", "data.csv"))
    builder.start_work(task=builder.task())
    shell(f"git clone -q --depth 1 -b on-no-branch file://{origin} shallow; git clone -q {origin} shop; echo a >out")
    builder.create_file(project="SHOP", source="WS-1:out")
    shell(f"{FIX}; git push -q; git worktree add -q ../other", cwd="shop")
    assert not commands_in(builder.text("finish_work", outcome="completed", workspace="WS-1:shop"))
    assert not builder.destroy_workspace(ref="WS-1").kept
    assert not bundles_of(owner) and not folders_in(store)


@on_sqlite
def test_a_push_to_a_folder_that_goes_with_the_workspace_is_no_push(shell, tmp_path):
    shell(
        """set -e; for name in gone bare; do
        git init -q --bare $name.git; git clone -q $name.git $name
        (cd $name; echo $name >name; git add .; git commit -qm A; git push -q origin HEAD); done; rm -rf gone.git"""
    )
    commands = commands_in(destroyed(shell))
    found = [files_of(applied(command, tmp_path / str(number))) for number, command in enumerate(commands)]
    assert found == [{"name": "bare\n"}, {"name": "gone\n"}]


def test_a_bundle_has_none_of_the_workspaces_secrets(owner, builder, server, origin, clone, store):
    filed, once = (SECRET.replace("pl4nted", word) for word in ("filed", "once"))
    owner.add_credential(name="token", env="TOKEN", secret=SECRET, allow="builder")
    owner.add_credential(name="env", file="shop/.env", secret=f"KEY={filed}\n", allow="builder")
    builder.start_work(task=builder.task())
    shell = Shell(builder, executor="native", credentials="token env")
    clean = shell(
        f"""set -e; cd shop; git init -q; git remote add origin {origin}; git fetch -q; git checkout -q main
        {FIX}; git rev-parse HEAD
        echo "a $TOKEN b" >leak; git add leak; git commit -qm "With $TOKEN"; git rm -q leak; git commit -qm Oops
        git branch "$TOKEN"; mkdir deep; echo "$ONCE" >"deep/$TOKEN" """,
        secret_env={"ONCE": once},
    )
    reply = builder.text("finish_work", outcome="completed", workspace="WS-1")
    assert "A secret is masked as *** in" in reply
    assert commands_in(destroyed(shell)) == commands_in(reply)
    fresh = clone(reply)
    assert files_of(fresh) == {"app.txt": "fixed\n", "deep/***": "***\n"}
    assert git(fresh, "show", "HEAD~2:leak") == "a *** b" and git(fresh, "rev-parse", "HEAD~3") == clean
    assert b"Secret-9f27" not in all_objects(fresh)
    assert not rows_with("Secret-9f27") and not files_with("Secret-9f27", store) and not folders_in(store)


@on_sqlite
def test_the_files_stay_where_masking_may_have_changed_the_work(owner, builder, server, tmp_path):
    owner.add_credential(name="database", env="PGPASSWORD", secret="postgres", allow="builder")
    shell = Shell(builder, executor="native", credentials="database")
    shell("echo import postgres >app.py")
    assert "may be part of the work" in builder.destroy_workspace(ref="WS-1").files_remain
    assert Path(shell.made.folder, "app.py").read_text() == "import postgres\n"

    shell = Shell(builder, executor="native")
    shell(f"git init -qb {GITHUB}; echo token = {GITHUB} >.env; git add .; git commit -qm 'Add {GITHUB}'")
    ended = builder.destroy_workspace(ref="WS-2")
    assert "may be part of the work" in ended.files_remain and GITHUB in Path(shell.made.folder, ".env").read_text()
    [command] = commands_in(ended.kept[0])
    assert files_of(fresh := applied(command, tmp_path / "fresh")) == {".env": "token = ***\n"}
    assert GITHUB.encode() not in all_objects(fresh) and not rows_with(GITHUB)


@pytest.mark.parametrize("ending", ["expiry", "lost right", "revoked agent", "lost key"])
def test_every_end_keeps_the_work_for_the_task(ending, owner, builder, server, origin, clone, store):
    from afterchat.store.models import Workspace

    owner.add_credential(name="token", env="TOKEN", secret=SECRET, allow="builder")
    builder.start_work(task=(task := builder.task()))
    Shell(builder, executor="native", credentials="token")(f"git clone -q {origin} .; {FIX}; echo $TOKEN >token")
    if ending == "expiry":
        Workspace.objects.update(expires_at=Workspace.objects.get().created_at)
    elif ending == "lost key":
        (store / "credentials.key").unlink()
        owner.rotate_key(lost=True)
    else:
        owner.revoke_agent(name="builder", **({"exec": True} if ending == "lost right" else {}))
    eventually(lambda: not folders_in(store))
    assert commands_in(once_settled(owner)) == commands_in(report := owner.text("get", refs=task))
    assert files_of(clone(report)) == {"app.txt": "fixed\n", "token": "***\n"}


def test_after_a_crash_the_files_wait_for_the_runner_and_the_secrets_do_not(owner, builder, origin, clone, store):
    from afterchat.store.models import Workspace

    owner.add_credential(name="token", env="TOKEN", secret=SECRET, allow="builder")
    with hosting() as server:
        Shell(builder, executor="native", credentials="token")(f"git clone -q {origin} .; {FIX}; echo $TOKEN >token")
        server.send_signal(signal.SIGKILL)
    Workspace.objects.update(expires_at=Workspace.objects.get().created_at)
    assert "its files remain" in owner.text("list_items", type="workspace")
    assert Workspace.objects.get().sealed == ""
    owner.update_credential(name="token", secret="another secret")
    with hosting():
        assert files_of(clone(once_settled(owner))) == {"app.txt": "fixed\n", "token": "***\n"}
        eventually(lambda: not folders_in(store))
    assert Workspace.objects.get().sealed == "" and owner.listed(type="workspace") == []


@on_sqlite
def test_a_kill_while_the_work_is_collected_loses_nothing(owner, builder, origin, clone, store, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_EXEC_WAIT_S", 0)
    with hosting() as server:
        shell = Shell(builder, executor="native")
        slow = f"if [ ! -e {tmp_path}/reached ]; then touch {tmp_path}/reached; {sleeper()}; fi; cat"
        shell(f"git clone -q {origin} .; git config filter.slow.clean '{slow}'; echo fixed >app.txt")
        shell("echo '* filter=slow' >.git/info/attributes")
        assert "is being kept" in destroyed(shell)
        eventually((tmp_path / "reached").exists)
        server.send_signal(signal.SIGKILL)
    with hosting():
        assert files_of(clone(once_settled(owner))) == {"app.txt": "fixed\n"}


def test_work_that_cannot_be_kept_stays_until_it_is_kept_or_discarded(owner, builder, server, origin, clone, store):
    owner.configure_workspaces(quota=2)
    owner.add_credential(name="key", file="~/key", secret=SECRET, allow="builder")
    builder.start_work(task=(task := builder.task()))
    shells = [Shell(builder, executor="native", credentials="key") for _ in range(2)]
    for shell in shells:
        shell(f"git clone -q {origin} .; {FIX}; truncate -s 500M large; {(lasting := sleeper())} &")
        said = destroyed(shell)
        assert "/workspace: it is too large" in said and Path(shell.made.folder).parent.name in said
        assert not processes_with(lasting)
    assert not files_with(SECRET, *(folder / "home" for folder in folders_in(store)))
    assert "its files stay" in owner.text("get", refs=task) and owner.listed(type="workspace") == ["WS-1", "WS-2"]
    with pytest.raises(Refused, match="could not be saved: WS-1, WS-2"):
        Shell(builder, executor="native")

    Path(shells[0].made.folder, "large").unlink()
    assert files_of(clone(destroyed(shells[0]))) == {"app.txt": "fixed\n"}
    owner.revoke_agent(name="builder", exec=True)
    assert "may not use workspaces" in builder.refused("destroy_workspace", ref="WS-2", discard=True)
    assert not owner.destroy_workspace(ref="WS-2", discard=True).files_remain
    assert not folders_in(store) and len(bundles_of(owner)) == 1


@on_sqlite
def test_what_cannot_be_searched_for_secrets_is_neither_stored_nor_removed(owner, builder, store):
    owner.add_credential(name="token", env="TOKEN", secret=SECRET, allow="builder")
    with hosting():
        Shell(builder, executor="native", credentials="token")("echo $TOKEN >token")
    (store / "credentials.key").unlink()
    owner.rotate_key(lost=True)
    with hosting():
        assert "the key of its credentials is lost" in owner.text("destroy_workspace", ref="WS-1")
    assert not bundles_of(owner) and folders_in(store)


@on_sqlite
def test_a_runner_leaves_the_work_of_a_workspace_that_the_store_does_not_know(builder, store):
    from afterchat.store.models import Job, Workspace

    with hosting():
        worked, idle = (Shell(builder, executor="native") for _ in range(2))
        worked("echo work >file"), idle("true")
    # As after the restore of an older backup.
    Job.objects.all().delete(), Workspace.objects.all().delete()
    with hosting():
        Shell(builder, executor="native")("true")
    assert Path(worked.made.folder, "file").exists() and not Path(idle.made.folder).exists()


@on_sqlite
def test_revoking_a_runner_first_keeps_its_work_but_not_the_users_folder(owner, builder, origin, clone, store):
    laptop = Laptop(store / "laptop")
    own = repository(laptop.home / "code/private")
    with hosting_remotely(owner, laptop, "--root", own, "--executor", "native", "--executor", require("sandbox")):
        Shell(builder, runner="laptop")(f"git clone -q {origin} .; {FIX}")
        Shell(builder, runner="laptop", executor="sandbox", directory=str(own))("echo mine >diary")
        write(own, "linked/.git", f"gitdir: {own}/.git/worktrees/linked\n")
        linked = Shell(builder, runner="laptop", executor="sandbox", directory=str(own / "linked"))
        assert "git will not work here" in "".join(linked.made.notices)
        assert not owner.revoke_runner(name="laptop").files_remain
    assert files_of(clone(owner.text("get", refs="WS-1"))) == {"app.txt": "fixed\n"}
    assert len(bundles_of(owner)) == 1 and (own / "diary").exists() and not folders_in(store)


@on_sqlite
def test_a_runner_that_is_revoked_while_away_leaves_the_work_on_its_machine(owner, builder, store):
    laptop = Laptop(store / "laptop")
    with hosting_remotely(owner, laptop, "--executor", "native") as runner:
        (shell := Shell(builder, runner="laptop"))("echo work >file")
        runner.terminate(), runner.wait()
        assert "WS-1 stays on that machine" in owner.text("revoke_runner", name="laptop")
        assert "may hold unpushed work" in laptop.refusal()
    assert Path(shell.made.folder, "file").exists()
    assert Path(shell.made.folder).parent.name in owner.read("WS-1").files_remain
    owner.destroy_workspace(ref="WS-1", discard=True)
    assert owner.listed(type="workspace") == []
