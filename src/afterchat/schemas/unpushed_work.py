"""What a server and a runner say about a workspace's unpushed work."""

from typing import Annotated

from pydantic import Field

from afterchat.schemas.runners import Message

MOST_BUNDLES = 50
# In a bundle: the head, with all that was uncommitted as one more commit.
WORK = "refs/work"
_Text = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]
_Texts = Annotated[list[_Text], Field(max_length=MOST_BUNDLES)]


class Wanted(Message):
    """The `text` of a job that keeps work."""

    most_bytes: int
    date: int = Field(0, description="Of the commits that are made, so that the same work gives the same bytes.")
    credential_files: list[str] = []
    leftovers: dict[str, str] = Field({}, description="Untracked files that a verify command made, with their blobs.")
    stored: list[str] = Field([], description="The SHA-256 of each stored file that was copied in or saved.")
    are_secrets_lost: bool = Field(False, description="The server cannot say which secrets it was given.")


class Bundle(Message):
    folder: _Text = Field(description="Of the repository. Empty for the files that are in none.")
    size: Annotated[int, Field(gt=0)]
    refs: _Texts = Field(description="The first of them.")
    ref_count: int
    is_whole: bool = Field(description="Whether it needs no commit from elsewhere.")
    masked: _Texts = Field([], description="Where a secret was masked.")


class Packed(Message):
    """The `facts` at that job's end. Its output is the bundles, one after another."""

    bundles: Annotated[list[Bundle], Field(max_length=MOST_BUNDLES)] = []
    problems: _Texts = Field([], description="Why the bundles are not all of the work.")
    pushed: str = Field("", pattern=r"^[0-9a-f]{0,64}$", description="The checkout's last commit that it has pushed.")
