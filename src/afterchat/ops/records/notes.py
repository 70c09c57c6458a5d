from collections.abc import Sequence

from afterchat.domain import long_texts
from afterchat.domain.caller import Caller
from afterchat.domain.limits import DESK_DAYS, TAGS
from afterchat.domain.vocabulary import RULE_KINDS
from afterchat.errors import Conflict, Refused
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import (
    absorbing,
    answers,
    checkboxes,
    describe,
    editing,
    keeping,
    links,
    placements,
    reliance,
    similar,
)
from afterchat.schemas.fields import within_text_limit
from afterchat.schemas.notes import CreateNote, UpdateNote
from afterchat.schemas.records import Saved
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Record
from afterchat.store.models.records import LIVE_REPLACEMENT


def create_note(caller: Caller, args: CreateNote) -> Saved:
    """Create a note. One that supersedes others and is given no tags takes their tags."""
    with writing(caller) as write:
        may = rights(caller)
        project = lookup.project_to_write(may, args.project)
        mark = editing.fingerprint(write, project, args)
        if first := editing.repeat(write, may, project, mark):
            return first
        fields = args.model_dump(include={"title", "kind", *long_texts.names_of("note")})
        tags = editing.with_tags(args.tags or _inherited_tags(may, project.key, args))
        note = editing.new(write, project, "note", fingerprint=mark, tags=tags, **fields)
        similar.prepare(note)
        editing.create(write, may, note)
        _supersede(write, may, note, args.supersedes)
        links.add_refs(write, may, note, "related", args.link)
        if args.tier:
            placements.set_tier(write, note, args.tier)
            placements.require_room(note)
        if args.paths:
            placements.set_paths(write, may, note, args.paths)
        if "[ ]" in note.written():
            checkboxes.count(note)
        saved = describe.saved(write, may, note, "created")
    return similar.added_to(_with_advice(saved, args.tier), may, note)


def _inherited_tags(may: Rights, project: str, args: CreateNote) -> list[str]:
    """Give the tags of the notes that a new one replaces, or a list by tag would lose the subject altogether."""
    replaced = [lookup.live_record(may, ref, "note", role="supersedes") for ref in args.supersedes]
    # Another project's tags may not be for this one's readers.
    tags = {tag for old in replaced if old.project_id == project for tag in old.tags}
    return sorted(tags)[:TAGS]


def _supersede(write: Write, may: Rights, note: Record, refs: list[str]) -> None:
    for ref in refs:
        old = lookup.live_record(may, ref, "note", role="supersedes")
        answers.require_unanswered(may, old, note)
        # An answer is what a question's tasks wait for, and nothing that they must be checked against.
        if links.add(write, may, note, "supersedes", old) and old.kind != "question":
            reliance.tell(write, may, old)
        # A question that is only asked in other words still holds up its task.
        if note.kind == "question" and old.kind == "question":
            for task in answers.tasks_of(old):
                if may.reads(task.project_id):
                    links.add(write, may, note, "related", task)


def _with_advice(saved: Saved, tier: str | None) -> Saved:
    if tier == "archive" and saved.tier == "desk":
        ends = ", ".join(saved.loose_ends) or "its question"
        saved.notices.append(f"The note is not archived until this is resolved: {ends}.")
    elif saved.outcome == "created" and saved.kind in RULE_KINDS and not tier and saved.tier == "desk":
        pin = PerFace(say("set {}", Arg("tier", "pinned")), web="pin it")
        saved.notices.append(
            say("This note leaves the briefing after {} days untouched. If every chat needs it, {}.", DESK_DAYS, pin)
        )
    return saved


def update_note(caller: Caller, args: UpdateNote) -> Saved:
    """Append to, edit, link, move, delete or restore a note."""
    with writing(caller) as write:
        may = rights(caller)
        update = editing.Update(write, may, "note", args, args.clear)
        note = update.record
        note.kind = args.kind or note.kind
        update.require_read()
        if args.old_text:
            _replace_passage(note, args.old_text, args.new_text or "")
        if args.append:
            joined = not note.body or note.body.endswith("\n") or args.append.startswith("\n")
            note.body += args.append if joined else f"\n{args.append}"
        merged = _others(may, note, args.merge, "merge")
        if args.merge and not merged:
            links.refuse_itself(note, note)
        if merged:
            require_unsettled(may, note, merged)
            absorbing.add_texts(note, merged)
        try:
            within_text_limit(note.body)
        except ValueError as error:
            raise Refused(f"{note.ref} would be too long: {error}") from None
        update.save()

        if "supersedes" in args.clear:
            links.clear(write, may, note, "supersedes")
        _supersede(write, may, note, [*args.supersedes, *(other.ref for other in merged)])
        if args.superseded_by:
            _supersede(write, may, lookup.live_record(may, args.superseded_by, "note", role="supersedes"), [note.ref])
        if args.tier:
            placements.set_tier(write, note, args.tier, is_asked_for=True)
        if args.paths or "paths" in args.clear:
            placements.set_paths(write, may, note, args.paths)
        elif args.rewrites:
            placements.set_paths(write, may, note, None)
        absorbing.add_links_and_paths(write, may, note, merged)
        saved = _with_advice(update.finish(), args.tier)
        # After the rest, since it goes by the text as it now is, and must not bring the note back to the desk.
        if _keep(write, may, note, args):
            saved.outcome = "updated"
            saved.changed.append("keep")
        return saved


def _others(may: Rights, note: Record, refs: list[str], role: str) -> list[Record]:
    found = dict.fromkeys(lookup.live_record(may, ref, "note", role=role) for ref in refs)
    for other in found:
        may.require_write(other.project_id)
    return [other for other in found if other != note]


def require_unsettled(may: Rights, stays: Record, others: Sequence[Record], *, all_stay: bool = False) -> None:
    """Refuse to settle notes of which one has been replaced meanwhile, unless by the one that is to stay anyway."""
    for note in (stays, *others):
        replacing = note.links_in.filter(LIVE_REPLACEMENT).select_related("source").order_by("pk")
        replacements = [link.source for link in replacing]
        if replacements and (all_stay or stays not in replacements):
            new = replacements[-1]
            named = new.ref if may.reads(new.project_id) else "a note that you cannot read"
            raise Conflict(f"{note.ref} has been replaced by {named}. Nothing was saved: look at the notes again.")


def _keep(write: Write, may: Rights, note: Record, args: UpdateNote) -> bool:
    is_changed = "keep" in args.clear and keeping.take_all_back(write, may, note)
    if not args.keep:
        return is_changed
    others = _others(may, note, args.keep, "keep")
    if not others and not placements.paths_of(note):
        raise Refused(f"{note.ref} names no files. To keep it beside another note, name that one too.")
    require_unsettled(may, note, others, all_stay=True)
    return keeping.keep(write, [note, *others]) or is_changed


def _replace_passage(note: Record, old: str, new: str) -> None:
    if old not in note.body and "\r\n" in note.body:
        # A model cannot see carriage returns, so it cannot copy them.
        old, new = (text.replace("\r\n", "\n").replace("\n", "\r\n") for text in (old, new))
    if (at := note.body.find(old)) < 0:
        hint = say(" That text is in the title: use {}.", Arg("title")) if old in note.title else ""
        fault = say("{} is not in the body of {} (revision {}).{}", Arg("old_text"), note.ref, note.revision, hint)
        raise Refused(say("{} Read the note again, and copy the passage exactly.", fault))
    if note.body.find(old, at + 1) >= 0:
        fault = say("{} occurs {} times in {}", Arg("old_text"), max(note.body.count(old), 2), note.ref)
        raise Refused(say("{}. Add the words around it, so that it occurs once.", fault))
    note.body = note.body[:at] + new + note.body[at + len(old) :]
