"""A chat with no checkout fixes a protected repository, and the secret that it used is then nowhere."""

import re
import threading
from contextlib import contextmanager

import pytest

from afterchat.catalog import TOOLS
from tests.support.cast import off_the_loop
from tests.support.git_server import git_server
from tests.support.processes import afterchat, git, http_chat, repository, stdio_chat
from tests.support.work import commit
from tests.support.workspaces import SECRET, files_with, folders_in, hosting, processes_with, require, rows_with

pytestmark = pytest.mark.anyio
TEST = """import unittest, shop
class Totals(unittest.TestCase):
    def test_total(self):
        self.assertEqual(shop.total(2, 3), 5)
"""
HELPER = """git config --global credential.helper '!f() { echo username=git; echo "password=$GIT_TOKEN"; }; f'"""


@contextmanager
def watching_arguments():
    seen, done = [], threading.Event()

    def watch():
        while not done.wait(0.005):
            seen.extend(processes_with(SECRET))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()


async def test_from_finding_the_task_to_destroying_the_workspace(store, tmp_path):
    require("sandbox")
    shop = repository(tmp_path / "shop")
    commit(shop, "shop.py", "def total(a, b):\n    return a - b\n"), commit(shop, "test_shop.py", TEST)
    git(tmp_path, "clone", "--bare", shop, "served/shop.git")
    with git_server(tmp_path / "served", SECRET) as url, (tmp_path / "log").open("w") as log:
        git(shop, "remote", "add", "origin", f"{url}/shop.git")
        afterchat("init", "SHOP", cwd=shop)
        afterchat("project", "set", "SHOP", "--verify", "python3 -m unittest", "--as-owner")
        afterchat("task", "add", "The basket's total is wrong", "--context", f"See {url}/shop.git", cwd=shop)
        afterchat("workspace", "settings", "--open-port", url.rpartition(":")[2], "--as-owner")
        token = afterchat("agent", "add", "chat", "--write", "SHOP", "--exec", "--as-owner").stdout.split()[-1]
        with hosting(stderr=log) as server, watching_arguments() as in_arguments:
            afterchat(
                "credential", "add", "git", "--env", "GIT_TOKEN", "--allow", "chat", "--as-owner", stdin=SECRET + "\n"
            )
            async with http_chat(server.url, token) as chat:
                said = [await chat.search(query="wrong total"), await chat.start_work(task="SHOP-1")]
                assert "SHOP-1" in said[0] and url in said[1]
                assert "CRED-1 git (in $GIT_TOKEN" in await chat.list_items(type="credential")
                made = await chat.create_workspace(project="SHOP", credentials=["git"])
                assert made.startswith("WS-1 [ready] SHOP, by chat; sandbox")

                async def run(command, exits=0, **more):
                    said.append(await chat.exec(workspace="WS-1", command=command, **more))
                    assert re.match(rf"WS-1\.\d+ \[exit {exits} ", said[-1]), said[-1]
                    return said[-1].split()[0]

                await run(f"git clone {url}/shop.git", exits=128)
                await run(f"{HELPER}; git clone {url}/shop.git; env")
                await run("python3 -m unittest", exits=1, cwd="shop")
                assert "a - b" in await chat.read_file(ref="WS-1:shop/shop.py")
                await chat.write_workspace_file(workspace="WS-1", path="shop/shop.py", text="total = int.__add__\n")
                tests = await run("python3 -B -m unittest -v; rm -r __pycache__", cwd="shop")
                await run("git commit -am 'Add, and do not subtract' && git push", cwd="shop")
                assert (await chat.create_file(project="SHOP", source=tests)).startswith("SHOP-F1 ")
                await chat.create_file(project="SHOP", source="WS-1")
                assert "test_total" in await chat.update_task(ref="SHOP-1", link=["SHOP-F1#L1"])
                assert "[done, verified]" in await chat.finish_work(outcome="completed", workspace="WS-1")
                assert "[destroyed]" in await chat.destroy_workspace(ref="WS-1")
                head = git(tmp_path / "served/shop.git", "rev-parse", "--short=7", "main")
                assert f"in WS-1; at main@{head}" in await chat.history(ref="SHOP-1")
                assert "GIT_TOKEN=***" in await chat.read_file(ref="SHOP-F2", find="GIT_TOKEN=")
    assert SECRET not in "".join(said) and not in_arguments and not folders_in(store)
    assert not files_with(SECRET, tmp_path) and not off_the_loop(rows_with, SECRET)


@pytest.mark.sqlite
async def test_the_five_tools_are_listed_to_those_who_may_and_a_stdio_client_uses_the_servers_runner(
    owner, codex, tmp_path
):
    async def lists_them(chat):
        async with chat as opened:
            names = [tool.name for tool in (await opened.client.list_tools()).tools]
        assert names in (list(TOOLS), list(TOOLS)[:17])
        return len(names) == 22

    builder = owner.new_agent("builder", write="SHOP", exec=True)
    owner.configure_workspaces(native=True)
    async with stdio_chat(name="Builder") as chat:
        assert "start `afterchat serve`" in await chat.refused("create_workspace", project="SHOP", executor="native")
        with hosting() as server:
            await chat.create_workspace(project="SHOP", executor="native")
            assert (await chat.exec(workspace="WS-1", command="echo $A", env=["A=b"])).endswith("]\nb")
            for actor in (codex, builder):
                relayed = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": actor.token}
                chats = (
                    http_chat(server.url, actor.token),
                    stdio_chat(name=actor.caller.actor),
                    stdio_chat(env=relayed),
                )
                assert [await lists_them(one) for one in chats] == [actor is builder] * 3
