"""The closed sets of words, and the other ways in which callers say them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

from afterchat.messages import Arg, say

Role = Literal["admin", "writer", "reader"]
ROLES: tuple[Role, ...] = ("reader", "writer", "admin")
RecordType = Literal["task", "note", "file"]
Source = Literal[
    "text",
    "base64",
    "url",
    "path",
    "attachment",
    "member",
    "copy",
    "upload",
    "command",
    "workspace",
    "output",
    "transcript",
]
Outcome = Literal["completed", "partial", "blocked", "no_change", "failed"]
Proof = Literal["verified", "uncommitted", "unverified", "check_changed", "no_change", "no_code"]
Status = Literal["backlog", "todo", "doing", "review", "done", "dropped"]
Priority = Literal["low", "normal", "high", "urgent"]
NoteKind = Literal["note", "decision", "constraint", "finding", "hypothesis", "question", "rule"]
Relation = Literal["related", "mention", "blocked_by", "parent", "supersedes", "cites"]

STATUSES: tuple[Status, ...] = get_args(Status)
STARTED_STATUSES: tuple[Status, ...] = ("doing", "review")
OPEN_STATUSES: tuple[Status, ...] = ("backlog", "todo", "doing", "review")
FINISHED_STATUSES: tuple[Status, ...] = ("review", "done")
CLOSED_STATUSES: tuple[Status, ...] = ("done", "dropped")
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
NOTE_KINDS: tuple[NoteKind, ...] = get_args(NoteKind)
RULE_KINDS: tuple[NoteKind, ...] = ("rule", "constraint")
RELATIONS: tuple[Relation, ...] = get_args(Relation)
SOURCES: tuple[Source, ...] = get_args(Source)
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
CLOSING_OUTCOMES: tuple[Outcome, ...] = ("completed", "no_change")
PROOFS: tuple[Proof, ...] = get_args(Proof)
# Of a file that holds the output of a verify command.
VERIFY_TAG = "verify"
STATUS_FILTERS = (*STATUSES, "open", "closed", "superseded", "deleted", "all")


def synonyms(**words: str) -> dict[str, str]:
    return {other: word for word, others in words.items() for other in others.split()}


STATUS_SYNONYMS = synonyms(
    backlog="later someday deferred icebox triage draft on_hold",
    todo="open to_do new pending ready not_started planned reopen reopened",
    doing="in_progress inprogress started active wip working ongoing",
    review="in_review needs_review reviewing",
    done="closed close complete completed finished resolved fixed",
    dropped="drop cancelled canceled wontfix wont_fix wont_do rejected abandoned obsolete",
)
STATUS_FILTER_SYNONYMS = STATUS_SYNONYMS | synonyms(
    all="any everything *", open="active current", superseded="replaced"
)
PRIORITY_SYNONYMS = synonyms(
    urgent="critical highest blocker p0 0",
    high="important major p1 1",
    normal="medium med default p2 2",
    low="lowest minor trivial p3 p4 3 4",
)
KIND_SYNONYMS = synonyms(
    note="general info memo reference",
    decision="adr choice",
    constraint="requirement limitation",
    finding="fact observation insight learning lesson discovery",
    hypothesis="idea assumption guess hypotheses",
    question="open_question",
    rule="convention policy guideline preference",
)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    import difflib

    return "".join(f" Did you mean {guess}?" for guess in difflib.get_close_matches(word[:100], list(choices), n=1))


def quoted(value: object) -> str:
    """Quote a caller's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 80 else text[:79] + "…"


def choose(value: object, choices: tuple[str, ...], others: Mapping[str, str]) -> str:
    """Find the one of `choices` that `value` names, in any case, spacing, number or synonym."""
    word = re.sub(r"[\s-]+", "_", str(value).strip().lower().replace("'", ""))
    for form in (word, word.removesuffix("s")):
        if form in choices:
            return form
        if others.get(form) in choices:
            return others[form]
    if word == "blocked" and "todo" in choices:
        raise ValueError(
            say(
                "'blocked' is not a status: a task waits on the tasks in its {}, and is then not ready.",
                Arg("blocked_by"),
            )
        )
    raise ValueError(f"{quoted(value)} is not one of {', '.join(choices)}.{did_you_mean(word, choices)}")


def some_of(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
