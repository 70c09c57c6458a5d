"""The same backlog in each tool, in a git repository."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from bench.chat import Chat
from bench.search.peers.base import environment, home
from bench.search.system import Document

TASKS, NOTES = 100, 300


class Install:
    """An installed Afterchat, with a store of its own."""

    def __init__(self, command: Path, folder: Path) -> None:
        self.command, self.top = str(command), folder / "shop"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AFTERCHAT_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)
        self.environment = inherited | {"XDG_DATA_HOME": str(folder / "data"), "AFTERCHAT_BACKUPS": "off"}
        # A client's shell reads that client's settings, and those of the machine's user are not for a benchmark.
        self.environment["CLAUDE_CONFIG_DIR"] = str(folder / "claude")
        self.top.mkdir(parents=True)
        git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-C", self.top]
        subprocess.run([*git, "init", "--quiet", "-b", "main"], check=True)
        subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "Start"], check=True)
        self.has_a_warm_process = not subprocess.run([self.command, "stop", "--help"], capture_output=True).returncode

    def run(self, *arguments: str, **variables: str) -> str:
        how = {"cwd": self.top, "env": self.environment | variables, "capture_output": True, "text": True}
        return subprocess.run([self.command, *arguments], input="{}", check=True, **how).stdout

    def chat(self) -> Chat:
        return Chat([self.command, "mcp"], cwd=self.top, env=self.environment)

    def stop(self) -> None:
        if self.has_a_warm_process:
            self.run("stop")

    def fill(self, documents: list[Document]) -> None:
        self.run("init", "SHOP")
        with self.chat() as chat:
            for one in documents[:TASKS]:
                chat.call("create_task", title=one.title[:200], context=one.text)
            for one in documents[TASKS : TASKS + NOTES]:
                chat.call("create_note", title=one.title[:200], body=one.text)
            chat.call("start_work", task="SHOP-1")
            chat.call("log_work", task="SHOP-1", kind="handover", text="Half done.", next_action="The rest.")
        self.run("agent", "add", "bench", "--write", "SHOP", "--as-owner")
        self.run("start", "SHOP-2", "--agent", "bench")
        self.run("reindex")


def backlog_md(peers: Path, folder: Path, documents: list[Document]) -> Callable[[], str]:
    """Give a function that lists Backlog.md's tasks. It is set up without git, which is its quickest."""

    def run(*arguments: str) -> str:
        how = {"cwd": home(folder), "env": environment(folder) | {"BACKLOG_CWD": str(home(folder))}}
        command = [peers / "node/node_modules/.bin/backlog", *arguments]
        return subprocess.run(command, input="", capture_output=True, text=True, check=True, **how).stdout

    run("init", "shop", "--defaults", "--no-git", "--integration-mode", "none")
    run("task", "create", "TITLE", "--description", "TEXT")
    [first] = home(folder).glob("backlog/tasks/*.md")
    for number, one in enumerate(documents[1:TASKS], 2):
        text = first.read_text().replace("TASK-1", f"TASK-{number}").replace("TITLE", f"Task {number}")
        first.with_name(f"task-{number} - Task.md").write_text(text.replace("TEXT", one.text))
    assert run("task", "list", "--plain").count("TASK-") == TASKS
    return lambda: run("task", "list", "--plain")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
