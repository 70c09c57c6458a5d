"""A trivial command and a new workspace through MCP, in turns with podman on the same machine.

Run: python -m bench.workspaces FOLDER, where FOLDER is one that scripts/test-image has made.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.processes import afterchat, http_chat, serving, stdio_chat
from tests.support.workspaces import CONTAINER_OPTIONS, EXECUTORS, IMAGE

_COMMANDS = 5
times: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[name].append(1000 * (time.perf_counter() - start))


def round_of_podman(podman: str) -> None:
    def call(*words: str) -> str:
        return subprocess.run([podman, *words], check=True, capture_output=True, text=True).stdout.strip()

    with timed("podman run --rm true"):
        call("run", "--rm", *CONTAINER_OPTIONS.split(), IMAGE, "true")
    with timed("podman run -d"):
        name = call("run", "-d", *CONTAINER_OPTIONS.split(), IMAGE, "sleep", "infinity")
    try:
        for _ in range(_COMMANDS):
            with timed("podman exec"):
                call("exec", name, "true")
    finally:
        call("rm", "--force", "--time", "0", name)


async def round_of_ours(chat: Any, transport: str, executor: str) -> None:
    with timed(f"{executor} ready, {transport}"):
        made = await chat.create_workspace(project="SHOP", executor=executor)
    assert "[ready]" in made
    for _ in range(_COMMANDS):
        with timed(f"{executor} exec, {transport}"):
            assert "[exit 0" in await chat.exec(workspace=made.split()[0], command="true")
    await chat.destroy_workspace(ref=made.split()[0])


async def measure(podman: str, rounds: int) -> None:
    afterchat("project", "add", "SHOP")
    afterchat("workspace", "settings", "--native", "--image", IMAGE, "--as-owner")
    token = afterchat("agent", "add", "bench", "--write", "SHOP", "--exec", "--as-owner").stdout.split()[-1]
    with serving(
        env={"AFTERCHAT_CONTAINER_ENGINE": podman, "AFTERCHAT_CONTAINER_OPTIONS": CONTAINER_OPTIONS}
    ) as server:
        async with http_chat(server.url, token) as http, stdio_chat("--agent", "bench") as stdio:
            for _ in range(rounds):
                round_of_podman(podman)
                for executor in EXECUTORS:
                    await round_of_ours(http, "HTTP", executor)
                    await round_of_ours(stdio, "stdio", executor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    given = parser.parse_args()
    podman = str(given.folder.resolve() / "podman")
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AFTERCHAT_HOME=home, AFTERCHAT_EMBEDDINGS="off")
        os.chdir(home)
        asyncio.run(measure(podman, given.rounds))
    print(json.dumps({name: round(statistics.median(ms), 1) for name, ms in times.items()}, indent=2))


if __name__ == "__main__":
    main()
