"""A task's workspace on a person's own machine."""

import pytest

from tests.support.git_server import git_server
from tests.support.processes import git, repository
from tests.support.runners import hosting_remotely
from tests.support.work import InCheckout, commit
from tests.support.workspaces import SECRET, Shell, files_with

pytestmark = pytest.mark.sqlite


def test_it_is_cloned_there_and_the_users_own_folder_is_left_as_it_is(owner, builder, laptop, tmp_path):
    shop = repository(laptop.home / "code/shop")
    commit(shop, "a.txt", "one\n")
    git(tmp_path, "clone", "--bare", shop, "served/shop.git")
    # The project is bound to another address than the one that workspaces clone.
    git(shop, "remote", "add", "origin", "https://git.example/shop.git")
    InCheckout(owner, shop).bind_project(key="SHOP")
    task = owner.task()
    with git_server(tmp_path / "served", SECRET) as url, hosting_remotely(owner, laptop, "--root", shop):
        owner.add_credential(name="git", git=url, secret=SECRET, allow=["builder"])
        owner.update_project(key="SHOP", repository=f"{url}/shop.git", credentials=["git"], setup="touch made")
        own = Shell(builder, task=task, runner="laptop", directory=str(shop))
        assert own("git status -sb") == "## main" and own.made.runbook.started and not own.made.credentials
        first = Shell(builder, task=task, runner="laptop")
        first("echo two >>a.txt")
        second = Shell(builder, task=task, runner="laptop", takeover=True)
        assert second("git commit -qam Two && git push -q && git log -1 --format=%an") == "Test"
        assert builder.finish_work(outcome="completed", workspace=second.ref).task.status == "done"
        assert not files_with(SECRET, laptop.home)
    assert git(tmp_path / "served/shop.git", "show", "task/shop-1:a.txt") == "one\ntwo"
