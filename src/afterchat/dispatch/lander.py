"""Landing what a night has finished, by `afterchat land` in a process of its own, while the jobs go on."""

import json
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from afterchat.dispatch import children
from afterchat.dispatch.children import Log
from afterchat.harness.run import Desk
from afterchat.schemas.dispatch import Queued

# What keeps a task from landing, such as a change in the person's checkout, may go away with no event.
_RETRY_S = 300


@dataclass
class Lander:
    desk: Desk
    folder: Path
    flags: list[str]
    process: "subprocess.Popen[bytes] | None" = None
    refs: list[str] = field(default_factory=list)
    # By task: why it did not land, and when.
    waiting: dict[str, tuple[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.log = Log(self.folder / "landing.log")
        self.output = self.folder / "landing.json"

    def due(self, tasks: list[Queued]) -> list[str]:
        """Name the night's finished tasks that are to be landed now."""
        done = [one.task for one in tasks if one.is_of_the_night and one.state == "done"]
        unmerged = [task.ref for task in done if task.merge and task.merge.state == "unmerged"]
        return [ref for ref in unmerged if ref not in self.waiting or time.time() - self.waiting[ref][1] > _RETRY_S]

    def start(self, refs: list[str]) -> None:
        self.refs = refs
        self.log = Log(self.log.file)
        self.process = children.start(["land", *refs, "--json", *self.flags], self.log, output=self.output)

    def follow(self) -> bool:
        """Show what the landing has said. Returns whether it has just ended."""
        if not self.process:
            return False
        has_ended = self.process.poll() is not None
        for line in self.log.new_lines():
            self.desk.say(children.without_time(line))
        if has_ended:
            self.process = None
            self._read_result()
        return has_ended

    def _read_result(self) -> None:
        items = {}
        with suppress(OSError, ValueError, KeyError):
            items = {one["task"]: one for one in json.loads(self.output.read_bytes())["items"]}
        if any(one["result"] == "landed" for one in items.values()):
            # The others may have waited for just that.
            self.waiting.clear()
        for ref in self.refs:
            self.waiting.pop(ref, None)
            item = items.get(ref, {"result": "waits", "why": self.log.last_line or "its landing was cut off"})
            if item["result"] not in ("landed", "sent_back"):
                self.waiting[ref] = item["why"], time.time()

    def end(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()
