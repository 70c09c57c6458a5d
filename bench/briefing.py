"""The start hook on 100,000 records beside an empty store, and all that Afterchat adds to a chat's start.

python -m bench.briefing FOLDER. The large store is built there once, through the real operations.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

AFTERCHAT = str(Path(sys.executable).with_name("afterchat"))
WORDS = {
    "English": "the cart order payment is kept in PostgreSQL because a restart of Redis lost it and needs review",
    "Russian": "корзина заказ оплата хранится в PostgreSQL потому что перезапуск Redis её терял и надо проверить",
}
MOST_TOKENS = {"English": 6500, "Russian": 8000}


def opened(home: Path):
    os.environ["AFTERCHAT_HOME"] = str(home)
    from afterchat.domain.caller import Caller
    from afterchat.ops import gateway

    gateway.open_store()

    def call(name: str, actor: str = "owner", **arguments):
        consent = "as_owner" if actor == "owner" else None
        return gateway.call(Caller(actor, "bench", consent=consent), name, arguments)

    return call


def fill(home: Path, records: int, language: str) -> None:
    """All in one project, and half of them from the last 45 days, which is the worst for the desk."""
    call, chance, words = opened(home), random.Random(0), WORDS[language].split()

    def text(count: int) -> str:
        return " ".join(chance.choices(words, k=count)) + f" {chance.randrange(10**6)}"

    for start in range(0, records, 200):
        batch = [
            {
                "id": n,
                "line": n,
                "title": text(8),
                "text": text(30) + "\n- [ ] and this" * (n % 100 == 0),
                "updated_at": datetime.now(UTC) - timedelta(days=90 * (1 - n / records)),
                **(
                    {"type": "note"}
                    if n % 2 == 0
                    else {"status": chance.choices(["done", "todo", "doing"], [80, 19, 1])[0]}
                ),
            }
            for n in range(start, start + 200)
        ]
        links = [
            {"id": n, "line": n, "relation": relation, "target": n - 2}
            for n in range(start + 3, start + 200, 10)
            for relation in ("parent", "blocked_by")[: 1 + n // 10 % 2]
        ]
        call("import_batch", project="SHOP", source="bench", records=batch, links=links)
    for n in range(300):
        kind = ("rule", "decision", "question")[n % 3]
        call("create_note", project="SHOP", kind=kind, title=text(8), body=text(60))
    for project, size in (("SHOP", 2850), ("GLOBAL", 850)):
        body = text(600).encode()[:size].decode(errors="ignore")
        call("create_note", project=project, kind="rule", tier="pinned", title=text(5), body=body)
    for n in range(4):
        task = call("create_task", "codex", project="SHOP", title=text(8)).ref
        call("start_work", "codex", task=task)
        if n == 0:
            call("log_work", "codex", task=task, kind="handover", text=text(80), next_action=text(30))


def store(home: Path, shop: Path, records: int = 0, language: str = "English") -> dict[str, str]:
    environment = os.environ | {"AFTERCHAT_HOME": str(home), "AFTERCHAT_EMBEDDINGS": "off"}
    is_new = not home.exists()
    for command in [["init", "SHOP"], *[["agent", "add", "codex", "--write", "SHOP", "--as-owner"]] * is_new]:
        subprocess.run([AFTERCHAT, *command], cwd=shop, env=environment, check=True, capture_output=True)
    if is_new and records:
        code = f"from bench.briefing import *; fill(Path({str(home)!r}), {records}, {language!r})"
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    return environment


def hook_s(environment: dict[str, str], shop: Path) -> float:
    start, command = time.perf_counter(), [AFTERCHAT, "hook", "session-start", "--agent", "codex"]
    answer = subprocess.run(command, cwd=shop, env=environment, input=b"{}", capture_output=True, check=True).stdout
    assert b"# Briefing on SHOP" in answer
    return time.perf_counter() - start


def added_to_a_chat(environment: dict[str, str], shop: Path) -> str:
    from afterchat.clients.base import INSTRUCTIONS as LINES
    from afterchat.mcp.instructions import INSTRUCTIONS
    from afterchat.mcp.server import tool_list

    command = [AFTERCHAT, "briefing", "--peek", "--agent", "codex"]
    briefing = subprocess.run(command, cwd=shop, env=environment, capture_output=True, check=True).stdout.decode()
    assert len(briefing.encode()) > 7500
    tools = [
        {"name": f"mcp__afterchat__{one.name}", "description": one.description, "input_schema": one.input_schema}
        for one in tool_list(executes=False)
    ]
    return "\n".join([json.dumps(tools, separators=(",", ":")), INSTRUCTIONS, LINES, briefing])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="On the Hugging Face hub.")
    options = parser.parse_args()
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    from afterchat.clients import costs

    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "init", "--quiet", shop := Path(scratch, "shop")], check=True)
        empty, large = (
            store(Path(scratch, "empty"), shop),
            store(options.folder.absolute() / str(options.records), shop, options.records),
        )
        # In turns, so that a change in the machine's load falls on both.
        pairs = [(hook_s(empty, shop), hook_s(large, shop)) for _ in range(options.runs)]
        bare, full = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        print(f"start hook: empty {bare:.0f} ms, large {full:.0f} ms, ratio {full / bare:.2f} (target 1.3)")
        tokenizer = Tokenizer.from_file(hf_hub_download(options.tokenizer, "tokenizer.json")).compile()
        tokens = {}
        for language in WORDS:
            text = added_to_a_chat(store(Path(scratch, language), shop, 200, language), shop)
            tokens[language] = len(tokenizer.encode(text).ids)
            counted = f"{tokens[language]:,} tokens (target {MOST_TOKENS[language]:,})"
            print(f"a full start in {language}: {counted}, estimated {costs.tokens(text):,}")
    sys.exit(full / bare > 1.3 or any(tokens[language] >= most for language, most in MOST_TOKENS.items()))


if __name__ == "__main__":
    main()
