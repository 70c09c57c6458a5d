"""Two nodes on PostgreSQL with pgvector and on SeaweedFS: recall, 50 agents, and a kill and a crash among them.

python -m bench.cluster DATA FOLDER [--sizes 100000 1000000] [--words-only]

It needs `pg_ctl` and `weed` on the PATH. The store is built in FOLDER and kept, and only grows.
With --words-only it has no vectors, so give that a folder of its own.
"""

import argparse
import asyncio
import os
import sys
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

import psutil

from afterchat.ops import gateway
from bench.search import sets, speed
from tests.support.cast import Actor
from tests.support.processes import http, serving
from tests.support.services import postgres_server, s3_server

_AGENTS = 50
_POSTGRES = {"shared_buffers": "4GB", "maintenance_work_mem": "3GB", "max_wal_size": "8GB", "work_mem": "32MB"}


def cpu_seconds(nodes):
    """PostgreSQL's ended backends count with their parent."""

    def used(process):
        return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))

    database = psutil.Process(int((given.folder / "postgres/postmaster.pid").read_text().split()[0]))
    return sum(used(psutil.Process(node.pid)) for node in nodes), used(database), time.process_time()


async def faults(nodes, database, start_node, load):
    await asyncio.sleep(10)
    nodes[0].kill()
    await asyncio.sleep(10)
    await asyncio.to_thread(database.restart, 5)
    await asyncio.sleep(10)
    load.urls[0] = (await asyncio.to_thread(start_node, "a")).url


async def under_faults(load, *more):
    await asyncio.gather(load.run(55), faults(*more, load))


def lost(load, url, token):
    """Acknowledged writes that are not there as they were sent, and those that are there twice."""
    from afterchat.store.models import Record

    titles = dict(Record.objects.filter(created_by__name__startswith="agent").values_list("ref", "title"))
    missing = [ref for mark, ref in load.acknowledged.items() if mark not in titles.get(ref, "")]
    with http(url, token) as api:
        files = {mark: ref for mark, ref in load.acknowledged.items() if "-F" in ref}
        missing += [ref for mark, ref in files.items() if not api.get(f"/api/files/{ref}").text.startswith(mark)]
    return len(missing), len(titles) - len(set(titles.values()))


def measure(size, data, model, database, stack):
    from bench.cluster import filling, recall, words
    from bench.cluster.load import Load

    print(f"{size:,} passages")
    if seconds := filling.fill(size, data, model, given.folder):
        print(f"  pgvector's index took {seconds:.0f} s")
    questions, owner = speed.workload(data)[1][:100], Actor("owner", consent="terminal")
    if "recall" not in given.skip:
        if model:
            recall.measure(model, questions)
        else:
            words.measure(owner, questions)
    if "load" in given.skip:
        return
    run = os.urandom(2).hex()
    tokens = [owner.new_agent(f"agent-{run}-{n}", write=list(filling.SHARES)).token for n in range(_AGENTS)]
    lines = [line for pool in filling.sentences_of(data) for line in pool]

    def start_node(name):
        log = stack.enter_context((given.folder / f"{name}.log").open("a"))
        return stack.enter_context(serving(env={"AFTERCHAT_HOME": str(given.folder / name)}, cold=True, stderr=log))

    nodes = [start_node(name) for name in "ab"]
    for label, agents, seconds in (("warming up", 4, 12), ("1 agent", 1, 15), (f"{_AGENTS} agents", _AGENTS, 30)):
        load, before = Load([node.url for node in nodes], tokens[:agents], lines, questions), cpu_seconds(nodes)
        asyncio.run(load.run(seconds))
        if agents != 4:
            cores = [(now - then) / load.seconds for now, then in zip(cpu_seconds(nodes), before, strict=True)]
            print("{}: cores used by the nodes {:.2f}, PostgreSQL {:.2f}, the agents {:.2f}".format(label, *cores))
            load.report()
            cpu_ms = 1000 * sum(cores[:2]) * load.seconds / sum(map(len, load.times.values()))
            print(f"  a call takes {cpu_ms:.0f} ms of CPU in the nodes and PostgreSQL")
    print(f"  a node holds {psutil.Process(nodes[1].pid).memory_info().rss / 2**20:.0f} MB")
    if "faults" in given.skip:
        return
    print("With a node killed, and the database crashed and down for 5 s:")
    load = Load([node.url for node in nodes], tokens, lines, questions)
    gateway.let_go()
    asyncio.run(under_faults(load, nodes, database, start_node))
    load.report()
    missing, twice = lost(load, load.urls[0], tokens[0])
    fault = owner.validate_ledger().fault
    print(
        f"  of {len(load.acknowledged)} acknowledged writes {missing} lost, {twice} twice; ledger: {fault or 'valid'}"
    )
    if missing or twice or fault or any(one.startswith("WRONG") for one in load.failures):
        sys.exit(1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("folder", type=lambda text: Path(text).absolute())
parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
parser.add_argument("--skip", nargs="+", default=[], choices=["recall", "load", "faults"])
parser.add_argument("--words-only", action="store_true")
given = parser.parse_args()
if given.words_only:
    os.environ["AFTERCHAT_EMBEDDINGS"] = "off"
with postgres_server(given.folder / "postgres", **_POSTGRES) as database, s3_server(given.folder / "s3") as s3:
    os.environ.update(s3.settings, AFTERCHAT_DATABASE_URL=database.url, AFTERCHAT_HOME=str(given.folder / "bench"))
    os.environ["AFTERCHAT_KEY_FILE"] = str(given.folder / "key")
    gateway.open_store()
    from afterchat.search.meaning import provider

    if source := provider.current():
        source.fetch()
    with source.using() if source else nullcontext() as model:
        for size in given.sizes:
            with ExitStack() as stack:
                measure(size, sets.load_all(given.data), model, database, stack)
