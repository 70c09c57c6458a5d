"""Kills writers and the warm process at random, and then looks for each write: acknowledged once, or at most once.

Each round starts a few writes at once, from commands and chats, and sends SIGKILL to one process while they run. The
processes are forked from one that has loaded the code, so that a kill falls in the work and not in Python's start.
"""

import argparse
import json
import os
import random
import re
import select
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from afterchat.system import liveness
from afterchat.warm import place
from bench.chat import Chat
from tests.support import forked

# Then the writes go to new records, which so stay short.
ROUNDS_A_RECORD = 100


class Command:
    def __init__(self, program: str, arguments: list[str]) -> None:
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen([program, *arguments], text=True, **quiet)

    def is_acknowledged(self) -> bool:
        printed, self.error = self.process.communicate()
        return printed.startswith("SHOP-")


class Request:
    def __init__(self, chat: Chat, tool: str, arguments: dict[str, str]) -> None:
        self.chat, self.process = chat, chat.process
        chat.send("tools/call", name=tool, arguments=arguments)

    def is_acknowledged(self) -> bool:
        self.error = result = self.chat.receive()
        return bool(result) and not result["isError"]


class Trial:
    def __init__(self, program: str, seed: int) -> None:
        self.program, self.chance = program, random.Random(seed)
        self.counts: Counter[str] = Counter()
        self.chats: list[Chat | None] = [None, None]
        self.acknowledged: dict[str, bool] = {}
        # How long a round takes with and without a warm process at its start.
        self.lasts = {True: 0.05, False: 0.1}
        self.run("project", "add", "SHOP")
        self.run("agent", "add", "writer", "--write", "SHOP", "--as-owner")

    def run(self, *arguments: str) -> str:
        return subprocess.run([self.program, *arguments], capture_output=True, text=True, check=True).stdout

    def play(self, kills: int) -> None:
        while self.kills() < kills:
            self.note = self.run("note", "add", f"Log {self.kills()}", "-p", "SHOP").split()[0]
            self.task = self.run("task", "add", f"Work {self.kills()}", "-p", "SHOP").split()[0]
            for _ in range(ROUNDS_A_RECORD):
                if self.kills() < kills:
                    self.round()
            self.count_writes()
        self.counts["ledgers that are not valid"] += not json.loads(self.run("history", "--validate", "--json"))[
            "valid"
        ]
        for chat in filter(None, self.chats):
            chat.process.communicate()
        self.run("stop")

    def kills(self) -> int:
        return sum(number for name, number in self.counts.items() if name.startswith("kills"))

    def round(self) -> None:
        lanes = self.chance.sample(range(3), self.chance.choice([1, 2, 2]))
        for lane in lanes:
            if lane < len(self.chats) and not self.chats[lane]:
                self.chats[lane] = Chat([self.program, "mcp", "--agent", "writer"])
        is_warm = bool(place.holder())
        began = time.monotonic()
        writes = {}
        for lane in lanes:
            word = f"write{self.counts['writes']}x"
            self.counts["writes"] += 1
            writes[word] = self.start(lane, word)
        # Some rounds are left alone, to learn how long one takes.
        is_spared = self.chance.random() < 0.03
        victim = None if is_spared else self.kill(list(writes.values()), self.lasts[is_warm])
        for word, write in writes.items():
            self.acknowledged[word] = write.is_acknowledged()
            if not self.acknowledged[word] and write is not victim:
                self.counts["calls of a living writer that failed"] += 1
                print(word, write.error, file=sys.stderr)
        if is_spared:
            self.lasts[is_warm] += (time.monotonic() - began - self.lasts[is_warm]) / 3
        if isinstance(victim, Request):
            with suppress(OSError):
                victim.process.communicate()
            self.chats[self.chats.index(victim.chat)] = None

    def start(self, lane: int, word: str) -> Command | Request:
        appends = self.chance.random() < 0.7
        if lane == len(self.chats):
            arguments = ["note", "append", self.note] if appends else ["task", "comment", self.task]
            return Command(self.program, [*arguments, word])
        if appends:
            return Request(self.chats[lane], "update_note", {"ref": self.note, "append": word})
        return Request(self.chats[lane], "update_task", {"ref": self.task, "comment": word})

    def kill(self, writes: list[Command | Request], within_s: float) -> Command | Request | None:
        """Kill one process, unless all the writes are over by then. Return the write whose process it was."""
        time.sleep(self.chance.uniform(0, within_s))
        waiting = [one for one in writes if not select.select([one.process.stdout], [], [], 0)[0]]
        holder = place.holder()
        if waiting and holder and self.chance.random() < 0.55:
            liveness.end(holder.process, patience_s=0)
            self.counts["kills of the warm process"] += 1
        elif waiting:
            victim = self.chance.choice(waiting)
            victim.process.kill()
            self.counts[f"kills of a {'chat' if isinstance(victim, Request) else 'command'}"] += 1
            return victim
        return None

    def count_writes(self) -> None:
        # A write whose caller was killed may still be on its way.
        self.run("stop")
        note, task = json.loads(self.run("show", self.note, self.task, "--json"))["items"]
        written = "\n".join([note["body"], *(entry["text"] for entry in task["entries"])])
        found = Counter(re.findall(r"write\d+x", written))
        for word, is_acknowledged in self.acknowledged.items():
            self.counts["acknowledged"] += is_acknowledged
            self.counts["made, though its writer was killed first"] += bool(found[word]) and not is_acknowledged
            self.counts["acknowledged and lost"] += is_acknowledged and not found[word]
            self.counts["made twice"] += found[word] > 1
        self.acknowledged.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", metavar="URL", help="An empty database, in place of SQLite.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(AFTERCHAT_HOME=str(folder / "store"), AFTERCHAT_EMBEDDINGS="off", AFTERCHAT_BACKUPS="off")
        os.environ["AFTERCHAT_DATABASE_URL"] = options.postgres or ""
        with forked.fork_servers(folder / "forked", str(Path(sys.executable).with_name("afterchat"))):
            forked.use(folder / "forked")
            os.chdir(folder)
            trial = Trial(str(folder / "forked/afterchat"), options.seed)
            trial.play(options.kills)
    for name, number in sorted(trial.counts.items()):
        print(f"{name}: {number:,}")
    faults = (
        "acknowledged and lost",
        "made twice",
        "calls of a living writer that failed",
        "ledgers that are not valid",
    )
    sys.exit(any(trial.counts[name] for name in faults))


if __name__ == "__main__":
    main()
