import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from afterchat.domain import limits, long_texts, refs
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.records import UpdateRecord

_LINKS = ("parent", "blocked_by", "link")
CLEARABLE = (*long_texts.names_of("task"), "acceptance", "tags", *_LINKS, "reason", "not_before", "assignee", "scope")
_CLEARABLE_AT_ONCE = ("tags", *_LINKS, "not_before", "assignee", "scope")
_BLOCKERS = dict.fromkeys(("depends_on", "dependencies"), "blocked_by")
_SUBTASKS = {"type": "array", "items": {"type": "object", "properties": {"title": {"type": "string"}}}}


def _with_both_names(given: dict[str, Any]) -> dict[str, Any]:
    """Add up the blockers, where they are given under two names."""
    for alias in _BLOCKERS.keys() & given.keys() if "blocked_by" in given else ():
        lists = [given["blocked_by"], given.pop(alias)]
        given["blocked_by"] = [one for items in lists for one in (items if isinstance(items, list) else [items])]
    return given


def _siblings(text: str) -> list[str]:
    # A title may have commas in it.
    parts = re.split(r"[,;\s]+", text.strip())
    return parts if all(one.lstrip("#").isdecimal() or refs.parse(one) for one in parts) else [text]


def _titled(items: list[Any]) -> list[Any]:
    titles = iter(fields.unnumbered([one for one in items if isinstance(one, str)]))
    return [{"title": next(titles)} if isinstance(one, str) else one for one in items]


Subtasks = Annotated[
    list["Subtask"],
    Field(max_length=limits.SUBTASKS),
    BeforeValidator(_titled),
    fields.listing(fields.bullet_lines),
    WithJsonSchema(_SUBTASKS),
]


class Routing(Args):
    """Who is to do a task and where, as an export has it."""

    assignee: fields.ActorName | None = None
    scope: fields.Scope = []


class NewTask(Args):
    title: fields.Title = Field(description="The outcome, in one line.")
    context: fields.Text = Field("", description="Why, and what is known.")
    direction: fields.Text = Field("", description="The approach, and what to avoid.")
    acceptance: fields.Criteria = Field([], description="Checkable statements that make it done.")
    status: fields.Status = "todo"
    priority: fields.Priority = "normal"
    assignee: fields.Assignee | None = Field(None, description="Who does it: codex, me.")
    scope: fields.Scope = Field([], description="Paths or globs that the work is to change.")
    tags: fields.Tags = Field([], json_schema_extra=fields.details("Tags to give it."))
    blocked_by: fields.Refs = Field([], description="Tasks that must close first.")
    not_before: fields.Ahead | None = Field(None, description="A date.")
    link: fields.Refs = Field([], description="Refs or citations.")
    needs_review: bool = Field(False, json_schema_extra=fields.details("Send the task to review when it is finished."))
    subtasks: Subtasks = Field([], description="Same fields. blocked_by may number siblings from 1.")

    aliases = _BLOCKERS

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _with_both_names(super().reread(given))

    def count(self) -> int:
        return sum(1 + one.count() for one in self.subtasks)


class Subtask(NewTask):
    blocked_by: Annotated[list[fields.Title], Field(max_length=limits.REFS), fields.listing(_siblings)] = []

    aliases = _BLOCKERS | {"description": "context"}


class CreateTask(NewTask):
    project: fields.Key | None = Field(None, description="Default: the briefing's.")
    parent: fields.Ref | None = Field(None, json_schema_extra=fields.details("The ref of the parent task."))

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.count() > limits.SUBTASKS:
            raise ValueError(f"{self.count():,} subtasks are over the limit of {limits.SUBTASKS}. Send them in parts.")
        return self


class UpdateTask(UpdateRecord):
    status: fields.Status | None = None
    reason: fields.Text | None = Field(None, description="For a new status. dropped needs one.")
    comment: fields.Text | None = Field(None, json_schema_extra=fields.details("A comment to add."))
    context: fields.Text | None = Field(None, json_schema_extra=fields.details("Replaces the context."))
    direction: fields.Text | None = Field(None, json_schema_extra=fields.details("Replaces the direction."))
    acceptance: fields.Criteria = Field([], description="The whole new list.")
    priority: fields.Priority | None = None
    assignee: fields.Assignee | None = Field(None, json_schema_extra=fields.details("A name, me, or none."))
    scope: fields.Scope = Field([], description="Paths or globs that the work is to change.")
    before: fields.Ref | None = Field(None, description="Queue it just ahead of this task.")
    after: fields.Ref | None = Field(None, json_schema_extra=fields.details("Queue it just behind this task."))
    parent: fields.Ref | None = Field(None, json_schema_extra=fields.details("The ref of the parent task."))
    blocked_by: fields.Refs = Field(
        [], description="Adds.", json_schema_extra=fields.details("Each is a task that must close first.")
    )
    not_before: fields.Ahead | None = Field(
        None, json_schema_extra=fields.details("The task is not ready before this time: a date, or a span such as 7d.")
    )
    needs_review: bool | None = Field(
        None, json_schema_extra=fields.details("Send the task to review when it is finished.")
    )
    blocks: fields.Refs = Field(
        [], description="Adds.", json_schema_extra=fields.details("Each is a task that must wait for this one.")
    )
    clear: Annotated[list[Annotated[str, fields.word(CLEARABLE)]], fields.BY_SPACES] = Field(
        [], description="Fields to empty."
    )

    aliases = _BLOCKERS

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _with_both_names(super().reread(given))


class UpdateTasks(Args):
    """The arguments of `update_task` that make sense for several tasks. A title or a text belongs to one."""

    refs: Annotated[list[fields.Ref], Field(min_length=1, max_length=limits.TASKS_AT_ONCE), fields.BY_SPACES] = Field(
        description="The tasks' refs."
    )
    status: fields.Status | None = None
    reason: fields.Text | None = Field(None, description="For a new status. dropped needs one.")
    end_claims: bool = Field(False, description="Change the status even of tasks that somebody else is at work on.")
    priority: fields.Priority | None = None
    assignee: fields.Assignee | None = Field(None, description="A name, me, or none.")
    tags: fields.Tags = Field([], description="Adds.", json_schema_extra=fields.details("Existing tags stay."))
    untag: fields.Tags = Field([], description="Tags to remove.")
    comment: fields.Text | None = Field(None, description="A comment to add.")
    scope: fields.Scope = Field([], description="Paths or globs that the work is to change.")
    parent: fields.Ref | None = Field(None, description="The ref of the parent task.")
    blocked_by: fields.Refs = Field(
        [], description="Adds.", json_schema_extra=fields.details("Each is a task that must close first.")
    )
    blocks: fields.Refs = Field(
        [], description="Adds.", json_schema_extra=fields.details("Each is a task that must wait for this one.")
    )
    link: fields.Refs = Field([], description="Adds.", json_schema_extra=fields.details("Each is a ref to link to."))
    unlink: fields.Refs = Field([], description="Removes links to these refs.")
    not_before: fields.Ahead | None = Field(
        None, description="The task is not ready before this time: a date, or a span such as 7d."
    )
    needs_review: bool | None = Field(None, description="Send the task to review when it is finished.")
    clear: Annotated[list[Annotated[str, fields.word(_CLEARABLE_AT_ONCE)]], fields.BY_SPACES] = Field(
        [], description="Fields to empty."
    )

    aliases = _BLOCKERS


class UpdatedTask(Out):
    ref: str
    title: str
    outcome: Literal["updated", "unchanged"]
    changed: list[str] = Field(description="The fields that changed, and `links` if any did.")
    notices: list[Words]


class UpdatedTasks(Out):
    tasks: list[UpdatedTask]
    notices: list[Words]
