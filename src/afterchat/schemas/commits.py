"""Commits as a caller sees them, and as a checkout reports them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from afterchat.domain import limits, refs
from afterchat.schemas.base import Args, Out
from afterchat.text.controls import UNSTORABLE

# The last second of the year 9998.
LATEST_TIME = 253_370_764_799
AUTHOR_CHARS = 200
# The server masks secrets before it cuts a message, so that no half of one is left.
SENT_MESSAGE_CHARS = limits.COMMIT_MESSAGE_CHARS + 5000


def _storable(text: str) -> str:
    if UNSTORABLE.search(text):
        raise ValueError("it holds a NUL or a lone surrogate. Remove that.")
    return text


Hash = Annotated[str, Field(pattern=rf"^{refs.OBJECT_ID}$")]
_Seconds = Annotated[int, Field(ge=0, le=LATEST_TIME)]
_Path = Annotated[str, Field(max_length=limits.COMMIT_PATH_CHARS), AfterValidator(_storable)]
_Key = Annotated[str, Field(pattern="^[0-9a-f]{0,32}$")]


class NamedTask(Out):
    ref: str
    title: str
    status: str


class CommitItem(Out):
    """A commit in brief."""

    ref: str = Field(description="Its short hash, which `get` takes.")
    type: Literal["commit"] = "commit"
    project: str
    hash: str
    title: str = Field(description="The first line of its message.")
    author: str
    time: datetime = Field(description="When it was written.")
    tasks: list[NamedTask] = Field(description="Those that its message names.")


class CommitHit(CommitItem):
    snippet: str = Field(description="The part of its message that matched, or else the start of the body.")
    match: str | None = Field(None, description="The sentence of the snippet that matched, if one did.")
    place: int = Field(0, description="So many of the hits rank ahead of it.")


class CommitOut(CommitItem):
    body: str
    paths: list[str]
    renamed_from: dict[str, str] = Field(description="The earlier name of each path that it renamed.")
    path_count: int = Field(description="All that it changed. Of very many, `paths` has only the first.")
    purged: bool


class ReportedCommit(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    hash: Hash
    parents: Annotated[list[Hash], Field(max_length=limits.COMMIT_PARENTS)] = []
    time: _Seconds
    committed_at: _Seconds
    author: Annotated[str, Field(max_length=AUTHOR_CHARS), AfterValidator(_storable)] = ""
    message: Annotated[str, Field(max_length=SENT_MESSAGE_CHARS), AfterValidator(_storable)] = ""
    paths: Annotated[dict[_Path, _Path], Field(max_length=limits.COMMIT_PATHS)] = Field(
        {}, description="Each with the path that it was renamed from, or with an empty one."
    )
    path_count: Annotated[int, Field(ge=0, le=2**31 - 1)] = 0
    is_shallow: bool = Field(False, description="Whether the clone lacks its parents, and so cannot tell its paths.")


class GetCommitIndex(Args):
    clone: _Key = Field("", description="The key of the caller's repository.")
    among: Annotated[list[Hash], Field(max_length=limits.COMMIT_TIPS)] = Field(
        [], description="Asks which of these commits are not stored."
    )
    folders: bool = Field(False, description="Asks for the clones on the store's own machine.")


class IndexCommits(Args):
    clone: _Key = Field("", description="The key of the caller's repository.")
    folder: Annotated[str, Field(max_length=4096)] = ""
    digest: _Key = Field("", description="Of the tips. With it, they replace the clone's earlier ones.")
    tips: Annotated[dict[Hash, _Seconds], Field(max_length=limits.COMMIT_TIPS)] = Field(
        {}, description="The heads of its branches and worktrees, each with its time."
    )
    commits: Annotated[list[ReportedCommit], Field(max_length=limits.COMMIT_BATCH)] = []
    gone: Annotated[list[_Key], Field(max_length=limits.CLONES)] = Field([], description="Clones that were deleted.")
    afresh: bool = Field(False, description="Forget all clones of the project, and so all its commits.")

    is_secret = True


class LocalClone(Out):
    key: str
    project: str
    folder: str


class CommitIndexOut(Out):
    project: str | None = Field(description="That of the caller's checkout.")
    may_write: bool = False
    commits: int = 0
    digest: str = Field("", description="Of the tips that the clone last reported. Empty if it should report again.")
    gaps: list[str] = Field([], description="Tips and parents that are not stored, the newest first.")
    shallow: list[str] = Field([], description="Those that are stored without their parents and paths.")
    unknown: list[str] = Field([], description="Those of `among` that are not stored.")
    clones: list[LocalClone] = []
    has_more_to_remove: bool = False
    was_busy: bool = Field(False, description="Whether nothing was stored, since another writer had the store.")
