"""What commits cost the notes in a search, and whether they are found: python -m bench.commits_among_notes DATA

DATA has the sets project-notes and decisions-in-commits. Both go into one project, the first as notes and the second
as commits. AFTERCHAT_EMBEDDINGS chooses the model.
"""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from afterchat.domain.caller import OWNER, Caller
from afterchat.local import checkouts
from afterchat.local.calls import Calls
from afterchat.ops import gateway
from bench.commits import git
from bench.search import sets


def call(name: str, **arguments: Any) -> Any:
    return Calls(gateway, Caller(OWNER, "bench", checkouts.here(with_facts=False))).call(name, arguments)


def fill(notes: sets.Group, commits: sets.Group, most: int) -> dict[str, str]:
    """Store the notes, and the commits that are answers with others up to `most`. Gives each title's document."""
    git("init", "-b", "main")
    with checkouts.identified(Path.cwd()) as checkout:
        gateway.call(Caller(OWNER, "bench", checkout), "bind_project", {"key": "SHOP"})
    for note in notes.documents:
        call("create_note", title=note.title, body=note.text)
    answers = {name for question in commits.questions for name in question.answers}
    chosen = sorted(commits.documents, key=lambda one: one.id not in answers)[:most]
    stream = []
    for number, commit in enumerate(chosen):
        message = f"{commit.title}\n\n{commit.text}"
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.com> {1_500_000_000 + number} +0000\n")
        stream.append(f"data {len(message.encode())}\n{message}\n")
    git("fast-import", stdin="".join(stream))
    call("reindex")
    return {one.title.strip(): one.id for one in (*notes.documents, *reversed(chosen))}


def judge(label: str, group: sets.Group, ids: dict[str, str], **filters: Any) -> None:
    rows = []
    for question in group.questions:
        found = [ids.get(one.title, "") for one in call("search", query=question.text, **filters).in_order()]
        rows.append(
            (
                question.ndcg(list(dict.fromkeys(found))),
                question.recall(found),
                bool(found) and found[0] in question.answers,
            )
        )
    figures = " | ".join(f"{100 * fmean(column):.0f}" for column in zip(*rows, strict=True))
    print(f"| {label} | {figures} |", flush=True)


def compare(notes: sets.Group, commits: sets.Group, ids: dict[str, str]) -> None:
    print("| Questions | nDCG@10 | Recall@5 | Right at first place |\n|---|---|---|---|")
    judge(f"{len(notes.questions)} about notes, among notes only", notes, ids, types="note")
    judge("The same, with commits", notes, ids)
    judge(f"{len(commits.questions)} about commits, among commits only", commits, ids, types="commit")
    judge("The same, with notes", commits, ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--commits", type=int, default=300)
    arguments = parser.parse_args()
    [notes] = sets.load(arguments.data / "project-notes")
    [commits] = sets.load(arguments.data / "decisions-in-commits")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(AFTERCHAT_HOME=str(Path(folder, "home")), AFTERCHAT_BACKUPS="off")
        Path(folder, "shop").mkdir()
        os.chdir(Path(folder, "shop"))
        compare(notes, commits, fill(notes, commits, arguments.commits))


if __name__ == "__main__":
    main()
