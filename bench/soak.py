"""A server under mixed work, and what it holds each minute: python -m bench.soak [--minutes 20] [--rate 5]

It has the default model, unless AFTERCHAT_EMBEDDINGS says otherwise. Any answer that is not the expected one ends it.
"""

import argparse
import asyncio
import os
import random
import sqlite3
import tempfile
import time
from collections import Counter, deque
from contextlib import closing, suppress
from pathlib import Path

import httpx2
import psutil

from bench.pages import MORE
from bench.words import words
from tests.support.files import zipped
from tests.support.pages import PAGES
from tests.support.processes import Chat, afterchat, afterchat_json, http_chat, serving
from tests.support.workspaces import faults

_CHATS = 4
_TURNS_A_CHAT = 40
# How often each of `Work`'s methods is chosen.
_MIX = {
    "read": 20,
    "search": 12,
    "note": 8,
    "edit": 6,
    "task": 3,
    "api": 10,
    "page": 12,
    "watch": 8,
    "upload": 1.5,
    "abandon": 1,
    "download": 4,
    "command": 5,
    "workspace": 0.5,
    "refused": 9,
}


class Work:
    def __init__(self, url: str, token: str, program: httpx2.AsyncClient, browser: httpx2.AsyncClient) -> None:
        self.url, self.token, self.program, self.browser = url, token, program, browser
        self.chance, self.done, self.shell = random.Random(0), Counter[str](), ""
        self.notes, self.files = deque[str](maxlen=500), deque[str](maxlen=500)

    def text(self, count: int) -> str:
        return words(self.chance, count)

    async def begin(self) -> None:
        async with http_chat(self.url, self.token) as chat:
            await self.task(chat), await self.note(chat)
            await chat.create_file(project="SHOP", name="a.log", text="\n".join(self.text(3) for _ in range(600)))
            self.files.append("SHOP-F1")
            self.shell = (await chat.create_workspace(project="SHOP")).split()[0]

    async def keep_on(self, pause_s: float) -> None:
        while True:
            async with http_chat(self.url, self.token) as chat:
                for name in self.chance.choices(list(_MIX), list(_MIX.values()), k=_TURNS_A_CHAT):
                    await asyncio.gather(getattr(self, name)(chat), asyncio.sleep(pause_s))
                    self.done[name] += 1

    async def read(self, chat: Chat) -> None:
        tool, arguments = self.chance.choice(
            [("get", {"refs": self.chance.choice(self.notes)}), ("briefing", {}), ("list_items", {}), ("history", {})]
        )
        await getattr(chat, tool)(**arguments or {"project": "SHOP"})

    async def search(self, chat: Chat) -> None:
        # Each with filters of its own, which a cache would keep.
        filters = self.chance.choice([{}, {"since": f"{self.chance.randrange(1, 10_000)}h"}, {"exact": True}])
        await chat.search(query=self.text(self.chance.randrange(1, 8)), **filters)

    async def note(self, chat: Chat) -> None:
        body = self.text(self.chance.randrange(10, 120))
        self.notes.append((await chat.create_note(project="SHOP", title=self.text(6), body=body)).split()[0])

    async def edit(self, chat: Chat) -> None:
        await chat.update_note(ref=self.chance.choice(self.notes), append=self.text(10))

    async def task(self, chat: Chat) -> None:
        task = (await chat.create_task(project="SHOP", title=self.text(6), context=self.text(30))).split()[0]
        await chat.start_work(task=task)
        await chat.log_work(task=task, kind="checkpoint", text=self.text(15))
        await chat.finish_work(task=task, outcome="completed", summary=self.text(15))

    async def api(self, _: Chat) -> None:
        name, arguments = self.chance.choice(
            [("create_task", {"title": self.text(6)}), ("list_items", {"type": "note"}), ("catch_up", {})]
        )
        key = {"Idempotency-Key": f"{self.chance.getrandbits(64):x}"}
        (await self.program.post(f"/api/{name}", json={"project": "SHOP", **arguments}, headers=key)).raise_for_status()

    async def page(self, _: Chat) -> None:
        (await self.browser.get(self.chance.choice((*PAGES, *MORE)))).raise_for_status()

    async def watch(self, _: Chat) -> None:
        """A page waits for a change, and is mostly closed before one comes."""
        mark = (await self.browser.get("/live?activity")).json()["mark"]
        with suppress(httpx2.TimeoutException):
            await self.browser.get(f"/live?activity&after={mark}", timeout=self.chance.uniform(0.01, 0.5))

    async def upload(self, _: Chat) -> None:
        log = "\n".join(f"12:00:{second:02} {self.text(8)}" for second in range(60)).encode()
        name, content = ("a.zip", zipped({"a.log": log})) if self.chance.random() < 0.3 else ("a.log", log)
        made = await self.program.put(f"/api/files?project=SHOP&name={name}", content=content)
        self.files.append(made.raise_for_status().json()["ref"])

    async def abandon(self, _: Chat) -> None:
        async def stalling():
            yield self.text(20_000).encode()
            await asyncio.Event().wait()

        with suppress(TimeoutError):
            await asyncio.wait_for(self.program.put("/api/files?project=SHOP&name=a.log", content=stalling()), 0.5)

    async def download(self, chat: Chat) -> None:
        (await self.program.get(f"/api/files/{(ref := self.chance.choice(self.files))}")).raise_for_status()
        await chat.read_file(ref=ref)

    async def command(self, chat: Chat) -> None:
        assert "[exit 0" in await chat.exec(workspace=self.shell, command=f"seq {self.chance.randrange(20_000)}")

    async def workspace(self, chat: Chat) -> None:
        ref = (await chat.create_workspace(project="SHOP")).split()[0]
        await chat.write_workspace_file(workspace=ref, path="a.txt", text=self.text(100))
        await chat.exec(workspace=ref, command="cat a.txt; sleep 600", wait_s=0)
        await chat.destroy_workspace(ref=ref)

    async def refused(self, chat: Chat) -> None:
        await chat.refused("get", refs=f"SHOP-{self.chance.randrange(10**6, 10**7)}")
        await chat.refused("create_note", project="GLOBAL", title=self.text(5))
        assert (await self.program.post("/api/create_task", json={"title": []})).is_client_error
        stale = {"Authorization": f"Bearer {self.chance.getrandbits(128):x}"}
        assert (await self.program.post("/api/get", json={}, headers=stale)).is_client_error


def held(server: psutil.Process, home: Path) -> dict[str, float]:
    with closing(sqlite3.connect(f"file:{home}/afterchat.db?mode=ro", uri=True)) as store:
        [[vectors]] = store.execute("SELECT count(*) FROM store_vector")
    memory = server.memory_info()
    return {
        "Resident, MB": round(memory.rss / 1e6, 1),
        # The rest is mapped from files, such as the model's table of words, and the kernel can take it back.
        "Its own, MB": round((memory.rss - memory.shared) / 1e6, 1),
        "Threads": server.num_threads(),
        "Descriptors": server.num_fds(),
        "Children": len(server.children(recursive=True)),
        "WAL, MB": round(sum(one.stat().st_size for one in home.glob("afterchat.db-wal")) / 1e6, 1),
        "Database, MB": round((home / "afterchat.db").stat().st_size / 1e6, 1),
        "Vectors": vectors,
        "CPU, s": round(sum(server.cpu_times()[:2])),
    }


async def soak(server, home: Path, token: str, minutes: int, rate: float) -> None:
    def client(**headers: str) -> httpx2.AsyncClient:
        # The server closes an idle connection after 5 s, and a request that is sent just then is lost.
        limits = httpx2.Limits(keepalive_expiry=2)
        return httpx2.AsyncClient(base_url=server.url, headers=headers, limits=limits, trust_env=False, timeout=60)

    async with client(Authorization=f"Bearer {token}") as program, client(Accept="text/html") as browser:
        await browser.get(afterchat_json("user", "link", "--as-owner")["link"])
        await (work := Work(server.url, token, program, browser)).begin()
        process, start = psutil.Process(server.pid), time.monotonic()
        names = ["Minute", "Turns", *held(process, home)]
        print(f"| {' | '.join(names)} |\n|{'--:|' * len(names)}")
        async with asyncio.TaskGroup() as group:
            chats = [group.create_task(work.keep_on(_CHATS / rate)) for _ in range(_CHATS)]
            for minute in range(minutes + 1):
                await asyncio.sleep(start + 60 * minute - time.monotonic())
                row = [minute, work.done.total(), *held(process, home).values()]
                print(f"| {' | '.join(map(str, row))} |", flush=True)
            for chat in chats:
                chat.cancel()
        print(dict(work.done))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--rate", type=float, default=5, help="Turns a second, at most. A turn is 1 to 4 requests.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        for name in ("AFTERCHAT_DATABASE_URL", "AFTERCHAT_URL"):
            os.environ.pop(name, None)
        os.environ["AFTERCHAT_HOME"] = home
        os.chdir(home)
        afterchat("project", "add", "SHOP")
        afterchat("reindex")  # Fetches the model, if this is the first run.
        executor = "native" if faults()["sandbox"] else "sandbox"
        afterchat("workspace", "settings", "--native", "--executor", executor, "--as-owner")
        token = afterchat_json("agent", "add", "codex", "--write", "SHOP", "--exec", "--as-owner")["token"]
        with serving() as server:
            asyncio.run(soak(server, Path(home), token, given.minutes, given.rate))
        print(afterchat("history", "--validate").stdout)


if __name__ == "__main__":
    main()
