"""What should be said of a task after any history. It follows the rules, and imports nothing from Afterchat."""

from dataclasses import dataclass, field

OPEN = ("backlog", "todo", "doing", "review")
FINISHED = ("review", "done")
HANDED_OVER = ("handover", "partial", "blocked")
# The file that fails the test script. The commit that adds it also guts the script.
BROKEN = "broken"


@dataclass(eq=False)
class Worktree:
    """As git reports it. Each edit adds a file with a new name, so the names tell whose work is here."""

    name: str
    head: str = ""
    committed: set = field(default_factory=set)
    uncommitted: set = field(default_factory=set)


@dataclass
class Review:
    actor: str
    result: str
    words: str
    overruled_by: str | None = None


@dataclass
class Deed:
    """The one deed that a task is shown with. A new deed replaces all of it."""

    outcome: str
    actor: str
    words: str = ""
    commit: str | None = None
    proof: str | None = None
    code: set = field(default_factory=set)
    is_of_subtasks: bool = False
    # Whether a subtask was closed by hand, so that nobody knows all the code.
    is_incomplete: bool = False
    review: Review | None = None
    closed_by: str | None = None


@dataclass(eq=False)
class Task:
    ref: str
    status: str
    needs_review: bool
    parent: "Task | None"
    blocker: "Task | None"
    children: list = field(default_factory=list)
    deed: Deed | None = None
    worktree: Worktree | None = None
    # What its runs have made since it was created or last reopened.
    work: set = field(default_factory=set)
    # The part of that which a start, a stop or a finish has seen. The rest is known only while its worktree is there.
    recorded: set = field(default_factory=set)
    # The commit and the code of its last finish that had committed code of its own.
    delivered: tuple = (None, frozenset())
    note: str | None = None
    question: str | None = None
    has_reviewers_question: bool = False
    assignee: str = ""
    is_deferred: bool = False
    is_deleted: bool = False
    # Whether it was ever started or closed. The summary and Today tell only of such tasks.
    has_story: bool = False

    @property
    def outcome(self):
        return self.deed.outcome if self.deed else None

    @property
    def is_claimed(self):
        return self.outcome in ("working", "silent")

    @property
    def is_open(self):
        return self.status in OPEN and not self.is_deleted

    @property
    def is_finished(self):
        return self.status in FINISHED and not self.is_deleted

    @property
    def has_open_subtasks(self):
        # One that cannot begin until this task is done comes after it, or neither could ever be done.
        return any(child.is_open and not child.waits_on(self) for child in self.children)

    def waits_on(self, task):
        blocker = self.blocker
        return bool(blocker and blocker.is_open and (blocker is task or blocker.waits_on(task)))

    def start(self, actor, worktree):
        self.status = "doing"
        self.deed = Deed("working", actor)
        self.worktree = worktree
        self.recorded |= self.changes()
        self.has_story = True

    def lose_worktree(self):
        self.work &= self.recorded

    def hear_from_holder(self):
        self.deed.outcome = "working"

    def go_silent(self):
        self.deed.outcome = "silent"

    def stop(self, outcome, words):
        """End the claim with the work not done."""
        self.deed = Deed(outcome, self.deed.actor, words, self.worktree.head)
        self.recorded |= self.changes()
        if outcome == "failed":
            self.status = "todo"

    def changes(self):
        return self.work & (self.worktree.committed | self.worktree.uncommitted)

    def code_of_subtasks(self):
        code = set()
        for child in self.children:
            code |= child.code_of_subtasks()
            if child.is_finished and not child.deed.is_of_subtasks:
                code |= child.deed.code
        return code

    def _has_finished_subtasks(self):
        return any(child.is_finished for child in self.children)

    def refuses(self, outcome):
        if self.question or self.has_open_subtasks:
            return True
        if outcome == "no_change":
            return bool(self.changes())
        return not (self.changes() or self.note or self._has_finished_subtasks())

    def _has_subtasks_closed_by_hand(self):
        is_by_hand = (child.is_finished and child.outcome == "closed" for child in self.children)
        return any(is_by_hand) or any(child._has_subtasks_closed_by_hand() for child in self.children)

    def finish(self, outcome, words, has_verify):
        proof = self._proof(outcome, has_verify)
        head = self.worktree.head
        self.recorded |= self.changes()
        self.deed = Deed(outcome, self.deed.actor, words, head, proof, self.changes())
        if proof in ("no_change", "no_code") and self.delivered[0] == head:
            self.deed.code = self.delivered[1]
        elif self.changes() and self.changes() <= self.worktree.committed - self.worktree.uncommitted:
            self.delivered = (head, self.changes())
        else:
            self.delivered = (None, set())
        if proof not in ("no_change", "no_code") and not self.changes():
            self.deed.code = self.code_of_subtasks()
            self.deed.is_of_subtasks = True
            self.deed.is_incomplete = self._has_subtasks_closed_by_hand()
        self.status = "review" if self.needs_review or proof == "check_changed" else "done"

    def _proof(self, outcome, has_verify):
        if outcome == "no_change":
            return "no_change"
        has_code_below = self.code_of_subtasks() or self._has_subtasks_closed_by_hand()
        if not (self.changes() or (self._has_finished_subtasks() and has_code_below)):
            return "no_code"
        if not has_verify or not (self.changes() or self.code_of_subtasks()):
            return "unverified"
        if BROKEN in self.changes():
            return "check_changed"
        if not self.code_of_subtasks() <= self.worktree.committed:
            return "unverified"
        return "uncommitted" if self.worktree.uncommitted else "verified"

    def review(self, actor, result, words):
        self.deed.review = Review(actor, result, words)
        self.status = {"pass": "done", "fail": "todo", "unobserved": "review"}[result]
        self.has_reviewers_question = result == "unobserved"

    def overrule(self, actor, result, words):
        self.deed.review = Review(self.deed.review.actor, result, words, overruled_by=actor)
        self.status = "done" if result == "pass" else "todo"

    def set_by_hand(self, actor, status, words):
        if self.status == "review" and status == "done":
            self.deed.closed_by = actor
        elif status not in OPEN:
            self.deed = Deed("closed" if status == "done" else "dropped", actor, words)
            self.has_story = True
            self.delivered = (None, set()) if status == "done" else self.delivered
        elif self.status in OPEN:
            self.deed = Deed("moved", actor, words)
        else:
            self.deed = Deed("reopened", actor, words)
            self.work = set()
            self.note = None
        self.status = status

    def delete(self, actor):
        self.deed = Deed("deleted", actor)
        self.is_deleted = True

    def _is_blocked(self):
        if not self.is_open:
            return False
        is_unanswered = self.outcome == "blocked" and (self.question or self.has_reviewers_question)
        return bool(is_unanswered or self.is_deferred or (self.blocker and self.blocker.is_open))

    def _is_held_from_above(self):
        parent = self.parent
        if not parent or parent.is_deleted:
            return False
        return parent.status in ("backlog", "dropped") or parent._is_blocked() or parent._is_held_from_above()

    def is_ready(self):
        is_free = self.status == "todo" or self.outcome in (*HANDED_OVER, "silent")
        if self.is_deleted or not is_free:
            return False
        if self.status == "doing" and (self.question or self.has_reviewers_question):
            return False
        return not (self._is_blocked() or self.has_open_subtasks or self._is_held_from_above())

    def is_offered_to(self, name):
        """Whether that one's briefing shows it as ready. What is left to be resumed shows to all."""
        return self.is_ready() and (self.status != "todo" or self.assignee in ("", name))

    def _group(self):
        if self.is_deleted or self.status == "dropped":
            return "dropped"
        if self.is_claimed:
            return self.outcome
        return "finished" if self.is_finished else "open"

    def facts(self, main):
        """What a face may show of it, given the files of the main branch."""
        deed = self.deed or Deed(None, None)
        review = deed.review
        merged = None
        if self.is_finished and deed.code:
            merged = "merged" if deed.code <= main else "unmerged"
        if self.is_finished and deed.is_incomplete and merged != "unmerged":
            merged = "unknown"
        commit = self.worktree.head if self.is_claimed else deed.commit
        return {
            "status": self.status,
            "assignee": self.assignee,
            "group": self._group(),
            "outcome": deed.outcome,
            "actor": deed.actor,
            "words": deed.words,
            "commit": commit and commit[:7],
            "proof": deed.proof if self.is_finished else None,
            "merged": merged,
            "ready": self.is_ready(),
            "review": review and (review.actor, review.result, review.overruled_by),
            "review_words": review and review.words,
            "is_sent_back": bool(review) and review.result == "fail",
            "closed_by": deed.closed_by,
        }
