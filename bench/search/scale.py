"""Search, creates and memory with 100,000 chunks: python -m bench.search.scale DATA FOLDER

The stores are built in FOLDER once, from the sets' sentences and with synthetic vectors. Linux only, for its /proc.
"""

import argparse
import asyncio
import os
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from afterchat.search.languages import STOP_WORDS
from bench.search import sets, speed
from bench.search.ours import COMMAND, Afterchat, serving

SIZES = (1000, 100_000)
DIMENSIONS = 384


def build(data: Path, folder: Path, size: int) -> None:
    """Runs in a process of its own, since a process opens one store."""
    os.environ["AFTERCHAT_HOME"] = str(folder)
    from afterchat.domain.caller import OWNER, Caller
    from afterchat.ops import gateway

    gateway.open_store()
    from afterchat.ops.indexing import embedding
    from afterchat.search.meaning import matrix, provider
    from afterchat.store.index import vectors, words
    from afterchat.store.ledger import writing
    from afterchat.store.models import Chunk

    owner, chance = Caller(OWNER, "bench"), random.Random(0)
    # A note draws on one set, so that it is mostly in one language.
    pools = [
        [
            line
            for group in groups
            for one in group.documents
            for line in re.split(r"(?<=[.!?])\s+", one.text)
            if line.strip()
        ]
        for groups in sets.load_all(data).values()
    ]

    def note(number: int) -> dict:
        pool = chance.choice(pools)
        text = " ".join(chance.choices(pool, k=chance.randint(5, 60)))
        return {"id": str(number), "line": number, "type": "note", "title": chance.choice(pool)[:100], "text": text}

    for start in range(0, size, 20):
        if words.state().chunks >= size:
            break
        gateway.call(
            owner,
            "import_batch",
            {"project": "P1", "source": "bench", "records": [*map(note, range(start, start + 20))]},
        )
    provider.current().fetch()
    with provider.current().using() as model:
        space, ids = embedding.space_for(model), list(Chunk.objects.values_list("pk", flat=True))
        for start in range(0, len(ids), 5000):
            rows = np.random.default_rng(start).normal(size=(len(part := ids[start : start + 5000]), model.dimensions))
            with writing(owner):
                packed = matrix.pack(rows / np.linalg.norm(rows, axis=1)[:, None])
                vectors.save(space, dict(zip(part, packed, strict=True)), {})
    with closing(sqlite3.connect(folder / "bare.db")) as bare, bare:
        bare.execute("CREATE VIRTUAL TABLE bare USING fts5(text, tokenize='porter unicode61')")
        bare.executemany(
            "INSERT INTO bare VALUES (?)",
            ([" ".join(row)] for row in Chunk.objects.values_list("record__title", "text")),
        )


def bare_ms(folder: Path, size: int, questions: list[str]) -> float:
    """A plain FTS5 query for the best 100, without stop words, and one scan of int8 vectors for the best 100."""
    rows = np.random.default_rng(0).integers(-127, 127, (size, DIMENSIONS), np.int8)
    vector, times = np.ones(DIMENSIONS, np.float32), []
    stop_words = STOP_WORDS["english"] | STOP_WORDS["czech"] | STOP_WORDS["russian"]
    with closing(sqlite3.connect(folder / "bare.db")) as bare:
        for question in questions:
            match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question.lower()) if word not in stop_words)
            start = time.perf_counter()
            bare.execute("SELECT rowid FROM bare WHERE bare MATCH ? ORDER BY bm25(bare) LIMIT 100", [match]).fetchall()
            scores = np.concatenate([rows[at : at + 256].astype(np.float32) @ vector for at in range(0, size, 256)])
            np.argpartition(scores, 100)
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def peak_mb() -> float:
    """Of the one server that this process has started."""
    [child] = [pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()]
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())[1]) / 1024


async def measure(built: Path, size: int, documents: list, questions: list[str]) -> dict[str, float]:
    figures = {"bare FTS5 and scan, ms": bare_ms(built, size, questions[: speed.TIMED])}
    for label, settings in (("words", {"AFTERCHAT_EMBEDDINGS": "off"}), ("meaning", {})):
        with tempfile.TemporaryDirectory() as home, Afterchat(settings=settings).environment(Path(home)) as environment:
            shutil.copy(built / "afterchat.db", home)
            os.sync()
            async with serving(environment) as store:
                project = replace(store, key="P1")
                await project.call("briefing")
                grant = [COMMAND, "agent", "grant", "mcp", "--write", "P1", "--as-owner"]
                subprocess.run(grant, env=environment, check=True, capture_output=True)
                await asyncio.sleep(5)  # Long enough for the background to have looked the store over.
                if label == "meaning":
                    figures["memory before the model is needed, MB"] = peak_mb()
                await speed.median_ms(project.search(question, 10) for question in questions[speed.TIMED :])
                searches = (project.search(question, 10) for question in questions[: speed.TIMED])
                figures[f"search with {label}, ms"] = await speed.median_ms(searches)
                creates = (project.create(document) for document in documents[speed.NOTES :])
                figures[f"create with hints by {label}, ms"] = await speed.median_ms(creates)
                figures[f"peak memory with {label}, MB"] = peak_mb()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.build:
        build(given.data, given.folder / str(given.build), given.build)
        return
    for size in SIZES:
        if not (given.folder / str(size) / "bare.db").exists():
            subprocess.run([sys.executable, "-m", __spec__.name, *sys.argv[1:], "--build", str(size)], check=True)
    workload = speed.workload(sets.load_all(given.data))
    small, large = (asyncio.run(measure(given.folder / str(size), size, *workload)) for size in SIZES)
    print(f"{'chunks':42}{SIZES[0]:>9,}{SIZES[1]:>9,}")
    for name in small:
        print(f"{name:42}{small[name]:9.1f}{large[name]:9.1f}")


if __name__ == "__main__":
    main()
