"""Settling what `tidy` lists, in one step."""

from itertools import combinations

from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Invalid
from afterchat.messages import Arg, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import absorbing, keeping, links, notes, placements
from afterchat.schemas.notes import UpdateNote
from afterchat.schemas.tidy import Settle, Settled
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Link, Record


def settle(caller: Caller, args: Settle) -> Settled:
    """Replace notes with the first, merge them into it, or keep all as they are. `reopen` takes any of that back."""
    with writing(caller) as write:
        may = rights(caller)
        named = [lookup.live_record(may, ref, "note", role="notes") for ref in args.notes]
        for note in named:
            may.require_write(note.project_id)
        _require_read(named, args.if_revisions)
        first, *others = dict.fromkeys(named)
        refs = [other.ref for other in others]
        events_before = write.head.number
        if args.how == "reopen":
            _reopen(write, may, [first, *others])
        elif args.how == "keep":
            notes.update_note(caller, UpdateNote(ref=first.ref, keep=refs or [first.ref]))
        elif not others:
            raise Invalid(f"To {args.how} takes two notes or more: first the one that stays, then the others.")
        elif args.how == "merge":
            notes.update_note(caller, UpdateNote(ref=first.ref, merge=refs))
        else:
            notes.require_unsettled(may, first, others)
            notes.update_note(caller, UpdateNote(ref=first.ref, supersedes=refs))
        is_changed = write.head.number > events_before
        return Settled(how=args.how, notes=[first.ref, *refs], changed=is_changed, notices=write.notices)


def _require_read(named: list[Record], read: list[int]) -> None:
    if read and len(read) != len(named):
        raise Invalid(say("{} takes one revision for each of the notes, in their order.", Arg("if_revisions")))
    for note, revision in zip(named, read, strict=False):
        if note.revision != revision:
            raise Conflict(f"{note.ref} has been edited since you read it. Nothing was saved: read it again.")


def _reopen(write: Write, may: Rights, named: list[Record]) -> None:
    for one, other in list(combinations(named, 2)) or [(named[0], named[0])]:
        keeping.take_back(write, one, other)
    replacing = Link.objects.filter(relation="supersedes", source__in=named, target__in=named)
    for link in replacing.select_related("source", "target"):
        if absorbing.heading(link.target) in link.source.body:
            write.notices.append(f"{link.source.ref} still has the text of {link.target.ref}. Edit it to remove that.")
        if placements.tier_of(link.source) == "pinned":
            write.notices.append(f"{link.source.ref} stays pinned, and {link.target.ref} is not.")
    links.remove(write, may, replacing)
