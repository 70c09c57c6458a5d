"""How long `afterchat mcp` takes to reach tools/list, beside a bare server on the same SDK; and what --help loads."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

AFTERCHAT = str(Path(sys.executable).with_name("afterchat"))
BARE = """
import asyncio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name="echo", input_schema={"type": "object"})])

async def main():
    server = Server("bare", on_list_tools=list_tools)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())

asyncio.run(main())
"""
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def until_tools_list(command: list[str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=HELLO)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        assert json.loads(server.stdout.readline())["result"]["tools"]
        return time.perf_counter() - start


def until_exit(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as home:
        os.environ["AFTERCHAT_HOME"] = home
        # In turns, so that a change in the machine's load falls on both.
        pairs = [
            (until_tools_list([sys.executable, "-c", BARE]), until_tools_list([AFTERCHAT, "mcp"])) for _ in range(runs)
        ]
        bare, ours = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        print(
            f"tools/list: bare server {bare:.0f} ms, afterchat mcp {ours:.0f} ms, ratio {ours / bare:.2f} (target 1.2)"
        )

        traced = subprocess.run(
            [sys.executable, "-X", "importtime", AFTERCHAT, "--help"], capture_output=True, text=True
        )
        loaded = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
        heavy = sorted(loaded & {"django", "pydantic", "mcp", "rich"})
        took = statistics.median(until_exit([AFTERCHAT, "--help"]) for _ in range(runs)) * 1000
        print(f"--help: {took:.0f} ms; of django, pydantic, mcp and rich it loads {', '.join(heavy) or 'none'}")
    sys.exit(ours / bare > 1.2 or bool(heavy))


if __name__ == "__main__":
    main()
