import textwrap
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from afterchat.domain import limits, long_texts
from afterchat.messages import Arg, PerFace, say
from afterchat.schemas import fields
from afterchat.schemas.base import Args
from afterchat.schemas.records import UpdateRecord

CLEARABLE = (*long_texts.names_of("note"), "tags", "supersedes", "link", "paths", "keep")


class CreateNote(Args):
    project: fields.Key | None = Field(None, description="GLOBAL shows everywhere.")
    title: fields.Title = Field(description="The point itself, in one line.")
    body: fields.Text = Field("", description="Details, reasons, what was rejected.")
    kind: fields.NoteKind = "note"
    tags: fields.Tags = Field([], json_schema_extra=fields.details("Tags to give it."))
    tier: fields.Tier | None = Field(None, description="Pin only what every chat must know.")
    paths: fields.Paths = Field([], description="Code that it is about. A change there flags it.")
    supersedes: fields.Refs = Field([], json_schema_extra=fields.details("The notes that this one replaces."))
    link: fields.Refs = Field([], description="Refs, or citations: SHOP-F4#L1-9.")

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        # A misspelt title must be reported as that, so only a call with nothing unknown gets one made for it.
        if "title" not in given and isinstance(given.get("body"), str) and set(given) <= set(cls.model_fields):
            first_line = given["body"].strip().partition("\n")[0].lstrip("# ")[:1000]
            if wrapped := textwrap.wrap(first_line, 120):
                return given | {"title": wrapped[0]}
        return given


class UpdateNote(UpdateRecord):
    append: fields.Text | None = Field(None, json_schema_extra=fields.details("Text to add at the end of the body."))
    old_text: fields.Text | None = Field(None, description="Exact, and unique in the body.")
    new_text: fields.Text | None = Field(None, json_schema_extra=fields.details("What replaces `old_text`."))
    body: fields.Text | None = Field(
        None, json_schema_extra=fields.details("Replaces the whole body. Needs `if_revision`.")
    )
    kind: fields.NoteKind | None = None
    tier: fields.Tier | None = None
    paths: fields.Paths = Field(
        [],
        description="Replaces; clears the flag.",
        json_schema_extra=fields.details(
            "These are the files that the note is about, and the flag says that they have changed."
        ),
    )
    supersedes: fields.Refs = Field([], json_schema_extra=fields.details("The notes that this one replaces."))
    superseded_by: fields.Ref | None = Field(None, json_schema_extra=fields.details("The note that replaces this one."))
    merge: fields.Refs = Field([], max_length=limits.TIDY_GROUP, description="Notes to absorb and supersede.")
    keep: fields.Refs = Field([], max_length=limits.TIDY_GROUP, description="Notes that hold too, for tidy.")
    clear: Annotated[list[Annotated[str, fields.word(CLEARABLE)]], fields.BY_SPACES] = Field(
        [], description="Fields to empty."
    )

    may_be_empty = ("new_text",)

    @property
    def rewrites(self) -> bool:
        """Whether this changes existing text, so that the writer has read it. One who only appends may not have."""
        return bool(self.body or self.old_text)

    @model_validator(mode="after")
    def _one_way_to_edit(self) -> Self:
        old, new = Arg("old_text"), Arg("new_text")
        if self.old_text is not None and self.new_text is None:
            empty = PerFace('new_text=""', cli='--new-text ""')
            raise ValueError(say("{} needs {}. To remove the passage, pass {}.", old, new, empty))
        if self.old_text is None and (self.new_text or "").strip():
            raise ValueError(say("{} needs {}, the passage to replace. To add text, use {}.", new, old, Arg("append")))
        if self.body is not None and self.old_text is not None:
            raise ValueError(
                say("Pass {} to replace the whole text, or {} to replace a passage, but not both.", Arg("body"), old)
            )
        return self
