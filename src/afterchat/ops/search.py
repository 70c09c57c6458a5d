from django.db.models import Q

from afterchat.ops import describe, filters, lookup
from afterchat.ops.access import Rights, rights
from afterchat.schemas.caller import Caller
from afterchat.schemas.search import Found, Hit, Search
from afterchat.schemas.vocabulary import NOTE_KINDS
from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.search.snippets import snippet
from afterchat.store.index import words
from afterchat.store.index.words import Passage
from afterchat.store.models import Chunk, IndexState, Link, Record
from afterchat.store.models.records import LIVE_REPLACEMENT, RecordQuerySet


def search(caller: Caller, args: Search) -> Found:
    """Search tasks, comments and notes, open and closed."""
    may = rights(caller)
    project = lookup.project_to_read(may, args.project)
    within = _within(may, project, args)
    state = IndexState.objects.get()
    query = queries.parse(args.query, state.languages)
    scorer = Scorer(query, words.backend().frequencies(query.terms) if query.groups else {}, state.chunks, state.words)

    def ranked(passages: list[Passage]) -> list[Passage]:
        return sorted(passages, key=lambda passage: (-scorer.score(passage.terms, passage.length), -passage.record))

    named = [*filter(None, [lookup.find(may, args.query)]), *lookup.imported_as(may, args.query)]
    best: dict[int, Passage | None] = {}
    if named:
        # A ref names its project, so only the other filters apply to it.
        within_any = _within(may, project if args.project else None, args)
        best = dict.fromkeys(record.pk for record in named if within_any.filter(pk=record.pk).exists())
    exact = len(best)
    passages = ranked(words.with_phrases(query.phrases, within, args.limit + 1))
    notices = ["Nothing has that exact phrase."] if query.quoted and not passages else []
    if not (best or (query.quoted and passages)):
        passages += ranked(words.with_any_word(scorer, within, args.limit + 1))
    for passage in passages:
        best.setdefault(passage.record, passage)

    order = list(best)
    order = list(dict.fromkeys(order[:exact] + _replacements_first(order[exact:], within)))
    hits = _hits(may, order[: args.limit], best, scorer)
    return Found(query=args.query, project=project, hits=hits, more=len(order) > args.limit, notices=notices)


def _within(may: Rights, project: str | None, args: Search) -> RecordQuerySet:
    within = filters.records(may, project, args.status, args.tags)
    if args.types:
        kinds = [name for name in args.types if name in NOTE_KINDS]
        within = within.filter(Q(type__in=args.types) | Q(kind__in=kinds))
    return within.filter(updated_at__gte=args.since) if args.since else within


def _replacements_first(order: list[int], within: RecordQuerySet) -> list[int]:
    """Put what replaced a note just ahead of it, whether or not that has the query's words."""
    replaced_by: dict[int, list[int]] = {}
    frontier = set(order)
    while pairs := list(Link.objects.filter(LIVE_REPLACEMENT, target__in=frontier).values_list("target", "source")):
        for old, new in pairs:
            replaced_by.setdefault(old, []).append(new)
        frontier = {new for _, new in pairs} - set(replaced_by)
    if not replaced_by:
        return order
    newer = {new for news in replaced_by.values() for new in news}
    allowed = {*order, *within.filter(pk__in=newer).values_list("pk", flat=True)}
    result: dict[int, None] = {}
    for pk in order:
        line = [pk]
        for member in line:
            line += [new for new in replaced_by.get(member, ()) if new not in line]
        # Of a long line of replacements, only the current end and those that matched are worth a place.
        result.update((m, None) for m in reversed(line) if m in order or (m in allowed and m not in replaced_by))
    return list(result)


def _hits(may: Rights, order: list[int], best: dict[int, Passage | None], scorer: Scorer) -> list[Hit]:
    found = Record.objects.brief().in_bulk(order)
    records = [found[pk] for pk in order]
    hits = []
    for record, item in zip(records, describe.items(may, records), strict=True):
        if not (passage := best.get(record.pk)):
            first = Chunk.objects.filter(record=record, entry=None).order_by("pk").values_list(*Passage._fields)[:1]
            passage = next((Passage(*row) for row in first), None)
        text = snippet(passage.text, passage.language, scorer.weights) if passage else ""
        entry = f"{record.ref}.{passage.entry}" if passage and passage.entry else None
        hits.append(Hit(**item, snippet=text, entry=entry))
    return hits
