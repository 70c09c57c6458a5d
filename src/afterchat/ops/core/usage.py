"""Counting reads and calls. Each is a line appended to a file, so that it never waits for the store or for a flush."""

import json
import os
import re
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from afterchat import config
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, BadArgument, Unavailable, UnknownArgument, UnknownTool

# Stands among the tools for a briefing that was given, by any face.
BRIEFED = "(briefed)"
_FOLDED_FROM_BYTES = 256 * 1024
_MOST_TALLIES = 20_000
_BATCH = 500


def _journal() -> Path:
    return config.home() / "usage.log"


def _note(*words: str | int) -> None:
    with suppress(OSError):
        config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        file = os.open(_journal(), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(file, json.dumps(words).encode() + b"\n")
        finally:
            os.close(file)


def opened(record: int) -> None:
    _note(record, int(time.time()))


def offered(records: Iterable[int], moment: str) -> None:
    for record in records:
        _note(record, int(time.time()), moment)


def called(caller: Caller, tool: str, error: AfterchatError | None = None) -> None:
    _note(caller.actor[:64], caller.client[:100], re.sub(r"[^\w.()-]", "?", tool[:40], flags=re.ASCII), _mistake(error))


def _mistake(error: AfterchatError | None) -> str:
    """Name the kind of mistake. Its message is not kept, since that may quote what was sent."""
    match error:
        case None | Unavailable():
            return ""
        case UnknownTool():
            return "unknown tool"
        case UnknownArgument():
            could_be_a_name = error.name.isidentifier() and len(error.name) <= 30
            return f"unknown argument {error.name}" if could_be_a_name else "invalid"
        case BadArgument():
            return f"argument {error.name}"
    return error.code.replace("_", " ")


@contextmanager
def counted(caller: Caller, tool: str) -> Iterator[None]:
    try:
        yield
    except AfterchatError as error:
        called(caller, tool, error)
        raise
    called(caller, tool)


def fold_if_long() -> None:
    with suppress(OSError):
        if _journal().stat().st_size > _FOLDED_FROM_BYTES:
            fold()


def fold() -> None:
    """Move the journal's counts into the store. A file that was set aside and not finished is taken up next time."""
    from django.db import transaction

    from afterchat.store import engine

    with engine.lock_if_free("usage") as ours, suppress(OSError):
        if not ours:
            return
        with suppress(FileNotFoundError):
            _journal().rename(_journal().with_suffix(f".{uuid.uuid4().hex}.folding"))
        for file in sorted(config.home().glob("usage.*.folding"), key=os.path.getmtime):
            notes = list(_notes_in(file))
            with transaction.atomic():
                _add(Counter(notes))
                _add_offers([note for note in notes if isinstance(note[0], int) and len(note) > 1])
            file.unlink()


def _notes_in(file: Path) -> Iterator[tuple[Any, ...]]:
    for line in file.read_bytes().splitlines():
        with suppress(ValueError):  # A full disk can leave half a line.
            words = json.loads(line)
            if words and isinstance(words, list) and all(isinstance(word, str | int) for word in words):
                yield tuple(words)


def _add_offers(notes: list[tuple[Any, ...]]) -> None:
    """Go through offers and reads in their order. A read counts for its record's last offer, if that is recent."""
    from afterchat.store.batches import batched
    from afterchat.store.models import Offered, Record

    rows: dict[int, dict[str, Offered]] = {}
    for batch in batched({note[0] for note in notes}, _BATCH):
        rows |= {pk: {} for pk in Record.objects.filter(pk__in=batch).values_list("pk", flat=True)}
        for row in Offered.objects.filter(record__in=batch):
            rows[row.record_id][row.moment] = row
    for record, at, *moment in (note for note in notes if note[0] in rows):
        for row in rows[record].values():
            if not moment and row.waiting_since and at - row.waiting_since <= limits.OPENED_AFTER_S:
                row.opened += 1
            row.waiting_since = None
        if moment:
            row = rows[record].setdefault(moment[0], Offered(record_id=record, moment=moment[0]))
            row.count += 1
            row.waiting_since = at
    for by_moment in rows.values():
        for row in by_moment.values():
            row.save()


def _add(counts: Counter[tuple[Any, ...]]) -> None:
    from django.db.models import F

    from afterchat.store.batches import batched
    from afterchat.store.models import Opened, Record, Tally

    reads: Counter[int] = Counter()
    for key, times in counts.items():
        if len(key) <= 2 and isinstance(key[0], int):
            reads[key[0]] += times
    for batch in batched(reads, _BATCH):
        known = Record.objects.filter(pk__in=batch).values_list("pk", "opened__count")
        rows = [Opened(record_id=pk, count=(before or 0) + reads[pk]) for pk, before in known]
        Opened.objects.bulk_create(rows, update_conflicts=True, update_fields=["count"], unique_fields=["record"])
    has_room = Tally.objects.count() < _MOST_TALLIES
    for key, times in counts.items():
        if len(key) == 4:
            kind = dict(zip(("actor", "client", "tool", "mistake"), key, strict=True))
            if not Tally.objects.filter(**kind).update(count=F("count") + times) and has_room:
                Tally.objects.create(count=times, **kind)
