"""Indexing a file's text, in batches that are short, and that any process can go on with."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import F, QuerySet

from afterchat.content.text import Text, shown, whole_characters
from afterchat.domain.citations import Range
from afterchat.ops.indexing.repair import UPKEEP
from afterchat.search import blocks as block_terms
from afterchat.search import chunks
from afterchat.store import texts
from afterchat.store.index import blocks, words, writer
from afterchat.store.ledger import writing
from afterchat.store.models import Block, Chunk, File, Part
from afterchat.store.upgrade import require_current_schema

_CHUNKED_AT_ONCE = 8 * 1024
# Writing so many terms holds the lock for about as long as an ordinary write does.
_BATCH_CHARS = 60_000
_LEAD_BYTES = 256
_BATCH_PARTS = 200
_REMOVED_AT_ONCE = 4


@dataclass
class _Batch:
    next_part: int | None
    indexed_to: int
    chunks: list[Chunk] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    languages: set[str] = field(default_factory=set)
    size: int = 0


def behind() -> QuerySet[File]:
    return File.objects.filter(next_part__isnull=False)


def index(pk: int, until: float = math.inf, between: Callable[[File], object] = lambda _: None) -> bool:
    """Go on with one file, until the monotonic clock says `until`. Returns whether it is complete.

    `between` is called often, and never with a lock held.
    """
    while file := behind().select_related("record").filter(pk=pk).first():
        if time.monotonic() > until:
            return False
        if file.next_part == -1:
            with transaction.atomic():
                if _as_read(file).update(indexed_to=0) and not blocks.remove_some(pk, _REMOVED_AT_ONCE):
                    _as_read(file).update(next_part=0)
            between(file)
            continue
        with texts.opened(file) as text:
            batch = _Batch(file.next_part, file.indexed_to)
            for _ in _fill(batch, file, text):
                between(file)
                if batch.size >= _BATCH_CHARS:
                    break
        _write(file, batch)
    return True


def _fill(batch: _Batch, file: File, text: Text) -> Iterator[None]:
    parts = list(file.parts.filter(number__gte=file.next_part or 0).order_by("number")[:_BATCH_PARTS])
    for part in parts:
        lines = texts.Lines(text, part)
        batch.indexed_to = max(batch.indexed_to, part.start)
        if part.name and part.start == part.end:
            _add_block(batch, file, lines)  # So that a member without text is found by its name.
        while True:
            if batch.indexed_to < min(part.end, part.meaning_end):
                _add_chunks(batch, file, lines)
            elif batch.indexed_to < part.end:
                _add_block(batch, file, lines)
            is_done = batch.indexed_to >= part.end
            if is_done:
                batch.next_part = part.number + 1
            yield
            if is_done:
                break
    if len(parts) < _BATCH_PARTS:
        batch.next_part = None


def _add_chunks(batch: _Batch, file: File, lines: texts.Lines) -> None:
    part = lines.part
    start = batch.indexed_to
    page = lines.page_at(start)
    page_start, end = lines.span(Range("p", page, page) if page else None)
    before = lines.text.read(max(start - _LEAD_BYTES, page_start), start)
    data = lines.text.stretch(start, end, _CHUNKED_AT_ONCE)
    lead = before.decode(errors="surrogateescape")
    letters = data.decode(errors="surrogateescape")
    spans = list(chunks.spans(letters))
    # The last was cut where the stretch ends, and not where it would be best. It begins the next stretch.
    is_cut = start + len(data) < end and len(spans) > 1
    for first, last in spans[: -1 if is_cut else None]:
        place, passage = located(lines, start - len(before), lead + letters, len(lead) + first, len(lead) + last)
        chunk = writer.text_chunk(file.record, part.name, chunks.Passage(passage, passage), place)
        batch.chunks.append(chunk)
        batch.size += len(chunk.terms) + len(chunk.text)
    batch.indexed_to += len(_raw(letters[: spans[-1][0]])) if is_cut else len(data)


def _raw(letters: str) -> bytes:
    return letters.encode(errors="surrogateescape")


def located(lines: texts.Lines, offset: int, letters: str, start: int, end: int) -> tuple[str, str]:
    """Give the place and the words of a passage in `letters`, which stand at `offset`.

    It takes in the few words before it that it is indexed with, so that whatever finds it is in what it cites.
    """
    words = chunks.passage(letters, start, end).indexed.lstrip("\r\n")
    first = offset + len(_raw(letters[: end - len(words)]))
    data = _raw(words.rstrip())
    return lines.place_of(first, first + len(data)), shown(data).strip()


def _add_block(batch: _Batch, file: File, lines: texts.Lines) -> None:
    part = lines.part
    start = batch.indexed_to
    end = start + len(lines.text.stretch(start, part.end, block_terms.SIZE))
    terms, language = block_terms.analyse(f"{part.name}\n{shown(with_overlap(lines.text, part, start, end))}")
    block = Block(record=file.record, part=part.number, start=start, end=end, terms=" ".join(sorted(terms)))
    batch.blocks.append(block)
    batch.size += len(block.terms)
    batch.languages.add(language[:16])
    batch.indexed_to = end


def with_overlap(text: Text, part: Part, start: int, end: int) -> bytes:
    return whole_characters(text.read(start, min(end + block_terms.OVERLAP, part.end)))


def _as_read(file: File) -> QuerySet[File]:
    """Select the file, unless another process has gone on meanwhile, or the text was replaced or purged."""
    same = {name: getattr(file, name) for name in ("pk", "text_sha256", "next_part", "indexed_to", "index_rows")}
    return File.objects.filter(**same)


def _write(file: File, batch: _Batch) -> None:
    is_shared = bool(batch.chunks or batch.languages - set(words.state().languages))
    # Blocks touch nothing that other writers do, so on PostgreSQL they need not hold those off.
    with writing(UPKEEP) if is_shared else transaction.atomic():
        require_current_schema()
        rows = F("index_rows") + len(batch.chunks) + len(batch.blocks)
        if _as_read(file).update(next_part=batch.next_part, indexed_to=batch.indexed_to, index_rows=rows):
            writer.write_chunks(batch.chunks)
            blocks.add(batch.blocks)
            if is_shared:
                writer.count(0, 0, batch.languages)
