from typing import Annotated, Any, Literal

from pydantic import Field

from afterchat.domain import limits
from afterchat.domain.commits import split_lines
from afterchat.errors import Invalid
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.commits import CommitHit, ReportedCommit
from afterchat.schemas.reading import READ_PROJECT
from afterchat.schemas.search import Hit

LINE_COMMITS = 20
_Line = Annotated[int, Field(ge=1, le=10**9)]


class Why(Args):
    path: fields.Path = Field(description="A file or a folder, from the checkout's top. It may end in :LINE.")
    line: _Line | None = Field(None, description="The first line to ask about.")
    last_line: _Line | None = Field(None, description="The last line, for a range.")
    project: fields.Key | None = Field(None, description=READ_PROJECT)
    limit: Annotated[int, Field(ge=1), fields.up_to(limits.SEARCH_HITS)] = Field(10, description="Of each kind.")
    blamed: Annotated[list[ReportedCommit], Field(max_length=LINE_COMMITS)] = Field(
        [], description="The commits that changed those lines. A checkout fills this in, and nothing of it is stored."
    )
    was_blamed: bool = Field(False, description="Whether a checkout has looked for them.")

    is_secret = True

    @classmethod
    def reread(cls, given: dict[str, Any]) -> dict[str, Any]:
        path, lines = split_lines(str(given.get("path", "")).strip())
        if lines and not lines[0]:
            raise Invalid("There is no line 0. Count lines from 1, or give the path alone.")
        return {"line": lines[0], "last_line": lines[1], **given, "path": path} if lines else given


class Reason(Hit):
    because: Literal["paths", "mention", "changes", "replacement", "import"] = Field(
        description="Its paths cover the code, its text names it, it changed it, it replaced a note that is here, "
        "or it was imported from it."
    )


class Reasons(Out):
    path: str
    project: str | None
    line: int | None
    last_line: int | None
    earlier_paths: list[str] = Field(description="The paths that the file was renamed from.")
    line_commits: list[CommitHit] = Field(description="Those that changed the lines, the latest first.")
    notes: list[Reason]
    tasks: list[Reason]
    commits: list[CommitHit] = Field(description="The others that changed it, the latest first.")
    note_count: int
    task_count: int
    commit_count: int
    notices: list[Words]
