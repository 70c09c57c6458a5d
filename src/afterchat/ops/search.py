from afterchat.ops import describe, filters, lookup, ranking
from afterchat.ops.access import Rights, rights
from afterchat.ops.indexing import repair
from afterchat.schemas.caller import Caller
from afterchat.schemas.search import Found, Hit, Search
from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.search.query import Query
from afterchat.search.snippets import snippet
from afterchat.store.index import candidates, words
from afterchat.store.index.candidates import Passage
from afterchat.store.models import Link
from afterchat.store.models.records import LIVE_REPLACEMENT, RecordQuerySet
from afterchat.store.prepared import Ids, Prepared

_REPLACEMENTS = Prepared(Link.objects.filter(LIVE_REPLACEMENT, target__in=Ids("ids")).values_list("target", "source"))


def search(caller: Caller, args: Search) -> Found:
    """Search tasks, comments and notes, open and closed, by words and by meaning."""
    may = rights(caller)
    project = lookup.project_to_read(may, args.project)
    within = _within(may, project, args)
    notices = ["Some records are in an older index, which is being rebuilt."] if repair.renew_some() else []
    state = words.state()
    query = queries.parse(args.query, state.languages)
    scorer = Scorer(query, words.frequencies(query.terms, state), state.chunks, state.words)
    named = _named(may, project, args)
    exact = _exact(query, scorer, within, args.limit + 1)
    if query.quoted and not exact:
        notices.append("Nothing has that exact phrase.")
    ranked = ranking.Ranking()
    if query.groups and not (named or (query.quoted and exact)):
        ranked = ranking.rank(query, scorer, state, within, args.limit + 1)
    best: dict[int, Passage] = {}
    for passage in exact + ranked.passages:
        best.setdefault(passage.record, passage)
    order = list(dict.fromkeys(named + _replacements_first(list(best)[: args.limit + 1], within)))
    # An index that has lost its rows raises no error. It only knows no words, or finds nothing with them.
    if query.groups and not (scorer.weights and order) and repair.check():
        return search(caller, args)
    return Found(
        query=args.query,
        project=project,
        hits=_hits(may, order[: args.limit], best, scorer),
        more=len(order) > args.limit,
        weak=ranked.is_weak and not exact,
        by_meaning=ranked.by_meaning,
        notices=notices + ranked.notices,
    )


def _named(may: Rights, project: str | None, args: Search) -> list[int]:
    """The record whose ref the query is, and any that had it for an id elsewhere."""
    if len(args.query.split()) > 1:
        return []
    named = [*filter(None, [lookup.find(may, args.query)]), *lookup.imported_as(may, args.query)]
    # A ref names its project, so the folder's does not apply to it.
    within = _within(may, project if args.project else None, args)
    return [record.pk for record in named if within.filter(pk=record.pk).exists()]


def _exact(query: Query, scorer: Scorer, within: RecordQuerySet, wanted: int) -> list[Passage]:
    """Passages with the same words in the same order; first, those that have the same punctuation too."""
    if not (ids := words.with_phrases(query.phrases, within, wanted)):
        return []

    def merit(passage: Passage) -> tuple[bool, float, int]:
        text = " ".join(f"{passage.title} {passage.text}".casefold().split())
        return all(part in text for part in query.literals), scorer.share(passage.terms, passage.length), passage.record

    return sorted(candidates.passages(ids), key=merit, reverse=True)


def _within(may: Rights, project: str | None, args: Search) -> RecordQuerySet:
    return filters.searched(may, project, args.status, args.tags, args.types, args.since)


def _replacements_first(order: list[int], within: RecordQuerySet) -> list[int]:
    """Put what replaced a note just ahead of it, whether or not that has the query's words."""
    replaced_by: dict[int, list[int]] = {}
    frontier = set(order)
    while pairs := _REPLACEMENTS.rows(ids=frontier):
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


def _hits(may: Rights, order: list[int], best: dict[int, Passage], scorer: Scorer) -> list[Hit]:
    records = describe.in_brief(order)
    hits = []
    for record, item in zip(records, describe.items(may, records), strict=True):
        passage = best.get(record.pk) or candidates.first_passage(record)
        text = snippet(passage.text, passage.language, scorer.weights) if passage else ""
        entry = f"{record.ref}.{passage.entry}" if passage and passage.entry else None
        hits.append(Hit(**item, snippet=text, entry=entry))
    return hits
