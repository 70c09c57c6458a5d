"""Each page of the web app with 100 tasks and with 10,000, and how soon a change shows in a browser.

python -m bench.pages [TASKS]
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

from bench.words import words
from tests.support.pages import PAGES, chromium
from tests.support.processes import http, serving

_STATUSES = ("backlog", "todo", "done", "done", "dropped", "todo", "backlog", "done")
MORE = ("/board?project=SHOP", "/board?tags=t3", "/tasks?status=all&order=recent", "/r/SHOP-1", "/r/SHOP-N1")
MORE += ("/r/SHOP-F1%23L500", "/edit/SHOP-N1", "/search?q=w17+w230", "/search/suggestions?q=w17+w23")
MORE += ("/history?actor=codex", "/history/validity", "/memory/findings")
_ROUNDS = 15


def fill(tasks: int) -> None:
    """Both stores get the same night's work after their backlog, since a page is as long as its news."""
    from tests.support.cast import Actor

    owner, chance = Actor("owner", consent="terminal"), random.Random(1)

    owner.create_project(key="SHOP")
    codex = owner.new_agent("codex", write="SHOP")
    for start in range(0, tasks, 100):
        records = [
            {
                "id": n,
                "line": n,
                "title": words(chance, 7),
                "text": words(chance, 60),
                "status": _STATUSES[n % 8],
                "reason": "x",
                "tags": f"t{n % 5}",
            }
            for n in range(start, start + 100)
        ]
        owner.import_batch(project="SHOP", source="bench", records=records)
    owner.file("\n".join(words(chance, 10) for _ in range(2000)))
    for _ in range(40):
        codex.note(words(chance, 7), body=words(chance, 60))
    codex.briefing(), owner.catch_up(seen_through=owner.catch_up().through)
    for number, ref in enumerate(owner.listed(status="todo", limit=12)):
        codex.start_work(task=ref)
        if number % 3:
            codex.finish_work(task=ref, outcome="completed", summary=words(chance, 20))
        else:
            codex.log_work(task=ref, kind="question", text=words(chance, 10))
    print(owner.sign_in_link().link, codex.token)


def main() -> None:
    sizes, clients = (100, int(sys.argv[1]) if len(sys.argv) > 1 else 10_000), []
    os.environ["AFTERCHAT_EMBEDDINGS"] = "off"
    with ExitStack() as stack:
        for size in sizes:
            env = {"AFTERCHAT_HOME": stack.enter_context(tempfile.TemporaryDirectory())}
            code = f"from bench.pages import fill; fill({size})"
            link, token = subprocess.check_output([sys.executable, "-c", code], env=os.environ | env, text=True).split()
            server = stack.enter_context(serving(env=env))
            clients.append(stack.enter_context(http(server.url, headers={"Accept": "text/html"})))
            clients[-1].get(link)
        print(f"| Page | {sizes[0]:,} tasks, ms | {sizes[1]:,} tasks, ms | Ratio |\n|---|--:|--:|--:|")
        for path in (*PAGES, *MORE):
            # In turns, so that both feel the same changes in the machine's speed.
            rounds = [[_timed(client, path) for client in clients] for _ in range(3 if "findings" in path else _ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"| `{path}` | {small:.0f} | {large:.0f} | {large / small:.2f} |", flush=True)
        _live(server.url, dict(clients[-1].cookies), token)


def _timed(client, path: str) -> float:
    start = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def _live(url: str, cookies: dict[str, str], token: str) -> None:
    with chromium(url, "/sign-in") as page, http(url, token) as agent:
        page.context.add_cookies([{"name": name, "value": value, "url": url} for name, value in cookies.items()])
        page.goto("/board")
        times = []
        for number in range(20):
            page.wait_for_timeout(random.uniform(0, 600))
            arguments = {"project": "SHOP", "title": f"Live {number}", "priority": "urgent"}
            ref = agent.post("/api/create_task", json=arguments).json()["ref"]
            start = time.perf_counter()
            page.wait_for_function("id => document.getElementById(id)", arg=f"card-{ref}")
            times.append(1000 * (time.perf_counter() - start))
        print(f"From a write to its card: median {statistics.median(times):.0f} ms, worst {max(times):.0f}")


if __name__ == "__main__":
    main()
