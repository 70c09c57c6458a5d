import os
import signal

import pytest

from afterchat.store.models import Runner
from tests.support.embeddings import eventually
from tests.support.processes import git, repository
from tests.support.runners import free_port, hosting_remotely
from tests.support.tokens import GITHUB
from tests.support.work import InCheckout, commit
from tests.support.workspaces import (
    EXECUTORS,
    IMAGE,
    SECRET,
    Shell,
    files_with,
    folders_in,
    processes_with,
    require,
    rows_with,
    sleeper,
)

pytestmark = pytest.mark.sqlite
ON_IT = {"project": "SHOP", "runner": "laptop"}


@pytest.fixture
def shop(laptop):
    commit(folder := repository(laptop.home / "code/shop"), "app.txt", "broken\n")
    return folder


def hosting(owner, laptop, **options):
    return hosting_remotely(owner, laptop, "--root", laptop.home / "code", **options)


def test_native_commands_have_the_login_shells_environment(owner, builder, laptop):
    (laptop.home / ".bash_profile").write_text(
        "echo Welcome\nexport TOOLS=mine AFTERCHAT_TOKEN=private\nPATH=~/bin:$PATH\n"
    )
    with hosting_remotely(owner, laptop):
        said = Shell(builder, runner="laptop")('echo "$TOOLS [$AFTERCHAT_TOKEN] $HOME ${PATH%%:*}"')
        assert said == f"mine [] {laptop.home} {laptop.home}/bin"
        with pytest.raises(Exception, match="has no roots"):
            builder.create_workspace(**ON_IT, directory=str(laptop.home))


def test_only_a_folder_within_the_roots_is_opened(owner, builder, laptop, shop):
    (laptop.home / "code/out").symlink_to(laptop.home)
    (laptop.home / "code-other").mkdir()
    with hosting(owner, laptop):
        assert "Pass runner, one of: laptop" in builder.refused("create_workspace", project="SHOP", directory="shop")
        for spelling in ("shop", "~/code/shop", f"{shop}/"):
            made = builder.create_workspace(**ON_IT, directory=spelling)
            assert builder.lines(f"{made.ref}:~/code/shop/app.txt") == ["broken"]
            assert builder.destroy_workspace(ref=made.ref).directory == str(shop)
        for path, said in {
            "..": "outside",
            "out": "outside",
            "~/code-other": "outside",
            "shop/app.txt": "not a folder",
        }.items():
            with pytest.raises(Exception, match=said):
                builder.create_workspace(**ON_IT, directory=path)


@pytest.mark.parametrize("executor", EXECUTORS)
def test_work_is_proved_in_the_users_folder_and_their_files_outlast_it(executor, owner, builder, laptop, shop, store):
    InCheckout(owner, shop).bind_project(key="SHOP")
    owner.update_project(key="SHOP", verify="grep fixed app.txt"), owner.configure_workspaces(image=IMAGE)
    owner.add_credential(name="env", file=".env", secret=SECRET, allow="builder")
    builder.start_work(task=builder.task(), scope="app.txt")
    (shop / "wip.txt").write_text("the user's")
    with hosting(owner, laptop, env={"CDPATH": "."}):
        seeded = {"credentials": "env", "files": {"wip.txt": "another's"}}
        shell = Shell(builder, runner="laptop", executor=require(executor), directory="shop", **seeded)
        assert "was not copied in: the user has a file of that name" in shell.made.notices[0]
        shell.write("/workspace/app.txt", "fixed\n")
        assert shell("git commit -qam Fix; cat .env") == "***"
        assert builder.finish_work(outcome="completed", workspace="WS-1").task.run.proof == "uncommitted"
        assert "The folder is kept." in builder.text("destroy_workspace", ref="WS-1")
    assert git(shop, "status", "--porcelain") == "?? wip.txt" and (shop / "app.txt").read_text() == "fixed\n"
    assert not folders_in(store) and not files_with(SECRET, store)


def test_git_does_not_add_a_file_credential(owner, builder, laptop, shop, store):
    owner.add_credential(name="env", file=".env", secret=SECRET, allow="builder")
    owner.add_credential(name="netrc", file="~/.netrc", secret=f"password {SECRET}", allow="builder")
    git(laptop.home, "init")
    excluded = (shop / ".git/info/exclude").read_bytes()
    with hosting(owner, laptop):
        shell = Shell(builder, runner="laptop", executor=require("sandbox"), directory="shop", credentials="env")
        shell("echo '*.log' >.gitignore; git add -A; git commit -qm Work")
        git(shop, "add", "-A")
        assert git(shop, "ls-files").split() == [".gitignore", "app.txt"]
        builder.destroy_workspace(ref=shell.ref)
        assert (shop / ".git/info/exclude").read_bytes() == excluded

        owner.add_credential(name="key", file="config/key", secret=SECRET, allow="builder")
        builder.start_work(task=builder.task(), scope="a")
        own = Shell(builder, runner="laptop", executor="sandbox", credentials="env key")
        assert "no git repository" in builder.refused("finish_work", outcome="completed", workspace=own.ref)
        assert own("touch a; git init -q; git add -A; git ls-files") == "a"
        Shell(builder, runner="laptop", credentials="netrc")
        assert ".netrc" not in git(laptop.home, "status", "--porcelain")

        (shop / ".gitignore").write_text("!.env\n")
        with pytest.raises(Exception, match="git would commit it there"):
            Shell(builder, runner="laptop", directory="shop", credentials="env")
        assert not (shop / ".env").exists() and (shop / ".git/info/exclude").read_bytes() == excluded


def test_output_is_masked_for_the_machines_secrets_and_for_tokens(owner, builder, laptop, shop, store):
    exported, in_a_file = (SECRET.replace("pl4nted", word) for word in ("exported", "filed"))
    (laptop.home / ".bash_profile").write_text(f"export DEPLOY_TOKEN={exported}\n")
    (shop / ".env").write_text(f"API_KEY={in_a_file}\n")
    (shop / "deploy.sh").write_text(f"token={GITHUB}\n")
    with hosting(owner, laptop, env={"DATABASE_URL": f"postgres://shop:{SECRET}@db/shop"}):
        shell = Shell(builder, runner="laptop", directory="shop")
        said = shell('echo "$DEPLOY_TOKEN"; echo "$DATABASE_URL" | cut -d: -f3; cat .env deploy.sh')
        assert said.split() == ["***", "***@db/shop", "API_KEY=***", "token=***"]
        assert not rows_with("Secret-9f27c1d0e5") and not rows_with(GITHUB)
        for path, text in {".env": "API_KEY=***\n", "deploy.sh": "token=***\n"}.items():
            assert "would lose it" in builder.refused("write_workspace_file", workspace="WS-1", path=path, text=text)
        shell.write("deploy.sh", f"# ***\ntoken={GITHUB}\n")


def test_a_file_credential_never_costs_the_user_a_file(owner, builder, laptop, shop, store):
    files = {
        "env": shop / ".env",
        "netrc": laptop.home / ".netrc",
        "edited": shop / "edited",
        "replaced": shop / "replaced",
    }
    for name, path in files.items():
        owner.add_credential(
            name=name,
            file="~/.netrc" if name == "netrc" else path.name,
            secret=f"A={SECRET}\nDEBUG=0\n",
            allow="builder",
        )
    arguments = {"runner": "laptop", "directory": "shop", "credentials": list(files)}
    with hosting(owner, laptop) as runner:
        for name in ("env", "netrc"):
            files[name].write_text("the user's")
            with pytest.raises(Exception, match="never overwrites"):
                Shell(builder, **arguments)
            assert files[name].read_text() == "the user's"
            files[name].unlink()
        (shell := Shell(builder, **arguments))("sed -i s/DEBUG=0/DEBUG=1/ edited; echo -n other >replaced")
        assert Shell(owner, runner="laptop", directory="shop")("head -1 .env") == "***"
        builder.destroy_workspace(ref=shell.ref)
        assert [path.read_text() for path in files.values() if path.exists()] == ["DEBUG=1\n", "other"]

        # As when the power fails: neither the helper nor the runner can clear up.
        shell = Shell(builder, **arguments | {"credentials": "env netrc"})
        helper = int(shell(f"echo MINE=1 >>.env; {(lasting := sleeper())} & echo $PPID"))
        runner.send_signal(signal.SIGSTOP), os.kill(helper, signal.SIGKILL), runner.kill()
    assert len(files_with(SECRET, store)) == 2
    with laptop.start("--url", f"http://127.0.0.1:{free_port()}") as without_a_server:
        eventually(lambda: not files_with(SECRET, store) and not processes_with(lasting))
        without_a_server.terminate()
    assert files["env"].read_text() == "MINE=1\n"
    Runner.objects.update(state="stopped")
    owner.destroy_workspace(ref="WS-4")
    assert "may still be on RN-1" in builder.text("destroy_workspace", ref=shell.ref)
    with hosting(owner, laptop):
        eventually(lambda: not folders_in(store))
    assert not files_with(SECRET, store) and not processes_with(lasting) and (shop / "app.txt").exists()
