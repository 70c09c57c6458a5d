"""Notes that somebody has decided to keep as they are. That holds until one of them is rewritten."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from django.db.models import Q

from afterchat.ops.core.access import Rights
from afterchat.store.ledger import Write
from afterchat.store.models import Kept, Placement, Record
from afterchat.store.prepared import Prepared

# Two notes' ids. The same one twice stands for a note and its files.
Pair = frozenset[int]

_marks = Prepared(lambda ids: Kept.objects.filter(note__in=ids).values_list("note", "other", "seal", "other_seal"))
_texts = Prepared(lambda ids: Record.objects.filter(pk__in=ids).values_list("pk", "title", "body"))
_paths = Prepared(lambda ids: Placement.objects.filter(pk__in=ids).values_list("pk", "paths"))


def _seal(text: str) -> str:
    return f"{len(text)}:{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def _holds(seal: str, text: str) -> bool:
    """Whether the text still begins as it was sealed. To append to a note does not rewrite it."""
    length = seal.partition(":")[0]
    return length.isdecimal() and _seal(text[: int(length)]) == seal


def _texts_of(ids: Collection[int]) -> dict[int, str]:
    return {pk: f"{title}\n{body}" for pk, title, body in _texts(ids)}


def _paths_of(ids: Collection[int]) -> dict[int, str]:
    # With its brackets, so that one more path is no mere addition.
    return dict.fromkeys(ids, "") | {pk: ascii(sorted(paths)) for pk, paths in _paths(ids)}


def kept_among(pairs: Iterable[Pair]) -> set[Pair]:
    """Find the pairs that were kept, and have not been rewritten since."""
    asked = set(pairs)
    marks = [mark for mark in _marks(set[int]().union(*asked)) if frozenset(mark[:2]) in asked]
    texts = _texts_of({pk for mark in marks for pk in mark[:2]})
    paths = _paths_of({note for note, other, _, _ in marks if note == other})
    return {
        frozenset((note, other))
        for note, other, seal, other_seal in marks
        if _holds(seal, texts[note]) and _holds(other_seal, paths[note] if note == other else texts[other])
    }


def keep(write: Write, notes: Sequence[Record]) -> bool:
    """Keep the notes beside one another, or a single one without its files. Returns whether that is new."""
    pairs = list(combinations(notes, 2)) or [(notes[0], notes[0])]
    known = kept_among(frozenset((one.pk, other.pk)) for one, other in pairs)
    new = [(one, other) for one, other in pairs if frozenset((one.pk, other.pk)) not in known]
    texts = _texts_of([note.pk for note in notes])
    for one, other in new:
        other_text = _paths_of([one.pk])[one.pk] if one.pk == other.pk else texts[other.pk]
        mark(write, one, other, _seal(texts[one.pk]), _seal(other_text))
    return bool(new)


def mark(write: Write, one: Record, other: Record, seal: str, other_seal: str) -> None:
    Kept.objects.filter(between(one, other)).delete()
    Kept.objects.create(note=one, other=other, seal=seal, other_seal=other_seal)
    write.event("kept", one.ref, target="" if one.pk == other.pk else other.ref)


def take_back(write: Write, one: Record, other: Record) -> bool:
    """Have the pair raised again. Returns whether it had been kept."""
    was_kept = bool(Kept.objects.filter(between(one, other)).delete()[0])
    if was_kept:
        write.event("unkept", one.ref, target="" if one.pk == other.pk else other.ref)
    return was_kept


def take_all_back(write: Write, may: Rights, note: Record) -> bool:
    marks = Kept.objects.filter(Q(note=note) | Q(other=note)).select_related("note", "other").order_by("pk")
    others = [mark.other if mark.note == note else mark.note for mark in marks]
    taken_back = [take_back(write, note, other) for other in others if may.writes(other.project_id)]
    return any(taken_back)


def between(one: Record, other: Record) -> Q:
    return Q(note=one, other=other) | Q(note=other, other=one)
