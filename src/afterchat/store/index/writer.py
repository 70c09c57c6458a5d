"""Keeping the index level with the records. Call all of it inside `writing`."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from afterchat.search import analysis, chunks
from afterchat.store import saving
from afterchat.store.batches import batched
from afterchat.store.index import words
from afterchat.store.index.memory import memory
from afterchat.store.models import Chunk, Entry, File, Origin, Record, Tag

# Raise it whenever analysis or chunking gives other terms. Records in an older version are indexed again.
VERSION = 2
_BATCH = 500
_Row = TypeVar("_Row", Entry, Chunk)
# Each finish has nearly the same ones, and they would be found in place of what it says.
_CHECK_LINE = re.compile(r"\n+^\[(?:pass|unchecked)\] .*", re.MULTILINE)
# A note's kind is among its words, so that "what did we decide" leans towards decisions.
_KIND_WORDS = {"note": "", "decision": "decision decided"}


class _Source(NamedTuple):
    title: str
    labels: str
    passage: chunks.Passage
    entry: int | None
    place: str | None = None

    def digest(self) -> str:
        content = repr((self.title, self.labels, *self.passage, self.entry)).encode()
        return hashlib.blake2b(content, digest_size=16).hexdigest()


def index_new(record: Record, old_id: str = "") -> None:
    index_all_new([(record, old_id)])


def index_all_new(records: Sequence[tuple[Record, str]]) -> None:
    """Index new records, each given with the id that it had in another tool."""
    new = []
    for record, old_id in records:
        new += [_chunk(record, source) for source in dict.fromkeys(_own_sources(record, old_id))]
    write_chunks(new)
    _add_tags(record for record, _ in records)


def index_entry(entry: Entry) -> None:
    index_entries([entry])


def index_entries(entries: Iterable[Entry]) -> None:
    new = []
    for entry in entries:
        new += [_chunk(entry.record, source) for source in dict.fromkeys(_entry_sources(entry.record, entry))]
    write_chunks(new)


def index_again(record: Record, *, checking: bool = False) -> None:
    """Index a changed record. Only the passages that differ are analysed and written, so a small edit is cheap.

    With `checking`, the others are analysed too, and mended in place, which keeps their vectors.
    """
    _index_batch_again([record], checking=checking)


def index_all_again(records: Sequence[Record]) -> None:
    """Like `index_again`, for many records in a few statements."""
    for batch in batched(records, _BATCH):
        _index_batch_again(batch, checking=False)


def _index_batch_again(records: Sequence[Record], *, checking: bool) -> None:
    ids = [record.pk for record in records]
    old_ids = dict(Origin.objects.filter(record__in=ids).order_by("-pk").values_list("record", "source_id"))
    entries = _by_record(Entry.objects.filter(record__in=ids))
    stored = _by_record(Chunk.objects.filter(record__in=ids, place=None).only("digest", "record"))
    new = []
    stale = []
    for record in records:
        sources = list(_own_sources(record, old_ids.get(record.pk, "")))
        for entry in entries[record.pk]:
            sources += _entry_sources(record, entry)
        wanted = {} if record.purged_at else {source.digest(): source for source in sources}
        is_checked = checking or record.index_version < VERSION
        for chunk in record.chunks.filter(place=None) if is_checked else stored[record.pk]:
            if not (source := wanted.pop(chunk.digest, None)):
                stale.append(chunk.pk)
            elif is_checked:
                _mend(chunk, _chunk(record, source))
        new += [_chunk(record, source) for source in wanted.values()]
    write_chunks(new, stale)
    Tag.objects.filter(record__in=ids).delete()
    _add_tags(records)
    for record in records:
        is_outdated = record.index_version < VERSION
        if record.type == "file" and (is_outdated or (checking and _has_lost_rows(record))):
            start_text_again(record)
        if is_outdated:
            record.index_version = VERSION
            record.save(update_fields=["index_version"])


def _by_record(rows: Iterable[_Row]) -> defaultdict[int, list[_Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.record_id].append(row)
    return found


def _has_lost_rows(record: Record) -> bool:
    rows = record.chunks.exclude(place=None).count() + record.blocks.count()
    return File.objects.filter(record=record).exclude(index_rows=rows).exists()


def start_text_again(record: Record) -> None:
    """Drop a file's passages, and leave its text to be indexed in batches. Its old blocks go in batches too."""
    write_chunks([], list(record.chunks.exclude(place=None).values_list("pk", flat=True)))
    File.objects.filter(record=record).update(next_part=-1 if record.blocks.exists() else 0, indexed_to=0, index_rows=0)


def text_chunk(record: Record, member: str, passage: chunks.Passage, place: str) -> Chunk:
    """An unsaved chunk of a file's text; it needs no lock. It lacks the file's name, so a rename leaves it alone."""
    return _chunk(record, _Source(member, "", passage, None, place))


def _own_sources(record: Record, old_id: str) -> Iterator[_Source]:
    passages = list(chunks.split("\n".join(record.texts()))) or [chunks.Passage("", "")]
    labels = [*record.tags, old_id, _KIND_WORDS.get(record.kind, record.kind)]
    yield _Source(record.title, " ".join(labels), passages[0], None)
    yield from (_Source(record.title, "", passage, None) for passage in passages[1:])


def _entry_sources(record: Record, entry: Entry) -> Iterator[_Source]:
    # Instructions are for one run. Found later, they would pass for what still holds.
    text = "" if entry.kind == "instructions" else entry.text
    if entry.kind == "finish":
        text = _CHECK_LINE.sub("", text)
    return (_Source(record.title, "", passage, entry.number) for passage in chunks.split(text))


def _add_tags(records: Iterable[Record]) -> None:
    saving.insert([saving.new(Tag, record=record, name=name) for record in records for name in record.tags])


def write_chunks(new: Sequence[Chunk], removed: Sequence[int] = ()) -> None:
    if not new and not removed:
        return
    more_words = sum(chunk.length for chunk in new)
    for batch in batched(removed, _BATCH):
        old = Chunk.objects.filter(pk__in=batch)
        rows = list(old.values_list("pk", "terms", "length"))
        words.backend().remove((pk, terms) for pk, terms, _ in rows)
        more_words -= sum(length for _, _, length in rows)
        old.delete()
    saving.insert(new)
    words.backend().add((chunk.pk, chunk.terms) for chunk in new)
    count(len(new) - len(removed), more_words, (chunk.language for chunk in new))
    memory().wrote = True


def _mend(chunk: Chunk, right: Chunk) -> None:
    fields = {name: getattr(right, name) for name in ("terms", "length", "language", "text")}
    if any(getattr(chunk, name) != value for name, value in fields.items()):
        words.backend().remove([(chunk.pk, chunk.terms)])
        Chunk.objects.filter(pk=chunk.pk).update(**fields)
        words.backend().add([(chunk.pk, right.terms)])
        count(0, right.length - chunk.length, [right.language])


def count(more_chunks: int, more_words: int, languages: Iterable[str]) -> None:
    state = words.state()
    state.chunks += more_chunks
    state.words += more_words
    state.languages = sorted({*state.languages, *languages})
    if state._state.adding:
        state.save()
    else:
        saving.update(state)


def _chunk(record: Record, source: _Source) -> Chunk:
    analysed = analysis.analyse(source.passage.indexed, source.title, source.labels)
    return saving.new(
        Chunk,
        record=record,
        entry=source.entry,
        length=analysed.length,
        language=analysed.language[:16],
        digest=source.digest(),
        terms=" ".join(analysed.terms),
        text=source.passage.text,
        place=source.place,
    )
