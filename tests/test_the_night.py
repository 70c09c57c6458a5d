"""Three agents work in three worktrees. One finishes, one hands over, and one is killed."""

import asyncio
import os
import re
import signal

import pytest

from tests.support.processes import afterchat, afterchat_json, git, repository, stdio_chat
from tests.support.work import commit, write

pytestmark = pytest.mark.sqlite


@pytest.mark.anyio
async def test_the_morning_after_fits_one_screen(store, tmp_path):
    shop = repository(tmp_path / "shop")
    afterchat("init", "SHOP", cwd=shop)
    afterchat("project", "set", "SHOP", "--verify", "test -e cart/table.sql", "--as-owner")
    for name, title in (("ada", "Move carts"), ("bo", "Pay by card"), ("cy", "Speed up search")):
        afterchat("task", "add", title, cwd=shop)
        git(shop, "worktree", "add", "-b", name, tmp_path / name)

    async def finishes(folder):
        async with stdio_chat(cwd=folder, name="ada") as chat:
            await chat.start_work(task="SHOP-1", scope=["cart"])
            await chat.log_work(kind="decision", text="Keep carts in a table", why="Redis forgets")
            assert "exited 1" in await chat.refused("finish_work", outcome="completed", summary="Surely done")
            head = commit(folder, "cart/table.sql")
            await chat.finish_work(outcome="completed", summary="Carts survive a restart")
            return head

    async def hands_over(folder):
        async with stdio_chat(cwd=folder, name="bo") as chat:
            await chat.start_work(task="SHOP-2", scope=["pay"])
            head = commit(folder, "pay/form.html")
            await chat.log_work(kind="handover", text="The form is done", next_action="Wire up the webhook")
            return head

    async def is_killed(folder):
        async with stdio_chat(cwd=folder, name="cy") as chat:
            await chat.start_work(task="SHOP-3", scope=["search"])
            await chat.log_work(kind="checkpoint", text="Profiled the slow query")
            head = commit(folder, "search/index.py")
            write(folder, "search/index.py", "half a change")
            # The process that this client started, which the claim names.
            os.kill(afterchat_json("show", "SHOP-3")["items"][0]["run"]["pid"], signal.SIGKILL)
            return head

    heads = await asyncio.gather(finishes(tmp_path / "ada"), hands_over(tmp_path / "bo"), is_killed(tmp_path / "cy"))
    ada, bo, cy = (head[:7] for head in heads)
    for more in ((), ("--summary",)):
        screen = afterchat("history", "--since", "12h", *more, cwd=shop).stdout
        assert len(screen.splitlines()) <= 24
        assert screen.count("started") == 3
        assert re.search(rf"'Carts survive a restart' \(completed; verify exit 0 in [\d.]+ s; at ada@{ada}\)", screen)
        assert f"'The form is done' (next: Wire up the webhook; at bo@{bo})" in screen
        assert "'Profiled the slow query'" in screen
        assert f"its process is gone. Worktree {tmp_path / 'cy'} is now at cy@{cy}, dirty: search/index.py." in screen
    afterchat("history", "--validate")
