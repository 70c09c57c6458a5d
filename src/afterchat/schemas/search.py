from typing import Annotated

from pydantic import AfterValidator, Field

from afterchat.domain import limits, vocabulary
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words
from afterchat.schemas.commits import CommitHit
from afterchat.schemas.history import EventOut
from afterchat.schemas.reading import READ_PROJECT
from afterchat.schemas.records import Item
from afterchat.schemas.tidy import Newer

TYPES = ("task", "file", "commit", *vocabulary.NOTE_KINDS)


def _query(text: str) -> str:
    if len(text) > limits.QUERY_CHARS:
        raise ValueError(f"{len(text):,} characters is over the limit of {limits.QUERY_CHARS:,}. Keep the key words.")
    return text.strip()


class Search(Args):
    query: Annotated[str, AfterValidator(_query)] = Field(description='A question, words, a path or a "quoted phrase".')
    project: fields.Key | None = Field(None, description=READ_PROJECT)
    types: Annotated[
        list[Annotated[str, fields.word(TYPES, {"comment": "task", "issue": "task"})]], fields.BY_SPACES
    ] = Field([], description="task, note, file, commit, or a kind such as decision.")
    tags: fields.Tags = Field(
        [], description="Has all.", json_schema_extra=fields.details("A record must have every one of these tags.")
    )
    status: fields.StatusFilter = Field(["all"], description="all (default), open, closed, or task statuses.")
    since: fields.Since | None = Field(None, description="Changed since: 7d or a date.")
    exact: bool = Field(False, description="Literal text.")
    partial: bool = Field(False, description="The last word may be only the start of one.")
    limit: Annotated[int, Field(ge=1), fields.up_to(limits.SEARCH_HITS)] = Field(10, description="Default 10.")


class Hit(Item):
    snippet: str = Field(description="The passage that matched.")
    match: str | None = Field(
        None, description="What matched: a sentence or line of the snippet, or the title. With exact, the literal."
    )
    entry: str | None = Field(description="The entry that holds the passage, when one does.")
    citation: str | None = Field(None, description="Where in a file the passage stands.")
    source: str | None = Field(None, description="With exact: handover, checkpoint, decision, question or record.")
    newer: Newer | None = Field(None, description="A newer decision to compare it with, unless both were kept.")


class Found(Out):
    query: str
    project: str | None
    hits: list[Hit] = Field(description="The tasks, notes and files. Commits take no place from them here.")
    commits: list[CommitHit] = Field([], description="Each has a `place`: how many of the hits rank ahead of it.")
    limit: int = Field(limits.SEARCH_HITS, description="So many of the hits and commits together are the answer.")
    events: list[EventOut] = Field([], description="With exact: those of the ledger that match, after the hits.")
    exact: bool = False
    more: bool = Field(description="Whether more records or commits match than were asked for.")
    weak: bool = Field(description="Whether even the best hit matches poorly.")
    unsure: bool = Field(False, description="Whether no hit stands out, though one may be the answer. Never with weak.")
    by_meaning: bool
    notices: list[Words]

    def in_order(self) -> list[Hit | CommitHit]:
        """Give the hits and the commits as one ranking."""
        merged: list[Hit | CommitHit] = list(self.hits)
        for earlier, commit in enumerate(self.commits):
            merged.insert(commit.place + earlier, commit)
        return merged[: self.limit]


class Reindex(Args):
    afresh: bool = Field(False, description="Extract each uncited file's text, and embed every passage, again.")
    file: fields.Ref | None = Field(None, description="Only complete this file's text and its keyword index.")


class Reindexed(Out):
    records: int
    commits: int = 0
    embedded: int = Field(description="The passages and commits that this call gave a vector.")
    meaning: bool = Field(description="False if semantic search is off.")
    notices: list[Words] = []
