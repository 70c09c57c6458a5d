"""Merging notes into one. It gains all that they have, and they stay behind it as replaced notes."""

from collections.abc import Sequence

from afterchat.domain import limits, long_texts
from afterchat.ops.core import filters
from afterchat.ops.core.access import Rights
from afterchat.ops.records import editing, links, placements
from afterchat.store.ledger import Write
from afterchat.store.models import Record


def heading(merged: Record) -> str:
    return f"Merged from {merged.ref}:"


def add_texts(note: Record, others: Sequence[Record]) -> None:
    """Add the others' words and tags to the unsaved note. What it has word for word is not added again."""
    for other in others:
        own = note.written()
        if other.title not in own or any(text not in own for text in other.texts()):
            added = [f"{heading(other)} {other.title}", *long_texts.filled(other).values()]
            note.body = "\n\n".join(filter(None, [note.body, *added]))
        note.tags = editing.with_tags(note.tags, other.tags)


def add_links_and_paths(write: Write, may: Rights, note: Record, others: Sequence[Record]) -> None:
    merged = [note.pk, *(other.pk for other in others)]
    for other in others:
        related = Record.objects.live().brief().filter(may.visible(), filters.linked_to(other, relation="related"))
        for record in related.exclude(pk__in=merged).order_by("pk"):
            links.add(write, may, note, "related", record)
        cited = other.links_out.filter(may.visible("target__project"), relation="cites", target__deleted_at=None)
        places = [ref + place for ref, place in cited.order_by("pk").values_list("target__ref", "place")]
        links.add_refs(write, may, note, "related", places)
        if other.project_id == note.project_id and not placements.take_over_paths(write, note, other):
            write.notices.append(f"The paths of {other.ref} were not copied: a note has at most {limits.NOTE_PATHS}.")
