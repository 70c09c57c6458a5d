"""When the prompt hook speaks, and how a search is headed: python -m bench.search.speaking SET...

Each question is a new chat's first prompt. It is asked with its answer in the store, and again with that removed. A
document whose `metadata.kind` is `commit` becomes a commit of a real repository, and any other a note. The prompts in
small_talk.txt are model-written.
"""

import argparse
import json
import os
import subprocess
import tempfile
import uuid
from pathlib import Path

from afterchat.schemas.commits import CommitHit
from afterchat.schemas.search import Found
from bench.chat import Chat
from bench.search import sets
from bench.search.ours import COMMAND
from bench.search.system import Document

SMALL_TALK = Path(__file__).with_name("small_talk.txt").read_text(encoding="utf-8").splitlines()


class Checkout:
    def __init__(self, folder: Path) -> None:
        self.top = folder / "shop"
        self.environment = os.environ | {"AFTERCHAT_HOME": str(folder / "store"), "AFTERCHAT_BACKUPS": "off"}
        # By document: its ref, or its short hash.
        self.names: dict[str, str] = {}
        subprocess.run(["git", "init", "--quiet", "-b", "main", self.top], check=True)

    def run(self, *command: str, stdin: str = "") -> str:
        how = {"cwd": self.top, "env": self.environment, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run(command, input=stdin, check=True, **how).stdout

    def write_history(self, commits: list[Document]) -> None:
        """Make these the whole history. A commit keeps its hash for as long as those before it are the same."""
        commits = [Document("first", "Start", ""), *commits]
        stream = ["reset refs/heads/main\n"]
        for number, one in enumerate(commits):
            message = f"{one.title}\n\n{one.text}".strip()
            stream.append(
                f"commit refs/heads/main\ncommitter Bench <bench@example.com> {1_700_000_000 + number} +0000\n"
            )
            stream.append(f"data {len(message.encode())}\n{message}\n")
        self.run("git", "fast-import", "--quiet", "--force", stdin="".join(stream))
        hashes = self.run("git", "rev-list", "--reverse", "main").split()
        self.names |= {one.id: name[:7] for one, name in zip(commits, hashes, strict=True)}

    def add_notes(self, notes: list[Document]) -> None:
        with Chat([COMMAND, "mcp"], cwd=self.top, env=self.environment) as chat:
            for one in notes:
                self.names[one.id] = chat.call("create_note", title=one.title, body=one.text).split()[0]

    def said_to(self, prompt: str) -> str:
        payload = json.dumps({"session_id": uuid.uuid4().hex, "cwd": str(self.top), "prompt": prompt})
        answer = json.loads(self.run(COMMAND, "hook", "prompt", stdin=payload))
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    def search(self, prompt: str) -> Found:
        return Found.model_validate_json(self.run(COMMAND, "search", "--json", "--", prompt))


def headings(case: str, searches: list[Found]) -> dict[str, list[bool]]:
    return {
        f"{case}, none is a sure match": [one.unsure for one in searches],
        f"{case}, nothing matches well": [one.weak for one in searches],
    }


def commit_ids(folder: Path) -> set[str]:
    rows = map(json.loads, (folder / "corpus.jsonl").read_text(encoding="utf-8").split("\n")[:-1])
    return {row["_id"] for row in rows if row.get("metadata", {}).get("kind") == "commit"}


def measure(folder: Path, checkout: Checkout) -> dict[str, list[bool]]:
    [group] = sets.load(folder)
    of_commits = commit_ids(folder)
    answers = {name for question in group.questions for name in question.answers}
    # The answers come last, so that removing one rewrites few commits.
    commits = sorted((one for one in group.documents if one.id in of_commits), key=lambda one: one.id in answers)
    checkout.write_history(commits)
    checkout.run(COMMAND, "init", "SHOP")
    checkout.add_notes([one for one in group.documents if one.id not in of_commits])
    checkout.run(COMMAND, "reindex")
    checkout.search("This loads the model.")

    def brings_an_answer(question: sets.Question) -> bool:
        words = checkout.said_to(question.text).split()
        return any(
            checkout.names[name] == word[: 7 if name in of_commits else None]
            for name in question.answers
            for word in words
        )

    def lists_an_answer(question: sets.Question, search: Found) -> bool:
        first = {hit.hash[:7] if isinstance(hit, CommitHit) else hit.ref for hit in search.in_order()[:5]}
        return any(checkout.names[name] in first for name in question.answers)

    searches = [(one, checkout.search(one.text)) for one in group.questions]
    found = {
        "brings the answer": [brings_an_answer(one) for one in group.questions],
        **headings("answer in the first five", [search for one, search in searches if lists_an_answer(one, search)]),
        "speaks to small talk": [bool(checkout.said_to(one)) for one in SMALL_TALK],
    }
    speaks, without = [], []
    for question in group.questions:
        notes = [checkout.names[name] for name in question.answers if name not in of_commits]
        for ref in notes:
            checkout.run(COMMAND, "note", "delete", ref)
        if not of_commits.isdisjoint(question.answers):
            checkout.write_history([one for one in commits if one.id not in question.answers])
            checkout.run(COMMAND, "reindex")
        speaks.append(bool(checkout.said_to(question.text)))
        without.append(checkout.search(question.text))
        for ref in notes:
            checkout.run(COMMAND, "note", "restore", ref)
    return found | {"without the answer, speaks": speaks} | headings("without the answer", without)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="Folders in BEIR's layout, each with one group.")
    for folder in parser.parse_args().sets:
        with tempfile.TemporaryDirectory() as scratch:
            checkout = Checkout(Path(scratch))
            print(folder.name)
            for name, outcomes in measure(folder, checkout).items():
                print(f"  {name}: {sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.0%})", flush=True)
            checkout.run(COMMAND, "stop")


if __name__ == "__main__":
    main()
