"""The one way to change the store."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from django.db import transaction
from django.utils import timezone

from afterchat.domain import events
from afterchat.domain.caller import Caller
from afterchat.store import bindings, engine, hashing, latest_rights
from afterchat.store.models import Event, EventStrings, Head
from afterchat.store.saving import insert, new
from afterchat.store.upgrade import require_current_schema
from afterchat.warm import sides

# How long a bulk job keeps other writers waiting at a time.
TURN_S = 0.1
T = TypeVar("T")
_enclosing: ContextVar["Write | None"] = ContextVar("write", default=None)


@dataclass
class Write:
    caller: Caller
    head: Head
    now: datetime
    # What the caller should be told besides the result.
    notices: list[str] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)
    _began: float = field(default_factory=time.monotonic)
    _has_worked: bool = False
    _held: list[EventStrings] | None = None

    def share_of(self, left: deque[T]) -> Iterator[T]:
        """Take a bulk job's next items, until this transaction has had its time. It gets at least one."""
        while left and not (self._has_worked and time.monotonic() - self._began >= TURN_S):
            self._has_worked = True
            yield left.popleft()

    @contextmanager
    def events_in_bulk(self) -> Iterator[None]:
        """Insert this block's events together at its end. Nothing in the block may read them."""
        held: list[EventStrings] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
        insert([strings.event for strings in held])
        insert(held)

    @cached_property
    def _checkout_project(self) -> str | None:
        return bindings.project_of(self.caller.checkout)

    def event(
        self, kind: str, ref: str = "", /, *, target: str = "", strings: dict[str, object] | None = None, **facts: Any
    ) -> None:
        """Append to the ledger. `ref` is a record's or a project's, or empty for what concerns the whole store."""
        if fault := events.fault(kind, facts):
            raise ValueError(f"Not an event: {fault}.")
        strings = {"client": self.caller.client, **(strings or {})}
        git = None
        checkout = self.caller.checkout
        if checkout and (state := checkout.facts):
            git = {"project": self._checkout_project, "head": state.head, "changed_count": state.changed_count}
            if checkout.is_reported:
                git["reported"] = True
            strings |= {"branch": state.branch, "changed": list(state.changed)}
        salted: dict[str, list[Any]] = {name: [hashing.new_salt(), value] for name, value in strings.items()}
        event = new(
            Event,
            number=self.head.number + 1,
            encoding=hashing.ENCODING,
            time=self.now,
            actor=self.caller.actor,
            as_owner=self.caller.consent == "as_owner",
            kind=kind,
            project=ref.partition("-")[0],
            ref=ref,
            target=target,
            facts=facts,
            git=git,
            digests={name: hashing.digest(salt, value) for name, (salt, value) in salted.items()},
            previous_hash=self.head.hash,
        )
        event.hash = hashing.event_hash(event)
        its_strings = new(EventStrings, event=event, salted=salted)
        if self._held is None:
            insert([event])
            insert([its_strings])
        else:
            self._held.append(its_strings)
        self.kinds.add(kind)
        self.head.number, self.head.hash = event.number, event.hash


@contextmanager
def writing(caller: Caller) -> Iterator[Write]:
    """One durable transaction for a change and its events, with every other writer held off.

    Whatever decides the change must be read inside it. Keep git, files and the network outside. An inner `writing`
    joins the outer one.
    """
    if enclosing := _enclosing.get():
        yield enclosing
        return
    with transaction.atomic():
        engine.queue_to_write()
        # On PostgreSQL, a migration holds writers off by this row, whichever version they run.
        head = Head.objects.select_for_update().get()
        require_current_schema()
        write = Write(caller, head, timezone.now())
        token = _enclosing.set(write)
        try:
            yield write
        finally:
            _enclosing.reset(token)
        sides.require_the_caller()
        if write.kinds:
            head.save(update_fields=["number", "hash"])
            latest_rights.follow(write.kinds)
