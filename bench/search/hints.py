"""Hits and false alarms of the hint on a create: python -m bench.search.hints DATA/duplicate-bugs

The reports are filed in the order of their ids. One that has an earlier duplicate is a hit if its reply names one. Any
other whose reply names anything is a false alarm, even where the tracker's users only failed to link the two.
"""

import argparse
import asyncio
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from bench.search import sets
from bench.search.ours import Afterchat


def families(group: sets.Group) -> defaultdict[str, set[str]]:
    family: defaultdict[str, set[str]] = defaultdict(set)
    for question in group.questions:
        members = {question.exclude, *question.answers} if question.exclude else set()
        members = members.union(*(family[member] for member in members))
        family.update(dict.fromkeys(members, members))
    return family


async def measure(system: Afterchat, group: sets.Group) -> str:
    family, filed = families(group), set()
    hits, alarms = [], []
    with tempfile.TemporaryDirectory() as folder:
        async with system.open(Path(folder)) as project:
            for report in sorted(group.documents, key=lambda one: (len(one.id), one.id)):
                await project.create(report)
                refs = re.findall(r"(?m)^(?:Similar: |(?=\S+ exists already))(\S+)", project.last_reply)
                named = {name for ref in refs for name in project.ids[ref]} - {report.id}
                if family[report.id] & filed:
                    hits.append(bool(named & family[report.id]))
                else:
                    alarms.append(bool(named))
                filed.add(report.id)
                # A search first embeds what is waiting, as the seconds between real creates would.
                await project.search("any words", 1)
    return "; ".join(
        f"{name} {sum(of)} of {len(of)} ({sum(of) / (len(of) or 1):.1%})"
        for name, of in [("hits", hits), ("false alarms", alarms)]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    [reports] = sets.load(parser.parse_args().set)
    for label, settings in (("By words", {"AFTERCHAT_EMBEDDINGS": "off"}), ("With meaning too", {})):
        print(f"{label}: {asyncio.run(measure(Afterchat(settings=settings), reports))}", flush=True)
