"""A trivial command and a new sandbox through MCP, against podman on the same machine.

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
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from tests.support.processes import afterchat, http_chat, serving, stdio_chat
from tests.support.workspaces import CONTAINER_OPTIONS, IMAGE


async def median_ms(
    runs: int, step: Callable[[], Awaitable[Any]], after: Callable[[Any], Awaitable[Any]] | None = None
) -> float:
    times = []
    for _ in range(runs + 2):
        start = time.perf_counter()
        result = await step()
        times.append(1000 * (time.perf_counter() - start))
        if after:
            await after(result)
    return round(statistics.median(times[2:]), 1)


async def of_podman(podman: str, runs: int) -> dict[str, float]:
    async def call(*words: str) -> str:
        return subprocess.run([podman, *words], check=True, capture_output=True, text=True).stdout.strip()

    options = CONTAINER_OPTIONS.split()
    lasting = await call("run", "-d", *options, IMAGE, "sleep", "infinity")
    try:
        return {
            "podman exec": await median_ms(runs, lambda: call("exec", lasting, "true")),
            # Only until it is up, as for ours. With --rm, its removal would count too.
            "podman run -d": await median_ms(
                runs,
                lambda: call("run", "-d", *options, IMAGE, "sleep", "infinity"),
                lambda name: call("rm", "--force", "--time", "0", name),
            ),
        }
    finally:
        await call("rm", "--force", "--time", "0", lasting)


async def of_ours(chat: Any, executor: str, runs: int) -> dict[str, float]:
    async def create() -> str:
        made: str = await chat.create_workspace(project="SHOP", executor=executor)
        assert "[ready]" in made
        return made.split()[0]

    async def true() -> None:
        assert "[exit 0" in await chat.exec(workspace=ref, command="true")

    ready = await median_ms(runs, create, lambda made: chat.destroy_workspace(ref=made))
    ref = await create()
    figures = {"ready": ready, "exec": await median_ms(5 * runs, true)}
    await chat.destroy_workspace(ref=ref)
    return figures


async def measure(podman: str, runs: int) -> dict[str, object]:
    afterchat("project", "add", "SHOP")
    afterchat("workspace", "settings", "--native", "--image", IMAGE, "--as-owner")
    token = afterchat("agent", "add", "bench", "--write", "SHOP", "--exec", "--as-owner").stdout.split()[-1]
    figures: dict[str, object] = dict(await of_podman(podman, runs))
    with serving(
        env={"AFTERCHAT_CONTAINER_ENGINE": podman, "AFTERCHAT_CONTAINER_OPTIONS": CONTAINER_OPTIONS}
    ) as server:
        for transport, opened in (("HTTP", http_chat(server.url, token)), ("stdio", stdio_chat("--agent", "bench"))):
            async with opened as chat:
                for executor in ("sandbox", "container", "native"):
                    figures[f"{executor} over {transport}"] = await of_ours(chat, executor, runs)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=15)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AFTERCHAT_HOME=home, AFTERCHAT_EMBEDDINGS="off", AFTERCHAT_RATE_LIMIT="100000")
        podman = str(given.folder.resolve() / "podman")
        os.chdir(home)
        print(json.dumps(asyncio.run(measure(podman, given.runs)), indent=2))


if __name__ == "__main__":
    main()
