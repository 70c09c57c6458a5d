"""Commands, hooks and chats beside an earlier release and the peers, in one run."""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

import psutil

from bench.chat import Chat
from bench.instant.stores import Install, backlog_md, seconds
from bench.search import sets, speed
from bench.search.ours import Afterchat
from bench.search.peers.base import environment
from bench.search.peers.by_meaning import MemoryService
from bench.search.system import Document

CHATS = 13
PARTS = ("commands", "start", "cold", "memory", "create")
missed = []


def report(name: str, ours: float, theirs: float, unit: str, whose: str, most: float) -> None:
    """Print a row. The target is that ours is at most this share of theirs."""
    ratio = ours / theirs
    verdict = "" if ratio <= most else "  MISSED"
    words = f"1/{1 / ratio:.1f} (target 1/{1 / most:.0f})" if most < 1 else f"{ratio:.2f} (target {most})"
    print(f"{name}: {ours:.1f} {unit}; {whose} {theirs:.1f} {unit}; {words}{verdict}", flush=True)
    if verdict:
        missed.append(name)


def in_turns(runs: int, *timed: Callable[[], float]) -> list[float]:
    """Give each one's median in milliseconds. In turns, a change in the machine's load falls on all."""
    rounds = [[one() for one in timed] for _ in range(runs + 1)][1:]
    return [1000 * statistics.median(times) for times in zip(*rounds, strict=True)]


def commands(ours: Install, release: Install, backlog: Callable[[], str], questions: list[str], runs: int) -> None:
    numbers, asked = count(), cycle(question for question in questions for _ in range(2))
    agent = ("--agent", "bench")
    rows = (
        ("search, with meaning", lambda one: one.run("search", "--", next(asked)), 12),
        ("task list", lambda one: one.run("task", "list"), 6),
        ("task list in a client's shell", lambda one: one.run("task", "list", CLAUDECODE="1"), 6),
        ("show", lambda one: one.run("show", "SHOP-1"), 6),
        ("note add", lambda one: one.run("note", "add", f"Port {next(numbers)}", "-b", next(asked)), 6),
        ("start hook", lambda one: one.run("hook", "session-start", *agent), 6),
        ("stop hook", lambda one: one.run("hook", "stop", *agent), 6),
    )
    assert "# Briefing on SHOP" in ours.run("hook", "session-start", *agent)
    assert json.loads(ours.run("search", "port", "--json"))["by_meaning"]
    for name, call, times in rows:
        timed = [lambda one=one, call=call: seconds(lambda: call(one)) for one in (ours, release)]
        report(name, *in_turns(runs, *timed), "ms", "the release", 1 / times)
    timed = (lambda: seconds(lambda: ours.run("task", "list")), lambda: seconds(backlog))
    report("task list", *in_turns(runs, *timed), "ms", "Backlog.md", 1 / 3)


def until_tools_list(start: Callable[[], Chat]) -> float:
    began = time.perf_counter()
    with start() as chat:
        assert chat.request("tools/list")["tools"]
        return time.perf_counter() - began


def start(ours: Install, peers: Path, folder: Path, runs: int) -> None:
    def reference() -> Chat:
        return Chat(["node", str(peers / "node/node_modules/.bin/mcp-server-memory")], env=environment(folder))

    times = in_turns(runs, lambda: until_tools_list(ours.chat), lambda: until_tools_list(reference))
    report("mcp to tools/list", *times, "ms", "the reference memory server", 1.5)


def cold(ours: Install, release: Install, runs: int) -> None:
    def first(install: Install, timed: Callable[[Install], float]) -> Callable[[], float]:
        def run() -> float:
            took = timed(install)
            install.stop()
            return took

        return run

    ours.stop()
    for name, timed in (
        ("task list", lambda one: seconds(lambda: one.run("task", "list"))),
        ("start hook", lambda one: seconds(lambda: one.run("hook", "session-start"))),
        ("search", lambda one: seconds(lambda: one.run("search", "port"))),
        ("mcp to tools/list", lambda one: until_tools_list(one.chat)),
    ):
        times = in_turns(runs, first(ours, timed), first(release, timed))
        report(f"the first, cold {name}", *times, "ms", "the release", 1.2)


def thirteen_chats(install: Install, questions: list[str]) -> tuple[float, float]:
    """Give the MB of all the processes, with shared pages counted once (PSS), and of the largest chat (RSS)."""
    with ExitStack() as stack:
        chats = [stack.enter_context(install.chat()) for _ in range(CHATS)]
        for number, (chat, question) in enumerate(zip(chats, questions, strict=False)):
            chat.call("briefing")
            chat.call("search", query=question)
            chat.call("start_work", task=f"SHOP-{10 + number}")
        processes = [psutil.Process(chat.process.pid) for chat in chats]
        largest = max(one.memory_info().rss for one in processes)
        if install.has_a_warm_process:
            processes.append(psutil.Process(json.loads(install.run("status", "--json"))["pid"]))
        everything = {one for process in processes for one in (process, *process.children(recursive=True))}
        return sum(one.memory_full_info().pss for one in everything) / 1e6, largest / 1e6


def memory(ours: Install, release: Install, questions: list[str], share: float) -> None:
    (total, chat), (earlier, _) = (thirteen_chats(one, questions) for one in (ours, release))
    report(f"{CHATS} chats that have searched", total, earlier, "MB", "the release", share)
    report("the largest chat", chat, 40, "MB", "the limit", 1)


async def create(peers: Path, folder: Path, documents: list[Document], questions: list[str], model: str) -> None:
    """With the real MCP client, in stores of 1,000 notes. Ten at a time, since an agent's calls come close together."""
    (folder / "ours").mkdir()
    system = Afterchat(settings={"AFTERCHAT_EMBEDDINGS": model})
    async with system.open(folder / "ours") as ours, MemoryService(peers).open(folder / "peer") as peer:
        for store in (ours, peer):
            for document in documents[: speed.NOTES]:
                await store.create(document)
            await store.settle()
        # Hints go by meaning once the model is loaded.
        await ours.search(questions[0], 10)
        creates, searches = ([], []), ([], [])
        for first in range(0, speed.TIMED, 10):
            for store, times in zip((ours, peer), creates, strict=True):
                for document in documents[speed.NOTES + first :][:10]:
                    times.append(await speed.median_ms([store.create(document)]))
        await ours.settle()
        peer.mode = "semantic"  # Its quickest.
        for question in questions[: speed.TIMED]:
            for store, times in zip((ours, peer), searches, strict=True):
                times.append(await speed.median_ms([store.search(question, 10)]))
    is_small = model == "small"
    medians = map(statistics.median, creates)
    report("create over MCP, with hints", *medians, "ms", "mcp-memory-service", 1 / 2 if is_small else 4)
    report("search over MCP", *map(statistics.median, searches), "ms", "mcp-memory-service", 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The retrieval sets, from which the texts are drawn.")
    parser.add_argument("--release", type=Path, required=True, help="The earlier release's `afterchat` command.")
    own = Path(sys.executable).with_name("afterchat")
    parser.add_argument("--command", type=Path, default=own, help="This version's, if it is installed elsewhere.")
    parser.add_argument("--peers", type=Path, required=True, help="Where bench.search has installed them.")
    parser.add_argument("--model", default="", help="This version's AFTERCHAT_EMBEDDINGS, such as small.")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    peers = options.peers.absolute()
    documents, questions = speed.workload(sets.load_all(options.data))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours = Install(options.command.absolute(), folder / "this")
        ours.environment["AFTERCHAT_EMBEDDINGS"] = options.model
        release = Install(options.release.absolute(), folder / "release")
        if options.only != ["create"]:
            ours.fill(documents)
            release.fill(documents)
        if "commands" in options.only:
            commands(ours, release, backlog_md(peers, folder / "backlog", documents), questions, options.runs)
        if "start" in options.only:
            start(ours, peers, folder / "reference", options.runs)
        if "memory" in options.only:
            memory(ours, release, questions, 1 / 6 if options.model == "small" else 1 / 4)
        if "cold" in options.only:
            cold(ours, release, options.runs // 2)
        ours.stop()
        if "create" in options.only:
            asyncio.run(create(peers, folder, documents, questions, options.model))
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
