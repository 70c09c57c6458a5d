"""Retrieval sets in BEIR's layout, and the measures on them."""

import json
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.search.system import Document


@dataclass(frozen=True)
class Question:
    text: str
    answers: dict[str, int]
    exclude: str | None

    def ndcg(self, found: Sequence[str]) -> float:
        def gain(grades: Sequence[int]) -> float:
            return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(grades[:10]))

        return gain([self.answers.get(name, 0) for name in found]) / gain(sorted(self.answers.values(), reverse=True))

    def recall(self, found: Sequence[str]) -> float:
        return len(self.answers.keys() & found[:5]) / len(self.answers)


@dataclass
class Group:
    """Documents that are searched together."""

    documents: list[Document] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def load(folder: Path) -> list[Group]:
    def rows(name: str) -> list[dict]:
        with (folder / name).open(encoding="utf-8") as lines:
            return [json.loads(line) for line in lines if line.strip()]

    answers: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for line in (folder / "qrels.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        question, document, grade = line.split("\t")
        if int(grade) > 0:
            answers[question][document] = int(grade)
    groups: defaultdict[str, Group] = defaultdict(Group)
    for row in rows("corpus.jsonl"):
        document = Document(row["_id"], row.get("title", ""), row["text"])
        groups[row.get("metadata", {}).get("group", "")].documents.append(document)
    for row in rows("queries.jsonl"):
        about = row.get("metadata", {})
        if answers[row["_id"]]:
            groups[about.get("group", "")].questions.append(
                Question(row["text"], answers[row["_id"]], about.get("exclude"))
            )
    return list(groups.values())


def load_all(data: Path, names: Sequence[str] = ()) -> dict[str, list[Group]]:
    found = sorted(file.parent for file in data.glob("*/corpus.jsonl"))
    return {folder.name: load(folder) for folder in found if not names or folder.name in names}


def sample(groups: list[Group], questions: int) -> list[Group]:
    """The first group with all its documents, and a seeded draw of its questions."""
    first = groups[0]
    return [Group(first.documents, random.Random(0).sample(first.questions, min(questions, len(first.questions))))]
