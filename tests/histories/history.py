"""One history as it is played: the model's tasks, the repository, and the steps so far."""

import random
from collections import Counter

from tests.histories import cast
from tests.histories.model import Task, Worktree


class Disagreement(Exception):
    pass


class History:
    """The same seed gives the same steps in either repository."""

    def __init__(self, seed, repository):
        self.chance = random.Random(seed)
        self.repository = repository
        self.has_verify = self.chance.random() < 0.8
        self.tasks = []
        self.main = repository.files("main")
        self.steps = []
        self.counts = Counter()
        self.is_signed_in = False
        # What the players remember, by task.
        self.worktrees = {}
        self.workers = {}
        self.landings = {}
        # Only of a holder that has not been killed.
        self.processes = {}

    def plan(self):
        if self.has_verify:
            cast.actor("owner").update_project(key=cast.PROJECT, verify="sh test.sh")
        self.steps.append(f"verify command: {self.has_verify}")
        count = self.chance.choice([1, 1, 1, 2, 2, 3])
        parents = [self._some_of(range(number), 0.5) for number in range(count)]
        for number, parent in enumerate(parents):
            self._create(None if parent is None else self.tasks[parent], is_parent=number in parents)

    def _some_of(self, choices, likelihood):
        return self.chance.choice(choices) if choices and self.chance.random() < likelihood else None

    def _create(self, parent, is_parent):
        ancestors = [parent, parent and parent.parent]
        blocker = self._some_of([task for task in self.tasks if task not in ancestors], 0.5)
        arguments = {
            "status": "backlog" if self.chance.random() < 0.1 else "todo",
            "needs_review": not is_parent and self.chance.random() < 0.5,
            "parent": parent and parent.ref,
            "blocked_by": [blocker.ref] if blocker else [],
        }
        ref = cast.actor("owner").task(f"Task {len(self.tasks) + 1}", **arguments)
        task = Task(ref, arguments["status"], arguments["needs_review"], parent, blocker)
        if parent:
            parent.children.append(task)
        self.tasks.append(task)
        self.worktrees[task] = []
        self.workers[task] = set()
        self.landings[task] = []
        self.steps.append(f"{ref} create {arguments}")

    def record(self, task, kind, detail=""):
        """Write a step down before it is played. Returns words that no other step has."""
        words = f"step{len(self.steps)}"
        self.steps.append(f"{task.ref} {kind} {detail}".strip() + f" ({words})")
        self.counts[kind] += 1
        return words

    def as_holder(self, task, operation, **arguments):
        name, worktree = task.deed.actor, task.worktree.name
        return self.repository.call(name, worktree, operation, {"task": task.ref, **arguments}, self.processes[task])

    def new_worktree(self, task, start):
        worktree = Worktree(f"tree{len(self.steps)}")
        self.repository.add_worktree(worktree.name, start)
        self.worktrees[task].append(worktree)
        self.ask_git(worktree)
        return worktree

    def commit(self, worktree, message):
        self.repository.commit(worktree.name, message)
        worktree.uncommitted = set()
        self.ask_git(worktree)

    def ask_git(self, worktree):
        worktree.head = self.repository.head(worktree.name)
        worktree.committed = self.repository.files(worktree.name)
