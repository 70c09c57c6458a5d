"""The prompt hook and the tool hook as `connect` sets them up, warm, beside a bare Python start in one run."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count, cycle
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from afterchat.system import shell
from bench.instant.stores import Install
from bench.search import sets, speed
from bench.search.system import Document

# Of a bare start of Python.
TOOL_TARGET = 4
NOTES_WITH_PATHS = 200


class Cost(NamedTuple):
    """In milliseconds. The CPU time has the warm process's too, and suffers less from a busy machine."""

    wall: float
    cpu: float


class Desk:
    """A store with Claude Code connected, in a home of its own."""

    def __init__(self, install: Install, folder: Path) -> None:
        self.install = install
        install.environment["XDG_CONFIG_HOME"] = str(folder / "config")
        self.chats = count()

    def fill(self, notes: list[Document]) -> None:
        self.install.run("init", "SHOP")
        with self.install.chat() as chat:
            for number, one in enumerate(notes):
                paths = f"src/part{number}/code.py" if number < NOTES_WITH_PATHS else ""
                chat.call("create_note", title=one.title[:200], body=one.text, paths=paths)
        self.install.run("reindex")
        self.install.run("connect", "claude")
        (self.install.top / "README.md").write_text("Words")

    def hook(self, event: str, **said: Any) -> str:
        """Run it for a new chat, which is its slowest case."""
        hooks = json.loads((self.install.top / ".claude/settings.local.json").read_text())["hooks"]
        said = {"session_id": f"chat-{next(self.chats)}", "cwd": str(self.install.top), **said}
        return self.run(shell.words(hooks[event][0]["hooks"][0]["command"]), json.dumps(said))

    def run(self, command: list[str], given: str = "") -> str:
        how: dict[str, Any] = {"cwd": self.install.top, "env": self.install.environment}
        return subprocess.run(command, input=given, capture_output=True, text=True, check=True, **how).stdout


def cpu_s(warm: psutil.Process) -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Linux's clock for another process. `cpu_times` counts only in hundredths of a second.
    of_warm = time.clock_gettime(~warm.pid << 3 | 2) if sys.platform == "linux" else sum(warm.cpu_times()[:2])
    return children.ru_utime + children.ru_stime + of_warm


def in_turns(runs: int, warm: psutil.Process, timed: dict[str, Callable[[], object]]) -> dict[str, Cost]:
    """Give each one's medians. In turns, a change in the machine's load falls on all."""
    costs: dict[str, list[Cost]] = {name: [] for name in timed}
    for _ in range(runs + 2):
        for name, work in timed.items():
            cpu, start = cpu_s(warm), time.perf_counter()
            work()
            costs[name].append(Cost(time.perf_counter() - start, cpu_s(warm) - cpu))
    return {
        name: Cost(*(1000 * statistics.median(times) for times in zip(*found[2:], strict=True)))
        for name, found in costs.items()
    }


def measure(desk: Desk, questions: list[str], runs: int) -> dict[str, Cost]:
    def tool(name: str, **given: str) -> str:
        return desk.hook("PostToolUse", tool_name=name, tool_input=given)

    python = str(Path(desk.install.command).with_name("python"))
    # Each is new to the warm process, so that no cache of its can help.
    asked = (f"{question} {number}" for number, question in enumerate(cycle(questions)))
    assert "SHOP-N2 " in tool("Read", file_path="src/part1/code.py")
    warm = psutil.Process(json.loads(desk.install.run("status", "--json"))["pid"])
    with desk.install.chat() as chat:
        timed: dict[str, Callable[[], object]] = {
            "python -c pass": lambda: desk.run([python, "-c", "pass"]),
            "tool hook, with a note": lambda: tool("Read", file_path="src/part1/code.py"),
            "tool hook, with none": lambda: tool("Read", file_path="README.md"),
            "tool hook, a shell's read": lambda: tool("Bash", command="sed -n 1,20p README.md"),
            "tool hook, no file": lambda: tool("Bash", command="make test"),
            "a search in an open chat": lambda: chat.call("search", query=next(asked)),
            "prompt hook": lambda: desk.hook("UserPromptSubmit", prompt=next(asked)),
        }
        return in_turns(runs, warm, timed)


def report(costs: dict[str, Cost], judged: str) -> bool:
    bare, search = costs["python -c pass"], costs["a search in an open chat"]
    holds = True
    for name, cost in costs.items():
        row = f"{name}: {cost.wall:.1f} ms, {cost.cpu:.1f} ms of CPU"
        if name.startswith("tool"):
            ratios, target = Cost(cost.wall / bare.wall, cost.cpu / bare.cpu), TOOL_TARGET
            row += f"; {ratios.wall:.2f} and {ratios.cpu:.2f} times a bare start (target {target})"
        elif name.startswith("prompt"):
            allowed = Cost(TOOL_TARGET * bare.wall + search.wall, TOOL_TARGET * bare.cpu + search.cpu)
            ratios, target = Cost(cost.wall / allowed.wall, cost.cpu / allowed.cpu), 1
            row += f"; {ratios.wall:.2f} and {ratios.cpu:.2f} of {TOOL_TARGET} starts and a search (target {target})"
        if "hook" in name and getattr(ratios, judged) > target:
            row += "  MISSED"
            holds = False
        print(row, flush=True)
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The retrieval sets, from which the texts are drawn.")
    parser.add_argument("--command", type=Path, default=Path(sys.executable).with_name("afterchat"))
    parser.add_argument("--embeddings", default="", help="As AFTERCHAT_EMBEDDINGS. Default: the default model.")
    parser.add_argument("--notes", type=int, default=300)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--cpu", action="store_true", help="Judge by CPU time, as on a busy machine.")
    options = parser.parse_args()
    documents, questions = speed.workload(sets.load_all(options.data))
    with tempfile.TemporaryDirectory() as folder:
        install = Install(options.command.absolute(), Path(folder))
        install.environment["AFTERCHAT_EMBEDDINGS"] = options.embeddings
        desk = Desk(install, Path(folder))
        try:
            desk.fill(documents[: options.notes])
            costs = measure(desk, questions, options.runs)
        finally:
            install.stop()
    sys.exit(not report(costs, "cpu" if options.cpu else "wall"))


if __name__ == "__main__":
    main()
