import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from afterchat.domain import citations, limits, workspace_refs
from afterchat.messages import Arg, say
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words

SOURCES = ("text", "base64", "url", "path", "source", "attachment")
_UNFIT_IN_A_NAME = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def file_name(text: str) -> str:
    """Give the last step of a path, on one line. It is empty if that leaves nothing."""
    name = fields.one_line(_UNFIT_IN_A_NAME.sub(" ", re.split(r"[/\\]", text.rstrip("/\\"))[-1]))
    if len(name) > limits.NAME_CHARS:
        ending = name[-20:]
        name = name[: limits.NAME_CHARS - len(ending) - 1] + "…" + ending
    return "" if name in (".", "..") else name


def _name(text: str) -> str:
    if len(text) > limits.NAME_CHARS:
        raise ValueError(f"{len(text):,} characters is over the limit of {limits.NAME_CHARS} for a name. Shorten it.")
    if not (name := file_name(text)):
        raise ValueError("that cannot be a file's name. Use one such as build.log.")
    return name


def _range(unit: citations.Unit) -> BeforeValidator:
    def read(value: object) -> str:
        text = "-".join(map(str, value)) if isinstance(value, list) else str(value)
        if unit == "L":  # A page may be named.
            citations.asked(unit, text)
        return text

    return BeforeValidator(read)


Name = Annotated[str, AfterValidator(_name)]


class Attachment(Args):
    """A file of the chat, as ChatGPT hands it over."""

    download_url: str
    file_id: str = ""
    mime_type: str = ""
    file_name: str = ""

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        # The client writes this object, and may add to it.
        return {name: value for name, value in given.items() if name in cls.model_fields}


_ATTACHMENT = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in Attachment.model_fields},
    "required": ["download_url", "file_id"],
}


class NewFile(Args):
    """All that is said of a file besides its bytes."""

    project: fields.Key | None = Field(None, json_schema_extra=fields.details("A project's key."))
    name: Name | None = Field(None, description="Such as build.log.")
    tags: fields.Tags = Field([], json_schema_extra=fields.details("Tags to give it."))
    link: fields.Refs = Field([], json_schema_extra=fields.details("Refs of records to link it to."))
    encoding: fields.Title = Field("", description="Only if it was guessed wrong.")


class CreateFile(NewFile):
    text: str | None = Field(None, json_schema_extra=fields.details("The content, as text."))
    base64: str | None = Field(None, json_schema_extra=fields.details("The content, in base64."))
    url: str | None = Field(None, description="A public one.")
    path: str | None = Field(None, description="In the checkout.")
    source: fields.Ref | None = Field(None, description="SHOP-F4:a.log, WS-2:a.py, or WS-2.5 (its output).")
    attachment: Annotated[Attachment | None, WithJsonSchema(_ATTACHMENT)] = Field(None, description="ChatGPT only.")

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "source" not in given and (place := workspace_refs.parse(str(given.get("path")))) and place.path:
            given["source"] = given.pop("path")
        return super().reread(given)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [name for name in SOURCES if getattr(self, name) is not None]
        if len(given) != 1:
            said = f"You passed {' and '.join(given)}. " if given else ""
            raise ValueError(f"{said}Pass exactly one of text, base64, url, path and source.")
        return self


class UpdateFile(Args):
    ref: fields.Ref = Field(json_schema_extra=fields.details("The record's ref."))
    name: Name | None = Field(None, json_schema_extra=fields.details("The new name."))
    tags: fields.Tags = Field([], description="Adds.", json_schema_extra=fields.details("Existing tags stay."))
    untag: fields.Tags = Field([], json_schema_extra=fields.details("Tags to remove."))
    link: fields.Refs = Field([], description="Adds.", json_schema_extra=fields.details("Each is a ref to link to."))
    unlink: fields.Refs = Field([], json_schema_extra=fields.details("Removes links to these refs."))
    deleted: bool | None = Field(None, json_schema_extra=fields.details("true deletes it, and false restores it."))


class ReadFile(Args):
    ref: fields.Ref = Field(description="SHOP-F4, SHOP-F4:logs/a.log or WS-2:a.py.")
    lines: Annotated[str, _range("L")] | None = Field(None, description="10-20, or -50 for the last 50.")
    pages: Annotated[str, _range("p")] | None = Field(None, description="3-5, or a sheet's name.")
    find: Annotated[str, Field(max_length=limits.TITLE_CHARS)] | None = Field(
        None, description="Only lines with this text; no regex."
    )
    cursor: str | None = Field(
        None, json_schema_extra=fields.details("From the previous answer, to get the next page.")
    )

    @model_validator(mode="after")
    def _one_range(self) -> Self:
        if self.lines and self.pages:
            raise ValueError(
                say(
                    "Pass {} or {}, but not both. Lines are numbered through all the pages.", Arg("lines"), Arg("pages")
                )
            )
        return self


class Line(Out):
    number: int
    page: int | None
    text: str
    starts_earlier: bool = Field(False, description="Whether this is not the line's start.")
    goes_on: bool = Field(False, description="Whether this is not the line's end.")
    place: str | None = Field(
        None, description="Of a line that was found: what follows the file's ref in its citation."
    )


class MemberOut(Out):
    ref: str
    name: str
    size: int
    media_type: str
    lines: int
    pages: int
    why_no_text: str | None


class Picture(Out):
    media_type: str
    base64: str
    width: int
    height: int
    full_width: int
    full_height: int


class Excerpt(Out):
    """What one read gives: lines, an archive's members, a picture, or why there is none of these."""

    ref: str = Field(description="The file or the member.")
    type: Literal["excerpt"] = "excerpt"
    name: str
    media_type: str
    size: int
    total_lines: int = 0
    total_pages: int = 0
    total_members: int = 0
    citation: str | None = Field(None, description="Of just what is shown.")
    find: str | None = None
    lines: list[Line] = []
    members: list[MemberOut] = []
    picture: Picture | None = None
    why_no_text: str | None = None
    remaining: int = Field(0, description="The lines or members of what was asked for that lie after these.")
    next_cursor: str | None = None
    download_url: str | None = Field(None, description="Over HTTP, with the start of a file: a signed link to it.")
    notices: list[Words] = []


class GetPicture(Args):
    ref: fields.Ref = Field(description="An image or a PDF, as a file or as an archive's member.")
    page: Annotated[int, Field(ge=1, le=10**6)] = Field(1, description="The page of a PDF.")


class SignDownload(Args):
    ref: fields.Ref = Field(description="A file, or an archive's member.")


class SignedLink(Out):
    url: str = Field(description="It needs no token. Where the server's address is not known, it begins with /.")
    expires_at: datetime
