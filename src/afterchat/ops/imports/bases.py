"""What was last imported of a record, against which both sides' changes are told.

It is stored as a digest of each field, and of each element of a list, so that a purge has no copy to miss. The values
are found again among the record's revisions. With none stored, the base is the revision that the import made.
"""

from typing import Any

from afterchat.domain import long_texts
from afterchat.domain.field_merging import LISTS
from afterchat.ops.imports import standings
from afterchat.ops.records.origins import digest, digests, plain_state
from afterchat.store import splices
from afterchat.store.models import Origin
from afterchat.store.splices import State


class Base:
    def __init__(self, origin: Origin) -> None:
        record = origin.record
        # The number of the first revision that has each value, by the field's name and the value's digest.
        self.revisions: dict[tuple[str, str], int] = {}
        self.digests: dict[str, Any] = dict(origin.base or {})
        self._values: dict[str, Any] = {}
        last_imported = standings.applied(origin).revision
        for number, stored in enumerate(splices.states(record, record.revision), 1):
            state = plain_state(stored)
            if origin.base is None and number == 1:
                self.move_to(state)
            elif origin.base is None and number == last_imported:
                self.move_to({name: state[name] for name in ("title", "body")})
            for name in (*long_texts.names_of(record.type), "title"):
                mark = digest(state[name])
                self.revisions.setdefault((name, mark), number)
                if mark == self.digests.get(name):
                    self._values[mark] = state[name]

    def move_to(self, fields: State) -> None:
        self.digests |= digests(fields)

    def values(self, ours: State, theirs: State) -> State:
        """Give the fields. A value that nobody has any more is stood in for by its digest, or left out if a text."""
        known = dict(self._values)
        for name, value in (*ours.items(), *theirs.items()):
            known |= {digest(one): one for one in (value if name in LISTS else [value])}
        found = {}
        for name, mark in self.digests.items():
            if name in LISTS:
                found[name] = [known.get(one, one) for one in mark]
            elif mark in known or name not in long_texts.NAMES:
                found[name] = known.get(mark, mark)
        return found
