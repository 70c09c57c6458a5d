"""Search quality and speed through MCP: python -m bench.search DATA [--peers FOLDER]"""

import argparse
import asyncio
import json
import statistics
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from bench.search import quality, sets, speed
from bench.search.ours import Afterchat
from bench.search.system import System

SMALL = {"AFTERCHAT_EMBEDDINGS": "small"}
WORDS_ONLY = {"AFTERCHAT_EMBEDDINGS": "off"}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of retrieval sets in BEIR's layout")
    parser.add_argument("--sets", nargs="+", default=[], help="only these sets")
    parser.add_argument("--only", nargs="+", default=[], metavar="SYSTEM", help="only these systems")
    parser.add_argument("--sample", type=int, metavar="N", help="only each set's first group, and N of its questions")
    parser.add_argument("--skip", choices=["quality", "speed"])
    parser.add_argument("--postgres", metavar="URL", help="also on this server, in scratch databases")
    parser.add_argument("--rrf", action="store_true", help="also with reciprocal rank fusion")
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="also the peers that are installed here")
    parser.add_argument("--install-with", metavar="PYTHON3.12", help="install the peers first")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here, for bench.search.chart")
    return parser.parse_args()


def systems(given: argparse.Namespace) -> list[System]:
    found: list[System] = [
        Afterchat(),
        Afterchat("Afterchat, small model", SMALL),
        Afterchat("Afterchat, words only", WORDS_ONLY),
    ]
    if given.rrf:
        found.append(Afterchat("Afterchat, RRF", {"AFTERCHAT_FUSION": "rrf"}))
    if given.postgres:
        found.append(Afterchat("Afterchat, PostgreSQL", postgres=given.postgres))
    if given.peers:
        from bench.search import peers

        if given.install_with:
            peers.install(given.peers, given.install_with)
        found += peers.peers(given.peers)
    return [system for system in found if not given.only or system.name in given.only]


async def main(given: argparse.Namespace) -> None:
    chosen = systems(given)
    results = {system.name: {"version": system.version()} for system in chosen}
    # All the timings come first and close together, so that they see the machine in the same state.
    for system in chosen if given.skip != "speed" else ():
        times = await speed.measure(system, *speed.workload(sets.load_all(given.data)))
        results[system.name] |= asdict(times)
        searches = ", ".join(f"{mode} {ms:.1f} ms".strip() for mode, ms in times.search_ms.items())
        print(f"{system.name}, with 1,000 notes: create {times.create_ms:.1f} ms; search {searches}", flush=True)
    for system in chosen if given.skip != "quality" else ():
        modes = results[system.name]["quality"] = defaultdict(dict)
        for name, groups in sets.load_all(given.data, given.sets).items():
            measured = await quality.measure(system, sets.sample(groups, given.sample) if given.sample else groups)
            for mode, one in measured.items():
                modes[mode][name] = asdict(one)
        for mode, by_set in modes.items():
            print(f"{system.name} {results[system.name]['version']} {mode}")
            for name, one in by_set.items():
                ours = f"  longest {one['longest']}, called weak {one['weak']:.0f}%" * isinstance(system, Afterchat)
                print(f"  {name:18} nDCG@10 {one['ndcg']:5.1f}  recall@5 {one['recall']:5.1f}{ours}")
            ndcg, recall = (statistics.mean(one[key] for one in by_set.values()) for key in ("ndcg", "recall"))
            print(f"  {'mean':18} nDCG@10 {ndcg:5.2f} recall@5 {recall:5.2f}", flush=True)
        if given.json:
            given.json.write_text(json.dumps(results, indent=1))


asyncio.run(main(arguments()))
