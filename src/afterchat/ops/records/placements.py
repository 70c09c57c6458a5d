"""Pinning and archiving a note, and naming the code that it is about."""

from afterchat.domain import limits
from afterchat.domain.tiers import Tier, on_the_page, page_bytes
from afterchat.errors import Refused
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core import consent
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records.tiers import is_pinned, mark_archived
from afterchat.store.ledger import Write
from afterchat.store.models import Placement, Record
from afterchat.store.models.records import LIVE_REPLACEMENT

_MOST_NAMED = 12


def tier_of(note: Record) -> str:
    """Give the tier that the note was put in, whether or not it has aged since."""
    return Placement.objects.filter(record=note).values_list("tier", flat=True).first() or "desk"


def _is_replaced(note: Record) -> bool:
    return note.links_in.filter(LIVE_REPLACEMENT).exists()


def set_tier(write: Write, note: Record, tier: Tier, *, is_asked_for: bool = False) -> None:
    was = tier_of(note)
    if tier == "pinned" and was != "pinned" and _is_replaced(note):
        raise Refused(f"{note.ref} has been replaced. Pin the note that replaces it.")
    # Asking for the desk also brings back one that has aged.
    if tier != was or (tier == "desk" and is_asked_for):
        place(write, note, tier)


def place(write: Write, note: Record, tier: Tier) -> None:
    was = tier_of(note)
    if "pinned" in (tier, was):
        consent.require_to_change_pinned(rights(write.caller))
    write.event("shelved", note.ref, tier=tier, tier_before=was)
    Placement.objects.update_or_create(record=note, defaults={"tier": tier.replace("desk", "")})
    if "archive" in (tier, was):
        mark_archived(note, tier == "archive")


def pass_pin_on(write: Write, new: Record, old: Record) -> None:
    """Move a replaced note's pin to its replacement, since every chat must know the correction."""
    if tier_of(old) != "pinned":
        return
    set_tier(write, old, "desk")
    if tier_of(new) == "pinned":
        return
    over = overflow(new)
    if tier_of(new) == "desk" and new.project_id == old.project_id and not _is_replaced(new) and not over:
        set_tier(write, new, "pinned")
        write.notices.append(f"{new.ref} is pinned in place of {old.ref}.")
    else:
        how = f"shorten it by {over:,} bytes, and pin it" if over else "pin it"
        write.notices.append(f"{old.ref} was pinned, and {new.ref} is not. To have it in every briefing, {how}.")


def tell_of_lost_pin(write: Write, deleted: Record) -> None:
    if tier_of(deleted) == "pinned":
        for old in deleted.links_out.filter(relation="supersedes").values_list("target__ref", flat=True)[:_MOST_NAMED]:
            how = PerFace(" with tier=pinned", cli=f" with `afterchat note edit {old} --tier pinned`", web="")
            write.notices.append(say("This note was pinned in place of {}. If that holds again, pin it{}.", old, how))


def size(note: Record) -> int:
    return len(on_the_page(note.ref, note.kind, note.title, note.body).encode()) + 1


def page(project: str) -> list[Record]:
    return list(Record.objects.live().filter(project=project).among(is_pinned()))


def overflow(note: Record) -> int:
    """Count the bytes by which the note would overflow its project's pinned page."""
    others = sum(size(one) for one in page(note.project_id) if one.pk != note.pk)
    return max(others + size(note) - page_bytes(note.project_id), 0)


def share_of_page(record: Record) -> tuple[str, int]:
    is_on_it = record.type == "note" and not record.deleted_at and tier_of(record) == "pinned"
    return record.project_id, size(record) if is_on_it else 0


def require_room(note: Record, *, unless_within: tuple[str, int] = ("", 0)) -> None:
    """Refuse a note that overflows the pinned page, unless it has not grown. An undo can leave a page too long."""
    project, share = share_of_page(note)
    project_before, share_before = unless_within
    if share <= (share_before if project_before == project else 0) or not (over := overflow(note)):
        return
    limit = page_bytes(project)
    start = f"Nothing was saved: {project}'s pinned notes may total {limit:,} bytes, and this would be {over:,} over."
    if size(note) > limit:
        how = PerFace(say(" ({})", Arg("tier", "desk")), web="")
        raise Refused(say("{} Pin a short note that refers to this one, and keep this one on the desk{}.", start, how))
    others = [one for one in page(project) if one.pk != note.pk]
    # Those that would be enough by themselves come first, the longest untouched leading.
    others.sort(key=lambda one: (size(one) < over, one.updated_at))
    named = "; ".join(f"{one.ref} ({size(one):,} bytes) {one.title[:60]}" for one in others[:_MOST_NAMED])
    unpin = PerFace(
        "unpin another with tier=desk",
        cli="unpin another with `afterchat note edit REF --tier desk`",
        web="unpin another by moving it to the desk",
    )
    raise Refused(say("{} Shorten the note, leave it unpinned, or first {}: {}.", start, unpin, named))


def paths_of(note: Record) -> list[str]:
    return Placement.objects.filter(record=note).values_list("paths", flat=True).first() or []


def take_over_paths(write: Write, note: Record, other: Record) -> bool:
    """Add another note's paths, each flagged as it was there. Returns whether there was room for them."""
    was = paths_of(note)
    added = [path for path in paths_of(other) if path not in was]
    if not added:
        return True
    if len(was) + len(added) > limits.NOTE_PATHS:
        return False
    theirs = Placement.objects.get(record=other)
    ours, _ = Placement.objects.get_or_create(record=note)
    ours.paths = was + added
    ours.digests |= {path: theirs.digests[path] for path in added if path in theirs.digests}
    if not was:
        ours.written_at = theirs.written_at
    ours.save()
    write.event("paths_named", note.ref, strings={"paths": ours.paths, "paths_before": was})
    return True


def set_paths(write: Write, may: Rights, note: Record, paths: list[str] | None) -> None:
    """Record that the note is true of these paths as they are now. None keeps the paths that it has."""
    was = paths_of(note)
    if not (was or paths):
        return
    now = was if paths is None else list(dict.fromkeys(paths))
    seen = write.caller.code if may.folder_project == note.project_id else {}
    digests = {path: seen[path] for path in now if path in seen}
    Placement.objects.update_or_create(
        record=note, defaults={"paths": now, "digests": digests, "written_at": write.now}
    )
    if paths is not None:
        write.event("paths_named", note.ref, strings={"paths": now, "paths_before": was})


def forget_digests(note: Record) -> None:
    """Forget which code the note was checked against, since an earlier text of it is back."""
    Placement.objects.filter(record=note).update(digests={}, written_at=note.created_at)
