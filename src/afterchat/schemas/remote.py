"""What our own client sends a server beside an operation's arguments: all that `local/` found out for the call.

The server has only the client's word for it, so it is checked for form, and marked as reported. Commits are handed to
git on other people's machines, and so must be nothing but commits.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from afterchat.domain import limits, refs
from afterchat.domain.caller import Checkout
from afterchat.domain.diffs import Diff
from afterchat.domain.evidence import Evidence
from afterchat.domain.landing import MOST_COMMITS, MOST_LINES, Sightings, Work
from afterchat.errors import Invalid
from afterchat.schemas import fields
from afterchat.text.controls import UNSTORABLE

PATH = "/api/remote/"
# With this header, messages come in their parts, for the client to put in its own words.
PARTS_HEADER = "Afterchat-Message-Parts"
_MOST_MARKS, _MARK_CHARS, _MOST_CHANGED, _NAME_CHARS = 50, 500, 100, 20_000
_MOST_SEEN = 10_000
_ID_CHARS = 32
_PATH_CHARS = 4096
_LARGEST = 2**31 - 1


class Source(BaseModel):
    """Of an upload, whose bytes follow the line that holds this."""

    model_config = ConfigDict(defer_build=True)

    size: Annotated[int, Field(ge=0)] | None = None
    name: Annotated[str, Field(max_length=_NAME_CHARS)] = ""
    path: Annotated[str, Field(max_length=_NAME_CHARS)] = ""
    command: fields.Text = ""
    from_checkout: bool = False


class Envelope(BaseModel):
    """A newer client may add to it."""

    model_config = ConfigDict(defer_build=True)

    arguments: Any = None
    client: Annotated[str, Field(max_length=100)] = "cli"
    # With a person's token: the agent to act as, or that it is the one named after the client.
    agent: Annotated[str, Field(max_length=80)] | None = None
    named_after_client: bool = False
    consent: Literal["terminal", "as_owner"] | None = None
    allows_secrets: bool = False
    pid: Annotated[int, Field(gt=0, le=_LARGEST)] | None = None
    process: Annotated[str, Field(max_length=200)] = ""
    checkout: Checkout | None = None
    evidence: Evidence | None = None
    sightings: Sightings | None = None
    code: dict[Annotated[str, Field(max_length=500)], Annotated[str, Field(max_length=64)]] = {}
    source: Source | None = None

    @classmethod
    def parse(cls, raw: object) -> "Envelope":
        try:
            envelope = cls.model_validate(raw)
        except ValidationError as error:
            raise _malformed(".".join(map(str, error.errors()[0]["loc"][:2]))) from None
        if any(map(UNSTORABLE.search, _texts(envelope.model_dump(exclude={"arguments"})))):
            raise _malformed("a text")
        if envelope.checkout and not _fits_checkout(envelope.checkout):
            raise _malformed("checkout")
        if envelope.evidence and not _fits_evidence(envelope.evidence):
            raise _malformed("evidence")
        if envelope.sightings and not _fits_sightings(envelope.sightings):
            raise _malformed("sightings")
        envelope.checkout = _as_reported(envelope.checkout)
        return envelope


def _as_reported(checkout: Checkout | None) -> Checkout | None:
    return checkout and replace(checkout, is_reported=True, workspace="", within=_as_reported(checkout.within))


def _malformed(where: str) -> Invalid:
    where = UNSTORABLE.sub("", where)[:60] or "its body"
    return Invalid(
        f"The request is malformed in {where}. This route is for Afterchat's own client; use /api/OPERATION instead."
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)


def _is_object(name: str | None) -> bool:
    return name is None or bool(re.fullmatch(refs.OBJECT_ID, name))


def _fits_checkout(checkout: Checkout) -> bool:
    if len(checkout.worktree_id) > _ID_CHARS or (checkout.within and not _fits_checkout(checkout.within)):
        return False
    marks = [*checkout.own_marks, *checkout.origin_marks]
    names = [checkout.machine, checkout.worktree]
    if facts := checkout.facts:
        if not _is_object(facts.head) or len(facts.changed) > _MOST_CHANGED or not 0 <= facts.changed_count <= _LARGEST:
            return False
        names += [facts.branch or "", *facts.changed]
    fit_marks = len(marks) <= _MOST_MARKS and all(len(mark) <= _MARK_CHARS for mark in marks)
    return fit_marks and all(len(name) <= _NAME_CHARS for name in names)


def _fits_evidence(evidence: Evidence) -> bool:
    if (ran := evidence.verification) and not (
        re.fullmatch(rf"({refs.KEY}-F[0-9]{{1,9}})?", ran.output)
        and abs(ran.exit_code) <= 2**32
        and 0 <= ran.duration_ms <= _LARGEST
    ):
        return False
    if evidence.diff and not _fits_diff(evidence.diff):
        return False
    if (work := evidence.work) and not _fits_work(work):
        return False
    landed = evidence.landing.commit if evidence.landing else None
    return all(map(_is_object, [evidence.head, evidence.tree, landed, *evidence.tips]))


def _fits_diff(diff: Diff) -> bool:
    numbers = [diff.files_cut, *(number for one in diff.files for number in (one.added, one.removed, one.lines_cut))]
    names = [name for one in diff.files for name in (one.path, one.renamed_from, one.modes)]
    # A mask may be longer than what it hides.
    fits = len(diff.files) <= limits.DIFF_FILES and sum(len(one.text) for one in diff.files) <= 2 * limits.DIFF_BYTES
    fits = fits and all(len(name) <= _NAME_CHARS for name in names)
    return fits and min(numbers) >= 0 and sum(numbers) <= _LARGEST - limits.DIFF_FILES


def _fits_work(work: Work) -> bool:
    lines = [[*one.added, *one.removed] for one in work.files.values()]
    if len(lines) > limits.RECOGNISED_FILES or any(len(one) > 2 * MOST_LINES for one in lines):
        return False
    blobs = [blob for one in work.files.values() for blob in (one.before, one.after)]
    words = [*work.commits, *blobs, *(line for one in lines for line in one)]
    fits = len(work.commits) <= MOST_COMMITS and all(len(word) <= _MARK_CHARS for word in words)
    fits = fits and all(len(path) <= _PATH_CHARS for path in work.files)
    return fits and 0 <= work.began <= 2**40 and _is_object(work.head) and _is_object(work.fork)


def _fits_sightings(seen: Sightings) -> bool:
    commits = [one.landing.commit for one in seen.landings]
    commits += [head for _, head in seen.heads.values()]
    numbers = [*seen.heads, *(one.event for one in seen.landings)]
    if seen.look:
        commits += seen.look.tips
        numbers.append(seen.look.through)
    names = [*seen.gone, *(one.landing.main for one in seen.landings), *(branch for branch, _ in seen.heads.values())]
    if len(seen.gone) + len(seen.heads) > _MOST_SEEN or any(len(name) > _MARK_CHARS for name in names):
        return False
    has_few_tips = not seen.look or (len(seen.look.tips) <= _MOST_MARKS and len(seen.look.clone) <= _ID_CHARS)
    return has_few_tips and all(map(_is_object, commits)) and all(0 <= number <= 2**62 for number in numbers)
