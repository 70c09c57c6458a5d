"""Arguments and results of doing work."""

import json
from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from afterchat.domain import limits
from afterchat.domain.landing import Delivered
from afterchat.domain.profiles import PROFILES, ProfileName
from afterchat.domain.vocabulary import OUTCOMES, Outcome, synonyms
from afterchat.messages import Arg, PerFace, joined, say
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.projects import Policy
from afterchat.schemas.recall import Recalled, Replaced
from afterchat.schemas.records import EntryOut, Item, LinkOut, RecordOut
from afterchat.schemas.runs import LeftBehind, RunOut
from afterchat.schemas.scores import Scores

LogKind = Literal["checkpoint", "decision", "question", "answer", "handover", "instructions"]
Result = Literal["pass", "fail", "unobserved"]

_KIND_SYNONYMS = synonyms(checkpoint="progress update status", handover="handoff hand_over", instructions="instruction")
_OUTCOME_SYNONYMS = synonyms(
    completed="complete done success succeeded finished",
    partial="incomplete unfinished",
    no_change="no_changes nochange noop unchanged",
    failed="fail failure",
)
_RESULT_SYNONYMS = synonyms(
    **{"pass": "passed ok met true"}, fail="failed unmet false", unobserved="unknown unverified skipped not_observed"
)
_PROFILE_SYNONYMS = {"deep_work": "deep-work", "deep": "deep-work", "debug": "debugging", "implement": "implementation"}


def _verdicts(value: object) -> object:
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError('write a list such as [{"criterion": 1, "result": "pass", "evidence": "..."}].') from None
    return [value] if isinstance(value, dict) else value


class OnTask(Args):
    task: fields.Ref | None = Field(
        None, description="Default: yours.", json_schema_extra=fields.details("That is the task that you have claimed.")
    )

    aliases = {"ref": "task"}


class StartWork(OnTask):
    task: fields.Ref | None = Field(None, description="Default: the next ready one.")
    project: fields.Key | None = Field(
        None, json_schema_extra=fields.details("Without `task`: the project whose next ready task to take.")
    )
    scope: fields.Scope = Field([], description="Paths you will change.")
    profile: Annotated[ProfileName, fields.word(tuple(PROFILES), _PROFILE_SYNONYMS)] | None = Field(
        None, json_schema_extra=fields.details("The kind of work, which sets the time between checkpoints.")
    )
    takeover: bool = Field(False, description="Take a live claim, even your own.")


class LogWork(OnTask):
    kind: Annotated[LogKind, fields.word(get_args(LogKind), _KIND_SYNONYMS)]
    text: fields.Text = Field(json_schema_extra=fields.details("What to record."))
    why: fields.Text = Field("", description="Needed for a decision.")
    next_action: fields.Text = Field("", description="Needed for a handover.")
    question_ref: fields.Ref | None = Field(
        None, json_schema_extra=fields.details("For an answer: the question's ref.")
    )
    wait: fields.WaitSeconds = 0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "decision" and not self.why:
            raise ValueError(say("A decision needs {}: the reason, and what was rejected.", Arg("why")))
        if self.kind == "handover" and not self.next_action:
            raise ValueError(
                say(
                    "A handover needs the state in {}, and {}: the first thing to do next.",
                    Arg("text"),
                    Arg("next_action"),
                )
            )
        if self.question_ref and self.kind != "answer":
            raise ValueError(
                say(
                    "{} goes with {}. To point at a question, write its ref in the text.",
                    Arg("question_ref"),
                    Arg("kind", "answer"),
                )
            )
        if self.wait and self.kind != "question":
            raise ValueError(say("{} goes with {}.", Arg("wait"), Arg("kind", "question")))
        whole = self.text + self.why + self.next_action
        if self.kind == "checkpoint" and len(whole) > limits.CHECKPOINT_CHARS:
            raise ValueError(
                f"A checkpoint holds {limits.CHECKPOINT_CHARS} characters, and this has {len(whole):,}. Nothing was "
                "saved. Say only what is done and what is next; keep the rest in a decision, a note or a file."
            )
        fields.within_text_limit(whole)
        return self


class FinishWork(OnTask):
    outcome: Annotated[Outcome, fields.word(OUTCOMES, _OUTCOME_SYNONYMS)]
    summary: fields.Text = Field("", description="What was done, and what was not.")
    next_action: fields.Text = Field("", description="Needed for partial and blocked.")
    loose_ends: Annotated[
        list[fields.Title],
        Field(max_length=limits.LOOSE_ENDS),
        fields.listing(fields.bullet_lines),
        AfterValidator(fields.unnumbered),
    ] = Field([], description="Titles of follow-up tasks.")
    workspace: fields.Ref | None = Field(None, description="If the work is in one: WS-2.")
    scope: fields.Scope = Field(
        [], description="Adds to it.", json_schema_extra=fields.details("These paths are added to the task's scope.")
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.outcome in ("partial", "blocked") and not self.next_action:
            raise ValueError(
                say("{} needs {}: the first step for whoever continues.", self.outcome, Arg("next_action"))
            )
        if self.outcome != "completed" and not self.summary:
            summary = PerFace("a summary", cli="--summary")
            raise ValueError(say("{} needs {}: how things stand, and why.", self.outcome, summary))
        fields.within_text_limit(self.summary + self.next_action)
        return self


class Verdict(Args):
    criterion: Annotated[int, Field(ge=0, le=2**31 - 1)] = Field(0, description="Left out where a task has none.")
    result: Annotated[Result, fields.word(get_args(Result), _RESULT_SYNONYMS)]
    evidence: fields.Text


_VERDICTS = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "criterion": {"type": "integer"},
            "result": {"type": "string", "enum": list(get_args(Result))},
            "evidence": {"type": "string"},
        },
    },
}


class ReviewWork(OnTask):
    task: fields.Ref = Field(json_schema_extra=fields.details("The task's ref."))
    verdicts: Annotated[
        list[Verdict], Field(max_length=limits.CRITERIA), BeforeValidator(_verdicts), WithJsonSchema(_VERDICTS)
    ] = Field(json_schema_extra=fields.details("One for each acceptance criterion, numbered from 1."))
    summary: fields.Text = Field("", json_schema_extra=fields.details("The review's conclusion."))
    scores: Scores = Field({}, description="Given a rubric: craft=7.")
    if_revision: fields.RevisionNumber | None = Field(None, description="Refuse it if the task has changed since.")

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        fields.within_text_limit(self.summary + "".join(verdict.evidence for verdict in self.verdicts))
        return self


class GetContract(OnTask):
    finishing: bool = Field(False, description="Refuse it unless the caller may finish, and keep the claim alive.")
    own_verify: bool = Field(False, description="The finish will bring a verify command of the caller's own.")
    starting: bool = Field(False, description="It is for a start. With no task, it is of the next that is ready.")
    project: fields.Key | None = Field(None, description="Of that next task.")


class Base(Out):
    """The checkout as it was when the work began."""

    head: str | None
    files: dict[str, str] = Field(description="Those that differed from the head, with their blobs' hashes.")
    follows: str | None = Field(None, description="The commit at which an earlier run left off.")
    at: float | None = Field(None, description="Seconds since 1970, by the clock of the checkout's machine.")
    reflog: int | None = Field(None, description="How many entries the head's reflog had.")
    tips: list[str] | None = Field(None, description="The commits that other branches were at.")


class Contract(Out):
    """What a caller's machine must know to gather the evidence for a task."""

    task: str
    run: RunOut | None
    run_id: int
    base: Base | None
    policy: Policy
    is_projects_checkout: bool
    began_at: datetime | None = Field(None, description="When the first run of this work was started.")
    is_elsewhere: bool = Field(False, description="For a start: whether the base is of another worktree.")
    finished_at: str | None = Field(None, description="The commit of its own last finish, if it has had one.")
    other_heads: list[str] = Field([], description="The commits at which other tasks were lately finished.")
    subtasks: list[Delivered] = []
    unreviewed: dict[str, tuple[str, str]] = Field(
        {},
        description="Other tasks' changes of the check that no review has passed: each file's blob before and after.",
    )

    @property
    def began_here(self) -> float:
        return (self.base and self.base.at) or (self.began_at.timestamp() if self.began_at else 0)


class Check(Out):
    name: str
    result: Literal["pass", "fail", "unchecked"]
    detail: Words


def check_lines(checks: list[Check]) -> str:
    lines = [say("[{}] {}: {}", "FAIL" if one.result == "fail" else one.result, one.name, one.detail) for one in checks]
    return joined("\n", lines)


class Checked(Out):
    task: str
    checks: list[Check]
    passes: bool
    notices: list[Words]


class Logged(Out):
    ref: str = Field(description="The new entry or note.")
    kind: str
    task: Item | None = Field(description="None for the answer to a question that is on no task.")
    answer: str | None = Field(None, description="The note that has answered the question during a `wait`.")
    notices: list[Words]


class Finished(Out):
    task: Item
    outcome: Outcome
    entry: str
    checks: list[Check]
    loose_ends: list[str]
    notices: list[Words]


class Verifying(Out):
    """Not an operation's result: a local face gives it while the verify command outlasts a call."""

    task: str
    seconds: int
    restarted_for: list[str] = Field(description="The files whose change made an earlier result useless.")
    last_lines: str


class NoteInFull(Item):
    body: str


class BuiltOn(Item):
    """A blocker, or a subtask that holds a blocker's code or the task's own."""

    is_blocker: bool
    reason: str = Field(description="Why it was dropped.")
    delivered: Delivered | None = Field(None, description="For Afterchat's own client, which answers the next two.")
    is_here: bool | None = Field(None, description="Whether the reader's checkout has its code.")
    is_committed: bool = True
    has_commit: bool = Field(False, description="Whether the reader's repository has its commit.")


class Overlap(Out):
    run: RunOut
    paths: list[str]
    same_worktree: bool


class Here(Out):
    """The reader's checkout."""

    worktree: str
    branch: str | None
    head: str | None
    changed: list[str]
    changed_count: int
    guide: str | None = Field(None, description="AGENTS.md or its like, if the checkout has one.")


class Runbook(Out):
    """It is built for each reading, and never stored."""

    task: RecordOut
    started: bool
    is_widened: bool = Field(False, description="The caller held the task already, and has only widened its scope.")
    policy: Policy
    profile: str
    scope: list[str]
    handover: EntryOut | None
    entries: list[EntryOut] = Field(description="The latest entries besides that one, and the last review.")
    instructions: list[EntryOut]
    facts: list[NoteInFull]
    constraints: list[NoteInFull]
    questions: list[NoteInFull]
    answers: list[NoteInFull] = []
    notes_left_out: int
    replaced: list[Replaced] = []
    recalled: list[Recalled] = Field([], description="Unlinked records that match the task's text.")
    built_on: list[BuiltOn] = []
    built_on_left_out: int = 0
    left_behind: list[LeftBehind] = []
    others: list[LinkOut] = Field(description="Its links to tasks and files.")
    overlaps: list[Overlap]
    here: Here | None
    runners: list[str] | None = Field(None, description="The machines open to the reader, if it may use workspaces.")
    workspace: str | None = Field(None, description="The one that was just made for the task.")
    notices: list[Words]
    built_at: datetime
