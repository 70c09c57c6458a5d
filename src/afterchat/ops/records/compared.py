"""Notes in the form in which they are compared: each one's title, the start of its body, and the vector of those."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce, Substr

from afterchat.domain.vocabulary import RULE_KINDS
from afterchat.ops.indexing import embedding
from afterchat.search import chunks
from afterchat.search.analysis import Analysed
from afterchat.search.subjects import Note
from afterchat.store.models import Chunk, Record, Vector
from afterchat.store.prepared import Prepared

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Model
    from afterchat.search.meaning.model import Vector as Array

# Two of these on one subject may contradict each other.
DECIDING_KINDS = ("decision", *RULE_KINDS)
_TELLING_CHARS = 40


def _with_first_chunks(ids: Collection[int]) -> QuerySet[Record, Any]:
    # A first passage that was edited is a newer row than the others.
    own = Chunk.objects.filter(record=OuterRef("pk")).order_by("pk").values("pk")
    with_starts = own.alias(start=Substr("text", 1, _TELLING_CHARS))
    at_the_start = with_starts.filter(start=Substr(OuterRef("body"), 1, _TELLING_CHARS))
    first = Coalesce(Subquery(at_the_start[:1]), Subquery(own[:1]))
    found = Record.objects.filter(pk__in=ids).order_by("pk")
    return found.values_list("pk", "title", Substr("body", 1, chunks.SIZE), "kind", first)


_rows = Prepared(_with_first_chunks)
_passages = Prepared(lambda ids: Chunk.objects.filter(pk__in=ids).values_list("pk", "terms", "length", "language"))
_vectors = Prepared(lambda ids, space: Vector.objects.filter(chunk__in=ids, space=space).values_list("chunk", "packed"))


def notes(ids: Collection[int], model: "Model | None") -> list[Note]:
    """Load the notes, in the order of their ids. Nothing is embedded: one with no stored vector has none."""
    rows = _rows(ids)
    found = [Note(pk, title, text, kind in DECIDING_KINDS) for pk, title, text, kind, _ in rows]
    note_with = {row[-1]: note for row, note in zip(rows, found, strict=True) if row[-1]}
    for chunk, terms, length, language in _passages(list(note_with)):
        note_with[chunk].indexed = Analysed(terms=terms.split(), length=length, language=language)
    space = embedding.stored_space(model.key) if model else None
    if model and space and space.dimensions == model.dimensions:
        from afterchat.search.meaning.matrix import unpack

        stored = _vectors(list(note_with), space.pk)
        vectors = unpack([bytes(packed) for _, packed in stored], space.dimensions)
        give_vectors([note_with[chunk] for chunk, _ in stored], vectors, model)
    return found


def give_vectors(found: Sequence[Note], vectors: "Array", model: "Model") -> None:
    import numpy as np

    for note, vector in zip(found, vectors, strict=True):
        # A text that the model would not take is stored as zeros.
        if vector.any():
            note.vector = vector
            note.is_from_modernbert = model.has_tokens
            note.zero = float(model.closeness(vector, np.zeros(1, np.float32))[0])
