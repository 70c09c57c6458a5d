from collections.abc import Iterator
from contextlib import suppress

from afterchat.domain import limits, scopes
from afterchat.domain.caller import Caller
from afterchat.domain.refs import GLOBAL
from afterchat.ops.core import lookup, usage
from afterchat.ops.core.access import Rights, rights, without_unaccepted
from afterchat.ops.recall import caveats, describe, on_files, on_text
from afterchat.ops.records import placements, replacements
from afterchat.ops.records.compared import DECIDING_KINDS
from afterchat.schemas.recall import Moment, Recall, Recollection
from afterchat.store.models import Record
from afterchat.store.prepared import Prepared
from afterchat.warm import sides

_MOST_NAMED = 20
_refs = Prepared(lambda ids: Record.objects.filter(pk__in=ids).values_list("pk", "ref"))


def recall(caller: Caller, args: Recall) -> Recollection:
    """What a chat should be told unasked: about its goal, about files, or as a subagent. Usually it is nothing."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project)
    may = without_unaccepted(may, key)
    moment: Moment = "prompt" if args.query else "tool" if args.files else "subagent"
    result = Recollection(moment=moment)
    offers = []
    if args.pinned:
        offers = _pinned(may, key)
    elif key and args.files:
        offers = _on_files(may, key, args, result)
    elif key:
        offers = _on_the_goal(may, key, args, result)
    offers = [one for one in offers if one.item.ref not in args.known]
    caveats.name_replacements(may, offers)
    result.items = [one.item for one in offers]
    # A pinned note is given whatever the work is, so it tells nothing of how well recall chooses.
    if not (args.peek or args.pinned):
        # A hook that has given up waiting offers nothing.
        sides.require_the_caller()
        usage.offered([one.record for one in offers if one.record], moment)
    return result


def _pinned(may: Rights, key: str | None) -> list[describe.Offer]:
    projects = [one for one in dict.fromkeys([GLOBAL, key]) if one and may.reads(one)]
    notes = [note for project in projects for note in sorted(placements.page(project), key=lambda one: one.pk)]
    return describe.offers(may, [describe.Find(note.pk) for note in notes], whole=True)


def _on_the_goal(may: Rights, key: str, args: Recall, result: Recollection) -> list[describe.Offer]:
    offers = on_text.about(may, key, args.query)[: limits.RECALLED]
    if offers and offers[0].item.ref in args.earlier:
        # The goal is the same, but a new part of it may break a rule.
        offers = [one for one in offers if one.item.state in DECIDING_KINDS and one.item.ref not in args.earlier]
    result.found = [one.item.ref for one in offers]
    return caveats.with_code(may, offers)


def _on_files(may: Rights, key: str, args: Recall, result: Recollection) -> list[describe.Offer]:
    notes = on_files.notes_on(key, list(_from_the_top(may.caller, args.files)))
    standing = replacements.standing_for(may, notes)
    refs = dict(_refs(set(standing.values())))
    known = set(args.known)
    new: dict[str, describe.Find] = {}
    for pk, holding in standing.items():
        if refs[holding] not in known:
            new.setdefault(refs[holding], describe.Find(pk, file=notes[pk]))
    further = list(new)[limits.RECALLED :]
    result.left_out = further[:_MOST_NAMED]
    result.left_out_count = len(further)
    offers = describe.offers(may, list(new.values())[: limits.RECALLED])
    return describe.with_newer_decisions(may, offers)


def _from_the_top(caller: Caller, files: list[str]) -> Iterator[str]:
    top = caller.checkout.worktree.replace("\\", "/") if caller.checkout else ""
    for file in files:
        file = file.replace("\\", "/")
        # No note is about a file outside the checkout.
        with suppress(ValueError):
            yield scopes.normalised(file.removeprefix(f"{top}/") if top else file)
