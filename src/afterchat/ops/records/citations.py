"""Citations: links to an exact range. Each is checked when it is written, and fixes its file's text for good."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from afterchat.content.text import shown, whole_characters
from afterchat.domain import citations, limits
from afterchat.domain.citations import Citation, Range
from afterchat.errors import AfterchatError, NotFound, Refused, Unavailable
from afterchat.messages import say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.file_contents import members
from afterchat.store import blobs, texts
from afterchat.store.models import File, Link, Part, Project, Record

_PASSAGE_BYTES = 2000
_MOST_NAMED = 10


@dataclass(frozen=True)
class Target:
    """What a link leads to: a record, or a place in a file."""

    record: Record
    part: Part | None = None
    range: Range | None = None

    @property
    def place(self) -> str:
        return citations.place(self.part.name, self.range) if self.part else ""

    def facts(self) -> dict[str, Any]:
        """Give the place as the ledger holds it, with no names."""
        facts: dict[str, Any] = {}
        if self.part and self.part.name:
            facts["member"] = self.part.number + 1
        if self.range:
            facts["range"] = str(self.range)
        return facts


def target(may: Rights, text: str, *, live: bool = True) -> Target:
    citation = None
    if citations.parse(text.partition("#")[0]):
        record, citation = members.file(may, text)
    else:
        record = lookup.record(may, text)
    if live:
        lookup.require_live(record)
    if not (citation and citation.has_place):
        return Target(record)
    part = members.part(record, citation)
    if not citation.range:
        return Target(record, part)
    with texts.opened(record.file) as opened:
        where = texts.Lines(opened, part).fitted(citation.range, members.ref_of(record, part), exactly=True)
    return Target(record, part, where)


def fetch_ahead(may: Rights, before: str, after: str) -> None:
    """Get the cited files from the bucket before the write begins, so that no other writer waits for the network."""
    refs = {citation.file for citation in citations.in_text(after) - citations.in_text(before)}
    for ref in sorted(refs)[: limits.REFS]:
        record = lookup.find(may, ref)
        file = File.objects.filter(record=record, text_size__gt=0).first() if record else None
        if file:
            blobs.path(file.text_sha256, file.text_size, ref, in_a_hurry=True)


def fix_text(record: Record) -> None:
    File.objects.filter(record=record, cited=False).update(cited=True)


def follow(may: Rights, record: Record, before: str, after: str, *, checked: bool) -> None:
    """Link the citations that a text gained, and unlink those that the record has lost."""
    was, now = citations.in_text(before), citations.in_text(after)
    if checked and len(now - was) > limits.REFS:
        raise Refused(f"That text has {len(now - was):,} new citations, and one write takes {limits.REFS}. Split it.")
    for citation in sorted(now - was, key=str)[: limits.REFS]:
        try:
            cited = target(may, str(citation), live=checked)
        except AfterchatError as error:
            # With no such project in sight, it only looks like one of ours.
            key = citation.file.partition("-")[0]
            if checked and not citation.may_be_prose and may.reads(key) and Project.objects.filter(key=key).exists():
                message = say("Nothing was saved, because the text cites {}. {}", str(citation)[:200], error)
                raise type(error)(message) from None
        else:
            Link.objects.get_or_create(source=record, relation="mention", target=cited.record, place=cited.place)
            fix_text(cited.record)
    if was - now:
        _unlink_lost(record, now.union(*map(citations.in_text, record.entries.values_list("text", flat=True))))


def _unlink_lost(record: Record, written: Iterable[Citation]) -> None:
    by_range: dict[str, list[Citation]] = {}
    for citation in written:
        by_range.setdefault(str(citation.range), []).append(citation)
    for link in record.links_out.filter(relation="mention").exclude(place="").select_related("target"):
        still = [one for one in by_range.get(link.place.rpartition("#")[2], ()) if one.file in link.target.all_refs()]
        if not any(_place_if_any(link.target, one) == link.place for one in still):
            link.delete()


def _place_if_any(record: Record, citation: Citation) -> str | None:
    with suppress(NotFound, Refused):
        return citations.place(members.part(record, citation).name, citation.range)
    return None


def passage(citation: str, record: Record) -> tuple[str, bool]:
    """Read the start of the words that a stored citation points at, and whether that is all of them."""
    parsed = citations.parse(citation)
    assert parsed is not None
    try:
        part = members.part(record, parsed)
        with texts.opened(record.file) as text:
            start, end = texts.Lines(text, part).span(parsed.range)
            data = text.stretch(start, end, _PASSAGE_BYTES)
    except Unavailable:
        return "", False  # Reading the citation makes the text again, or says why it cannot.
    return shown(whole_characters(data)).rstrip("\n"), start + len(data) >= end


def require_uncited(may: Rights, record: Record) -> None:
    links = record.links_in.exclude(place="").filter(source__deleted_at=None)
    if not links.exists():
        return
    seen = links.filter(may.visible("source__project")).select_related("source").order_by("source")
    ways = list(dict.fromkeys(_how_to_uncite(link, record) for link in seen[: 10 * _MOST_NAMED]))
    by = "; ".join(ways[:_MOST_NAMED]) or "work that you cannot read"
    if len(ways) > _MOST_NAMED:
        by += " and more"
    raise Refused(f"{record.ref} cannot be deleted: it is cited by {by}. A person's purge overrides this.")


def _how_to_uncite(link: Link, file: Record) -> str:
    source = link.source
    if link.relation == "cites":
        return f"{source.ref} (unlink it)"
    if any(citation.file == file.ref for citation in citations.in_text(source.written())):
        return f"{source.ref} (edit the citation out of its text)"
    return f"{source.ref} (in an entry, which is never edited, so for as long as that task is not deleted)"
