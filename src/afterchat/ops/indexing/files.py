"""Indexing a file's text, in batches that are short, and that any process can go on with."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import F, QuerySet

from afterchat.content.text import Text, shown, whole_characters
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
            for _ in _filling(batch, file, text):
                between(file)
                if batch.size >= _BATCH_CHARS:
                    break
        _write(file, batch)
    return True


def _filling(batch: _Batch, file: File, text: Text) -> Iterator[None]:
    parts = list(file.parts.filter(number__gte=file.next_part or 0).order_by("number")[:_BATCH_PARTS])
    for part in parts:
        lines = texts.Lines(text, part)
        batch.indexed_to = max(batch.indexed_to, part.start)
        if part.name and part.start == part.end:
            _add_block(batch, file, lines)  # So that a member without text is found by its name.
        while True:
            if batch.indexed_to < part.end:
                (_add_chunks if batch.indexed_to < part.meaning_end else _add_block)(batch, file, lines)
            if is_done := batch.indexed_to >= part.end:
                batch.next_part = part.number + 1
            yield
            if is_done:
                break
    if len(parts) < _BATCH_PARTS:
        batch.next_part = None


def _add_chunks(batch: _Batch, file: File, lines: texts.Lines) -> None:
    part, start = lines.part, batch.indexed_to
    page = lines.page_at(start)
    end = lines.start_of("p", page + 1) if page else part.end
    data = lines.text.stretch(start, end, _CHUNKED_AT_ONCE)
    before = shown(lines.text.read(max(start - 60, part.start), start))
    passages = list(passages_in(data, before))
    # The last was cut where the stretch ends, and not where it would be best. It begins the next stretch.
    is_cut = start + len(data) < end and len(passages) > 1
    for first, last, passage in passages[: -1 if is_cut else None]:
        chunk = writer.text_chunk(file.record, part.name, passage, lines.place_of(start + first, start + last))
        batch.chunks.append(chunk)
        batch.size += len(chunk.terms) + len(chunk.text)
    batch.indexed_to += passages[-1][0] if is_cut else len(data)


def passages_in(data: bytes, before: str = "") -> Iterator[tuple[int, int, chunks.Passage]]:
    """Each with where it starts and ends in `data`."""
    letters = data.decode(errors="surrogateescape")
    for start, end in chunks.spans(letters):
        yield located(letters, start, end, before)


def located(letters: str, start: int, end: int, before: str = "") -> tuple[int, int, chunks.Passage]:
    def raw(text: str) -> bytes:
        return text.encode(errors="surrogateescape")

    lead, own = before + shown(raw(letters[max(start - 100, 0) : start])), letters[start:end]
    first = len(raw(letters[: start + len(own) - len(own.lstrip("\r\n"))]))
    whole = lead + shown(raw(own))
    return first, len(raw(letters[:start] + own.rstrip())), chunks.passage(whole, len(lead), len(whole))


def _add_block(batch: _Batch, file: File, lines: texts.Lines) -> None:
    part, start = lines.part, batch.indexed_to
    end = start + len(lines.text.stretch(start, part.end, block_terms.SIZE))
    terms, language = block_terms.analyse(f"{part.name}\n{shown(with_overlap(lines.text, part, start, end))}")
    batch.blocks.append(
        Block(record=file.record, part=part.number, start=start, end=end, terms=" ".join(sorted(terms)))
    )
    batch.size += len(batch.blocks[-1].terms)
    batch.languages.add(language[:16])
    batch.indexed_to = end


def with_overlap(text: Text, part: Part, start: int, end: int) -> bytes:
    return whole_characters(text.read(start, min(end + block_terms.OVERLAP, part.end)))


def _as_read(file: File) -> QuerySet[File]:
    """Empty if another process has gone on meanwhile, or the text was replaced or purged."""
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
