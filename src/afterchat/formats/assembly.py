"""From a reader's drafts to a backlog: dates, shared ids, links, and what stays off the desk."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from afterchat.domain import limits
from afterchat.domain.tiers import ACTIVE_CONTEXT
from afterchat.domain.vocabulary import CLOSED_STATUSES, STARTED_STATUSES, quoted
from afterchat.errors import Invalid, Refused
from afterchat.formats.backlog import Backlog
from afterchat.formats.dates import DateReader
from afterchat.formats.draft import Draft
from afterchat.formats.entry import EARLIEST, digest
from afterchat.formats.options import Options
from afterchat.schemas.imports import ImportedRecord

# As many tasks in progress, and as many open questions, as a briefing lists.
_MOST_ON_THE_DESK = 5
# Finds what a record means by a name. An id instead of a draft is left for the store, which knows earlier imports.
Finder = Callable[[Draft, str], Draft | str | None]


def assemble(
    backlog: Backlog, tool: str, drafts: list[Draft], options: Options, finder: Callable[[list[Draft]], Finder]
) -> Backlog:
    if len(drafts) > limits.IMPORT_RECORDS:
        raise too_many()
    for draft in drafts:
        if not draft.fields.get("title"):
            backlog.skip(draft, "it has no title")
    drafts = [draft for draft in drafts if draft.fields.get("title")]
    dates = DateReader((time for draft in drafts for time in draft.times()), options.dates, options.language)
    for draft in drafts:
        draft.read_dates(dates)
    ranked = _with_distinct_ids(drafts, backlog)
    find = finder(ranked)
    kept = set(ranked)
    drafts = [draft for draft in drafts if draft in kept]
    if all(draft.fields.get("created_at") for draft in drafts) and backlog.source != "markdown":
        drafts.sort(key=lambda draft: draft.fields["created_at"])
    for draft in drafts:
        _link(draft, find)
        try:
            draft.finish(tool, dates)
        except Invalid as error:
            backlog.skip(draft, str(error))
        else:
            backlog.add(draft)
    archive_inactive(backlog)
    return backlog


def too_many() -> Refused:
    return Refused(
        f"The source has over {limits.IMPORT_RECORDS:,} records, the limit for an import. Import it in parts."
    )


def by_id(drafts: list[Draft]) -> Finder:
    known = {draft.id.casefold(): draft for draft in drafts}
    return lambda _, name: known.get(name.casefold(), name)


def _with_distinct_ids(drafts: list[Draft], backlog: Backlog) -> list[Draft]:
    """Drop repeats and rename clashing ids, whatever the source's order. The best claims to an id come first."""
    groups = defaultdict(list)
    for draft in drafts:
        groups[draft.id].append(draft)
    firsts, others = [], []
    for shared, group in groups.items():
        group.sort(key=lambda one: (one.fields.get("updated_at") or EARLIEST, one.fields["version"]), reverse=True)
        distinct: dict[object, Draft] = {}
        for draft in group:
            key = draft.fields["title"].casefold() if draft.has_own_id else (draft.fields["version"], _created(draft))
            twin = distinct.setdefault(key, draft)
            if twin is not draft:
                backlog.skip(draft, f"{twin.where()} is the same record, and is no older")
        first, *rest = sorted(distinct.values(), key=lambda one: (one.is_archived, _created(one), one.fields["title"]))
        for draft in rest:
            trait = draft.fields["title"] if draft.has_own_id else [draft.fields["version"], str(_created(draft))]
            draft.id = f"{shared}~{digest(trait)[:8]}"
            if draft.has_own_id:
                draft.adjust(f"another record ({first.where()}) has its id {shared} too, so it has this one")
        firsts.append(first)
        others += rest
    return sorted(firsts, key=lambda one: one.is_archived) + others


def _created(draft: Draft) -> datetime:
    return draft.fields.get("created_at") or EARLIEST


def _link(draft: Draft, find: Finder) -> None:
    seen = set()
    for link in draft.pending_links:
        found = find(draft, link.name)
        target = found.id if isinstance(found, Draft) else found
        fact = (link.relation, target or link.name, link.is_reversed)
        if fact in seen or (found is draft and link.relation == "related"):
            continue
        seen.add(fact)
        line = link.line or draft.number
        # A link with a line of its own stands in the text already.
        if not isinstance(found, Draft) and not link.line:
            label = link.relation.replace("_", " ")
            draft.keep(f"{label} (reversed)" if link.is_reversed else label, link.name)
        if target is None:
            reason = f"its link to {quoted(link.name)} is left out: no imported record has that name"
            draft.skipped.append(draft.remark(reason).model_copy(update={"line": line}))
        elif link.is_reversed:
            draft.add_link(link.relation, draft.id, id=target, line=line)
        else:
            draft.add_link(link.relation, target, line=line)


def archive_inactive(backlog: Backlog) -> None:
    def last_touched(record: ImportedRecord) -> datetime:
        return record.updated_at or record.created_at or cutoff

    cutoff = datetime.now(UTC) - timedelta(days=limits.DESK_DAYS)
    started = questions = 0
    for record in sorted(backlog.records, key=last_touched, reverse=True):
        if record.type == "note" and ACTIVE_CONTEXT in record.tags:
            record.archived = False
        elif record.type == "note":
            questions += record.kind == "question"
            record.archived = record.kind != "question" or questions > _MOST_ON_THE_DESK
        elif record.status in STARTED_STATUSES:
            started += 1
            record.archived = started > _MOST_ON_THE_DESK or last_touched(record) < cutoff
        else:
            record.archived = record.status in CLOSED_STATUSES
