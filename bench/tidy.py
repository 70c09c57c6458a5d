"""Hits and false alarms of `afterchat tidy`: python -m bench.tidy [--notes CORPUS.jsonl]

It measures the model that AFTERCHAT_EMBEDDINGS names, and words alone. The decisions in tidy.txt and tidy_small.txt are
model-written and model-labelled. The thresholds were set on the sets named "tuning" only. A mark is what a hit says of
a newer decision. A corpus has no labels, so its pairs are only listed: once with its notes taken as they are, and once
as if all were decisions.
"""

import argparse
import json
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from afterchat.domain import limits
from afterchat.search import chunks, subject_groups
from afterchat.search.comparison import Comparison
from afterchat.search.meaning import provider
from afterchat.search.subjects import Note

_BATCH = 8


@dataclass
class Labelled:
    notes: list[Note]
    on_one_subject: set[tuple[int, int]]
    duplicates: set[tuple[int, int]]


def labelled(file: str) -> dict[str, Labelled]:
    found = {}
    for block in Path(__file__).with_name(file).read_text(encoding="utf-8").split("\n\n")[1:]:
        if block.startswith("["):
            half = found[block.strip("[]")] = Labelled([], set(), set())
            continue
        first = len(half.notes)
        for number, line in enumerate(block.splitlines(), first):
            title, _, body = line.removeprefix("= ").partition(" | ")
            half.notes.append(Note(number, title, body, decides=True))
            if line.startswith("= "):
                half.duplicates.add((number - 1, number))
        half.on_one_subject.update(combinations(range(first, len(half.notes)), 2))
    return found


def with_vectors(notes: list[Note]) -> list[Note]:
    source = provider.current()
    if not source:
        return notes
    source.fetch()
    with source.using(is_patient=True) as model:
        texts = [f"{note.title}\n{note.text}".strip() for note in notes]
        batches = [model.passages(texts[at : at + _BATCH], 600) for at in range(0, len(texts), _BATCH)]
    return [
        replace(
            note,
            vector=vector,
            zero=float(model.closeness(vector, np.zeros(1, np.float32))[0]),
            is_from_modernbert=model.has_tokens,
        )
        for note, vector in zip(notes, np.concatenate(batches), strict=True)
    ]


def marks(notes: list[Note]) -> set[tuple[int, int]]:
    """Pair each decision with the newer one that a search would name beside it. A later line is newer."""
    comparison = Comparison(notes)
    pairs = comparison.pairs(note.id for note in notes)
    return set({pair.one: pair.other for pair in pairs if comparison.takes_up(pair.other, pair.one)}.items())


def measured(half: Labelled, notes: list[Note]) -> str:
    found = {pair[:2]: pair.likeness for pair in subject_groups.pairs(notes)}
    as_plain_notes = {pair[:2] for pair in subject_groups.pairs([replace(note, decides=False) for note in notes])}
    others = len(notes) * (len(notes) - 1) // 2 - len(half.on_one_subject)
    groups = subject_groups.groups(subject_groups.pairs(notes), limits.TIDY_GROUP)
    grouped = {pair for group in groups for pair in combinations(group.ids, 2)}
    marked = marks(notes)
    outdated = {older for older, _ in half.on_one_subject}
    return (
        f"on one subject {len(half.on_one_subject & found.keys())} of {len(half.on_one_subject)}, "
        f"false alarms {len(found.keys() - half.on_one_subject)} in {others:,} other pairs; "
        f"in one finding {len(half.on_one_subject & grouped)}, false alarms {len(grouped - half.on_one_subject)}; "
        f"duplicates {len(half.duplicates & as_plain_notes)} of {len(half.duplicates)}, "
        f"false alarms {len(as_plain_notes - half.on_one_subject)}; "
        f"marks {len(marked & half.on_one_subject)} of {len(outdated)}, false {len(marked - half.on_one_subject)}"
    )


def list_pairs(label: str, notes: list[Note]) -> None:
    for decides in (False, True):
        pairs = subject_groups.pairs([replace(note, decides=decides) for note in notes])
        print(f"{label}, {len(notes)} {'decisions' if decides else 'notes'}: {len(pairs)} pairs")
        for pair in pairs:
            print(f"  {pair.likeness}: {notes[pair.one].title} | {notes[pair.other].title}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=Path, help="Lines of JSON, each with a title and a text.")
    corpus = parser.parse_args().notes
    for name, half in (labelled("tidy.txt") | labelled("tidy_small.txt")).items():
        print(f"{name}, by words: {measured(half, half.notes)}")
        print(f"{name}, with meaning: {measured(half, with_vectors(half.notes))}", flush=True)
    if corpus:
        rows = map(json.loads, corpus.read_text(encoding="utf-8").splitlines())
        notes = [Note(at, row["title"], row["text"][: chunks.SIZE], decides=False) for at, row in enumerate(rows)]
        list_pairs("By words", notes)
        list_pairs("With meaning", with_vectors(notes))
