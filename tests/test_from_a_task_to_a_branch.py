"""Hosted chats take a task to a pushed, verified branch, with nothing from their person on the way."""

import re

import pytest
from django.utils import timezone

from afterchat.store.models import Workspace
from tests.support.cast import off_the_loop
from tests.support.git_server import git_server
from tests.support.processes import afterchat, git, http_chat, repository
from tests.support.work import commit
from tests.support.workspaces import SECRET, files_with, hosting, require, rows_with

pytestmark = pytest.mark.anyio


async def test_one_chat_pushes_a_task_and_another_continues_one_whose_workspace_has_expired(owner, store, tmp_path):
    require("sandbox")
    shop = repository(tmp_path / "shop")
    commit(shop, "total.sh", "echo $(($1 - $2))\n")
    served = tmp_path / "served/shop.git"
    git(tmp_path, "clone", "--bare", shop, served)
    main = git(served, "rev-parse", "main")
    said = []

    async def call(chat, tool, **arguments):
        said.append(await getattr(chat, tool)(**arguments))
        return said[-1]

    with git_server(served.parent, SECRET) as url, (tmp_path / "log").open("w") as log:
        git(shop, "remote", "add", "origin", url.replace("//", f"//{SECRET}@") + f"/shop.git?token={SECRET}")
        said.append(afterchat("init", "TILL", cwd=shop).stdout)
        git(shop, "remote", "remove", "origin")
        tokens = [owner.new_agent(name, write="TILL", exec=True).token for name in ("first", "second")]
        owner.add_credential(name="git", git=url, secret=SECRET, allow=["first", "second"])
        owner.configure_workspaces(open_port=[int(url.rpartition(":")[2])])
        verify = 'test "$(sh total.sh 2 3)" = "$(cat expected)"'
        owner.update_project(key="TILL", setup="echo 5 >expected", verify=verify, credentials=["git"])
        owner.task("The total is wrong", project="TILL")
        owner.task("Write the manual", project="TILL", blocked_by=["TILL-1"])
        with hosting(stderr=log) as server:
            async with http_chat(server.url, tokens[0]) as chat:
                assert "create_workspace with task=REF" in await call(chat, "briefing")
                made = await call(chat, "create_workspace", task="TILL-1")
                assert "The code is ready" in made and "# Runbook: The total is wrong" in made
                assert "$1 - $2" in await call(chat, "read_file", ref="WS-1:total.sh")
                await call(chat, "write_workspace_file", workspace="WS-1", path="total.sh", text="echo $(($1 + $2))\n")
                await call(chat, "exec", workspace="WS-1", command="git add -A && git commit -m Add && git push")
                assert "[done, verified" in await call(chat, "finish_work", outcome="completed", workspace="WS-1")
                assert len(said[1:]) <= 10
                assert git(served, "diff", "--name-only", "main", "task/till-1") == "total.sh"

                assert "Merged the work of TILL-1" in await call(chat, "create_workspace", task="TILL-2")
                work = "echo Adds >README && git add . && git commit -m Begin && echo Usage >USAGE; env"
                await call(chat, "exec", workspace="WS-2", command=work)
                await call(chat, "log_work", kind="handover", text="Begun.", next_action="Commit the usage.")
            off_the_loop(lambda: Workspace.objects.filter(pk=2).update(expires_at=timezone.now()))
            async with http_chat(server.url, tokens[1]) as chat:
                assert f"{url}/shop.git" in await call(chat, "get", refs=["TILL"])
                made = await call(chat, "create_workspace", task="TILL-2")
                assert re.search(r"Restored TILL-F\d+: its commits, and its uncommitted changes", made)
                assert "Commit the usage." in made
                await call(chat, "exec", workspace="WS-3", command="git add -A && git commit -m Usage && git push")
                assert "[done, verified" in await call(chat, "finish_work", outcome="completed", workspace="WS-3")
            # While two workspaces are live.
            assert not files_with(SECRET, store, tmp_path) and not off_the_loop(rows_with, SECRET)
    assert git(served, "log", "--format=%s", "main..task/till-2").splitlines() == ["Usage", "Begin", "Add"]
    assert git(served, "diff", "--name-only", "task/till-1", "task/till-2").split() == ["README", "USAGE"]
    assert git(served, "rev-parse", "main") == main
    assert SECRET not in "".join(said)
