from dataclasses import dataclass
from datetime import datetime

from afterchat.domain.caller import Caller
from afterchat.ops.core.access import Rights, rights, without_unaccepted
from afterchat.store.models import Channel, Event, Record
from afterchat.store.models.records import records_named

CLIENT = "notifications"
_BY_HAND = ("web", "cli")


@dataclass(frozen=True)
class Listener:
    """A channel's person, with the rights that they have now."""

    may: Rights
    since: datetime

    @classmethod
    def of(cls, channel: Channel) -> "Listener":
        # Anybody can make a project, and must not be able to wake the owner with it.
        may = without_unaccepted(rights(Caller(channel.person_id, CLIENT)), None)
        return cls(may, channel.created_at)

    def record(self, ref: str) -> Record | None:
        """Find a record, also if it has moved, unless it is deleted or out of the person's sight."""
        found = Record.objects.live().filter(pk__in=records_named([ref]).values(), purged_at=None).first()
        return found if found and self.may.reads(found.project_id) else None

    def did(self, event: Event, client: str | None) -> bool:
        """Whether it is their own deed. The harness also acts in their name."""
        return event.actor == self.may.person and client in _BY_HAND
