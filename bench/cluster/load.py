"""Agents that call two nodes without a pause, half over MCP and half over the JSON API, and retry as they are told."""

import asyncio
import random
import re
import time
import uuid
from collections import Counter, defaultdict

import httpx2
import numpy as np

from bench.cluster.filling import SHARES

MIX = {"get": 35, "search": 20, "list_items": 10, "create_note": 18, "create_task": 15, "create_file": 2}
_MCP = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


class Load:
    def __init__(self, urls, tokens, lines, questions):
        self.urls, self.tokens, self.lines, self.questions = urls, tokens, lines, questions
        self.times, self.failures, self.acknowledged = defaultdict(list), Counter(), {}

    async def run(self, seconds):
        start = time.monotonic()
        async with httpx2.AsyncClient(
            trust_env=False, timeout=120, limits=httpx2.Limits(max_connections=None)
        ) as self.http:
            await asyncio.gather(*(self._agent(n, start + seconds) for n in range(len(self.tokens))))
        self.seconds = time.monotonic() - start

    async def _agent(self, number, end):
        chance, project, own = random.Random(number), list(SHARES)[number % len(SHARES)], None
        while time.monotonic() < end:
            [name], mark = chance.choices(list(MIX), list(MIX.values())), uuid.uuid4().hex
            title, text = f"{chance.choice(self.lines)[:60]} {mark}", " ".join(chance.choices(self.lines, k=3))
            arguments = {
                "get": {"refs": [own or f"{project}-N1"]},
                "search": {"project": project, "query": chance.choice(self.questions)},
                "list_items": {"project": project, "type": "task"},
                "create_note": {"project": project, "title": title, "body": text},
                "create_task": {"project": project, "title": title, "context": text},
                "create_file": {"project": project, "name": f"{mark}.txt", "text": f"{mark} {text}"},
            }[name]
            start = time.monotonic()
            while (answer := await self._call(number, chance.choice(self.urls), name, arguments, mark)) is None:
                await asyncio.sleep(0.5)
            self.times[name].append(1000 * (time.monotonic() - start))
            if answer and name.startswith("create"):
                own = self.acknowledged[mark] = re.search(r"P\d+-[NF]?\d+", answer)[0]

    async def _call(self, number, url, name, arguments, key):
        """None if it is to be tried again."""
        headers = {"Authorization": f"Bearer {self.tokens[number]}"}
        try:
            if number % 2:
                got = await self.http.post(
                    f"{url}/api/{name}", json=arguments, headers=headers | {"Idempotency-Key": key}
                )
            else:
                call = {
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "tools/call",
                    "params": {"name": name, "arguments": arguments},
                }
                got = await self.http.post(f"{url}/mcp", json=call, headers=headers | _MCP)
        except httpx2.TransportError:
            self.failures["no connection to a node (retried)"] += 1
            return None
        if got.status_code == 200 and '"isError":true' not in got.text and '"error":{' not in got.text[:50]:
            return got.text
        may_retry = got.status_code in (200, 503) and "try again" in got.text.lower()
        what = "a tool's error" if got.status_code == 200 else got.status_code
        self.failures[
            f"{what} that says to try again (retried)" if may_retry else f"WRONG: {what} {got.text[:300]}"
        ] += 1
        return None if may_retry else ""

    def report(self):
        calls, writes = sum(map(len, self.times.values())), len(self.acknowledged)
        print(f"  {calls / self.seconds:.1f} calls a second, {writes / self.seconds:.1f} of them writes")
        for name in MIX:
            median, slow = np.percentile(self.times[name] or [np.nan], [50, 95])
            print(f"    {name}: median {median:.0f} ms, 95% within {slow:.0f}")
        for what, count in self.failures.items():
            print(f"    {count} times {what}")
