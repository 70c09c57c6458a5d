"""How far the ledger is known to be valid, so that a routine check reads only what is new.

What is recorded is never taken on trust. It counts only while the ledger has that event with that hash, the guards
have stood untouched since, and no check has found a fault. Otherwise a routine check reads everything.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from django.db import DatabaseError, transaction
from django.utils import timezone

from afterchat import config
from afterchat.store import engine, validation
from afterchat.store.models import Entry, Event, Head, Setting

SETTING = "validated_head"
# A ledger of up to so many events is always read whole, and only a fault is recorded of it.
READ_WHOLE = 2000
# So many old events are read again by each routine check, round and round.
RECHECKED = 1000
_PATIENCE_S = 0.3
_PATIENCE_FOR_A_FAULT_S = 5


class Checked(NamedTuple):
    """What a check has found. The rest is of a routine one that did not read everything."""

    fault: str | None
    after: int = 0
    rechecked: int = 0
    all_read_at: datetime | None = None
    # Of a check of some events: what an earlier one found, if no whole check has passed since.
    earlier_fault: str | None = None


@dataclass(frozen=True)
class _Known:
    number: int
    hash: str
    guards: str
    last_entry: int
    # Every event has been read at this time or later.
    all_read_at: str
    round_began_at: str
    rechecked_to: int = 0


@dataclass(frozen=True)
class _State:
    # How many have been found. A check records nothing if another has found one while it ran.
    faults: int = 0
    known: _Known | None = None
    # The last one that was found, until a whole check passes.
    fault: str | None = None


def whole(head: Head) -> Checked:
    """Check everything up to the head, and record the outcome."""
    before = _stored()
    noted_at = _fault_noted_at()
    known = _about_to_know(head)
    if fault := validation.first_fault(head):
        return _found(fault)
    is_long = head.number > READ_WHOLE
    if is_long or before.fault or noted_at:
        passed = _State(before.faults, known if is_long else None)
        is_saved = _change(lambda state: passed if state.faults == before.faults else state)
        if is_saved and noted_at and noted_at == _fault_noted_at():
            with suppress(OSError):
                _fault_note().unlink()
    return Checked(None)


def part(head: Head, after: int, last: int | None) -> Checked:
    """Check some events. That proves nothing of the others, so only a fault is recorded."""
    if fault := validation.first_fault(head, after, last):
        return _found(fault)
    noted = "An earlier check found damage." if _fault_noted_at() else None
    return Checked(None, earlier_fault=_stored().fault or noted)


def routine(head: Head) -> Checked:
    """Check the events since the recorded head, and a stretch of old ones. It brings `head` up to date."""
    state = _stored()
    # Or another check might just have recorded a later one.
    head.refresh_from_db()
    ours = _about_to_know(head)
    known = state.known
    if head.number <= READ_WHOLE or not known or not _still_holds(known, ours):
        return whole(head)

    start = known.rechecked_to
    end = min(start + RECHECKED, known.number)
    fault = (
        validation.first_fault(head, start, end)
        or validation.first_fault(head, known.number)
        or validation.unrecorded_entry_among(start, end)
        or validation.unrecorded_entry_among(known.last_entry, ours.last_entry)
    )
    if fault:
        return _found(fault)

    if end == known.number:
        ours = replace(ours, all_read_at=known.round_began_at)
    else:
        ours = replace(ours, all_read_at=known.all_read_at, round_began_at=known.round_began_at, rechecked_to=end)
    is_saved = _change(lambda now: replace(now, known=ours) if now == state else now)
    if not is_saved and not os.access(config.home(), os.W_OK):
        # Then an earlier check could not have left word of a fault either.
        return whole(head)
    return Checked(None, known.number, end - start, datetime.fromisoformat(ours.all_read_at))


def start_afresh(head: Head, *, is_valid: bool) -> None:
    """Record the outcome of a restore's check, in its transaction. What the copy had recorded says nothing now."""
    Setting.objects.filter(name=SETTING).delete()
    if is_valid and head.number > READ_WHOLE:
        Setting.objects.create(name=SETTING, value=asdict(_State(known=_about_to_know(head))))
    if not is_valid:
        fault = "The backup that this store was restored from was damaged."
        Setting.objects.create(name=SETTING, value=asdict(_State(1, fault=fault)))


def _about_to_know(head: Head) -> _Known:
    """Say what a check that begins now will have proved, if it finds nothing."""
    now = timezone.now().isoformat()
    last_entry = Entry.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    return _Known(head.number, head.hash, engine.state_of_the_guards(), last_entry, now, now)


def _still_holds(known: _Known, now: _Known) -> bool:
    if _fault_noted_at() or not now.guards or known.guards != now.guards:
        return False
    return known.number <= now.number and Event.objects.filter(number=known.number, hash=known.hash).exists()


def _found(fault: str) -> Checked:
    """Drop what is recorded, so that every check reads everything until one finds nothing wrong."""
    if not _change(lambda state: _State(state.faults + 1, fault=fault), _PATIENCE_FOR_A_FAULT_S):
        with suppress(OSError):
            config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
            _fault_note().touch(mode=0o600)
    return Checked(fault)


def _fault_note() -> Path:
    """It stands for a fault that the database could not take, being busy or read-only."""
    return config.home() / "ledger.fault"


def _fault_noted_at() -> int | None:
    try:
        return _fault_note().stat().st_mtime_ns
    except OSError:
        return None


def _stored() -> _State:
    try:
        return _parsed(Setting.objects.filter(name=SETTING).values_list("value", flat=True).first())
    except Exception as error:
        if not validation.is_unparsable(error):
            raise
        return _State()


def _parsed(value: Any) -> _State:
    faults = int(value["faults"])
    if not value["known"]:
        return _State(faults, fault=value.get("fault"))
    known = _Known(**value["known"])
    times = [datetime.fromisoformat(time) for time in (known.all_read_at, known.round_began_at)]
    is_sound = all(time.tzinfo for time in times) and 0 <= known.rechecked_to < known.number and known.last_entry >= 0
    return _State(faults, known if is_sound else None)


def _change(changed: Callable[[_State], _State], patience_s: float = _PATIENCE_S) -> bool:
    """Replace the state with what follows from it. False if the store could not be written."""
    with suppress(DatabaseError), engine.unless_busy(patience_s):
        with transaction.atomic():
            engine.queue_to_write()
            row = Setting(name=SETTING, value=asdict(changed(_stored())))
            row.save()
        return True
    return False
