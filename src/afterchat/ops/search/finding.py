import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from django.db.models import Q

from afterchat.domain import citations, refs
from afterchat.domain.advice import FIND_IN_A_FILE
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import VERIFY_TAG
from afterchat.messages import say
from afterchat.ops.core import filters, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.indexing import repair
from afterchat.ops.records import describe, newer
from afterchat.ops.search import behind, commit_hits, ranking, showing
from afterchat.ops.search import exact as literal
from afterchat.ops.search.commit_hits import InCommits
from afterchat.ops.search.in_blocks import InBlocks
from afterchat.ops.search.meaning import Meaning
from afterchat.schemas.search import Found, Hit, Search
from afterchat.search import analysis
from afterchat.search import query as queries
from afterchat.search.bm25 import Scorer
from afterchat.search.fusion import POOL
from afterchat.search.query import Query
from afterchat.search.snippets import Snippet
from afterchat.store import engine
from afterchat.store.index import candidates, words
from afterchat.store.index.candidates import Passage
from afterchat.store.models import File, Link, Project, Record
from afterchat.store.models.records import LIVE_REPLACEMENT, RecordQuerySet
from afterchat.store.prepared import Prepared

_MOST_REFS = 50
_NAMES_LOOKED_FOR = 5
_SHORTEST_START = 2
_MOST_COMPLETIONS = 12
_SENTENCE_WORDS = 4
_MOST_SENTENCES = 10
_MOST_FILES_BEHIND = 500
_replacements = Prepared(
    lambda ids: Link.objects.filter(LIVE_REPLACEMENT, target__in=ids).values_list("target", "source")
)
_unindexed_files = Prepared(
    lambda: File.objects.filter(Q(next_part__gte=-1) | Q(extractor=0)).values_list("pk")[:_MOST_FILES_BEHIND]
)


def search(caller: Caller, args: Search) -> Found:
    """Search tasks, comments, notes, files and commits, open and closed, with keyword and semantic search."""
    may = rights(caller)
    project = lookup.project_to_read(may, args.project)
    within = _within(may, project, args)
    in_commits = InCommits(may, project, args)
    if args.exact:
        return _literally(literal.search(may, project, within, args), in_commits, args.limit)
    notices = _upkeep()
    state = words.state()
    query = queries.parse(args.query, state.languages)
    if not _asks_for_verify_logs(args, query):
        within = filters.without_verify_logs(within)
    query = _completed(query, within) if args.partial else query
    deep = InBlocks(query, within)
    # A log's blocks must not make a word common for the notes. One that only they have counts as rare.
    frequencies = dict.fromkeys(deep.terms, 1)
    frequencies |= {term: count for term, count in words.frequencies(query.terms, state).items() if count}
    scorer = Scorer(query, frequencies, state.chunks, state.words)
    named, only_refs = _named(may, project, args, notices)
    only_refs = in_commits.find_named() or only_refs
    at_path = _at_path(may, project, within, args)
    exact = with_phrases(query, scorer, within, args.limit + 1, deep.passages, literally=only_refs)
    in_commits.find_exact(query, at_path.commits, literally=only_refs)
    has_exact = bool(exact or in_commits.exact)
    if query.has_quotes and not has_exact:
        notices.append("Nothing has that exact phrase.")
    ranked = ranking.Ranking()
    # What only shares a word such as src with a known path is not about it.
    only_a_path = at_path.is_known and not args.partial
    if only_a_path:
        exact += mentions(within, at_path.names).values()
    ranks = bool(query.groups) and not (only_refs or only_a_path or (query.quoted and has_exact))
    if ranks:
        ranked = ranking.rank(may, query, scorer, state, within, args.limit + 1, deep.passages)
        exact = exact or _sentence_in_files(query, scorer, within, ranked, deep.passages)
    # A record is shown by the surest way in which it was found.
    best = {record: [passage] for record, passage in named.items() if passage}
    for passages in (exact, ranked.passages + ranked.matches):
        best |= {record: own for record, own in _by_record(passages).items() if record not in best}
    sure = [*named, *at_path.imported, *at_path.notes, *(one.record for one in exact), *at_path.tasks]
    rest = [record for record in dict.fromkeys([*sure, *best]) if record not in named][: args.limit + 1]
    order = replacements_first([*named, *rest], within)
    outdated = newer.decisions(may, order)
    # A ref or a quoted phrase asks for certain records, so no other is brought in.
    order = newer.first(order, outdated, None if exact or only_refs or only_a_path else within)
    order = list(dict.fromkeys([*named, *order]))
    # An index that has lost its rows raises no error. It only knows no words, or finds nothing with them.
    if query.groups and not (scorer.weights and order) and args.types != ["commit"]:
        with engine.unless_busy():
            if repair.check():
                return search(caller, args)
    last_sure = max((at + 1 for at, record in enumerate(order) if record in sure), default=0)
    commits = in_commits.choose(query, ranked if ranks else None, order, last_sure)
    verdict = "good" if sure else commits.verdict
    if not (order or commits.hits):
        verdict = "weak"
    return Found(
        query=args.query,
        project=project,
        hits=hits(may, order[: args.limit], best, scorer, outdated, ranked.by_meaning),
        commits=commits.hits,
        limit=args.limit,
        more=len(order) + len(commits.hits) > args.limit or commits.has_more,
        weak=verdict == "weak",
        unsure=verdict == "unsure",
        by_meaning=bool(ranked.by_meaning),
        notices=notices + deep.notices + _files_behind(within) + ranked.notices + commits.notices,
    )


def _by_record(passages: list[Passage]) -> dict[int, list[Passage]]:
    grouped: dict[int, list[Passage]] = {}
    for passage in dict.fromkeys(passages):
        grouped.setdefault(passage.record, []).append(passage)
    return grouped


def _literally(found: Found, in_commits: InCommits, limit: int) -> Found:
    """Add commits to a literal search, in the places that records and events leave."""
    room = limit - len(found.hits) - len(found.events)
    commits = [] if found.more else in_commits.literally(room + 1)
    found.commits = [one.model_copy(update={"place": len(found.hits)}) for one in commits[:room]]
    found.more = found.more or len(commits) > room
    found.weak = found.weak and not commits
    found.limit = limit
    found.notices += commit_hits.partial(in_commits.indexes)
    return found


def _asks_for_verify_logs(args: Search, query: Query) -> bool:
    names_one = re.search(r"verify[ .]log", query.text, re.IGNORECASE)
    return bool(VERIFY_TAG in args.tags or args.types == ["file"] or query.has_quotes or names_one)


def _at_path(may: Rights, project: str | None, within: RecordQuerySet, args: Search) -> behind.Behind:
    if path := behind.path_in(may, args.query):
        return behind.find(may, project, within, path, args.since)
    return behind.Behind()


def _completed(query: Query, within: RecordQuerySet) -> Query:
    """Let the query's last word also stand for the commonest words that begin with it, in what may be found."""
    written = analysis.words(query.text)
    start = analysis.fold(written[-1]) if written else ""
    if query.has_quotes or len(start) < _SHORTEST_START:
        return query
    passages = candidates.passages(words.with_prefix(start, within, POOL))
    counts = Counter(term for one in passages for term in set(one.terms.split()) if term.startswith(start))
    last = next((group for group in query.groups if start in group), frozenset([start]))
    longer = last | {term for term, _ in counts.most_common(_MOST_COMPLETIONS)}
    return replace(query, groups=[*(group for group in query.groups if group != last), longer])


def _upkeep() -> list[str]:
    if repair.is_check_due() or repair.is_outdated():
        with engine.unless_busy():
            repair.check()
            repair.renew_some()
        if repair.is_outdated():
            return ["Some records are in an older index, which is being rebuilt."]
    return []


def _files_behind(within: RecordQuerySet) -> list[str]:
    waiting = [pk for (pk,) in _unindexed_files()]
    if waiting and (named := ", ".join(within.filter(pk__in=waiting).values_list("ref", flat=True)[:5])):
        return [say("Still being indexed, so only partly searched: {}. {} covers it all.", named, FIND_IN_A_FILE)]
    return []


def _named(
    may: Rights, project: str | None, args: Search, notices: list[str]
) -> tuple[dict[int, Passage | None], bool]:
    """Find the records that the query names by ref or imported id, and whether it says nothing else."""
    tokens = [token.strip("\"'`()[],.:;?!") for token in args.query.split()]
    found = lookup.imported_as(may, args.query) if len(tokens) == 1 else []
    named: dict[Record, Passage | None] = {}
    others = len(tokens) - bool(found)
    for token in tokens[:_MOST_REFS]:
        if citation := citations.parse(token):
            token = citation.file
        ref = refs.parse(token)
        if not found and refs.is_issue(token) and (issues := lookup.imported_as(may, token)):
            named |= dict.fromkeys(issues)
            others -= 1
        elif ref and (record := lookup.find(may, token)):
            named[record] = candidates.first_passage(record, ref.entry)
            others -= 1
        # "utf-8" has the form of a ref, so only one in a project that exists counts as missing.
        elif ref and not found and may.reads(ref.project) and Project.objects.filter(key=ref.project).exists():
            notices.append(f"There is no {ref.type} {ref.record}.")
            others -= 1
    named |= {record: None for record in found if record not in named}
    # A ref names its project, so the folder's does not apply to it.
    within = _within(may, project if args.project else None, args)
    return {one.pk: passage for one, passage in named.items() if within.filter(pk=one.pk).exists()}, others <= 0


def with_phrases(
    query: Query, scorer: Scorer, within: RecordQuerySet, wanted: int, in_blocks: list[Passage], *, literally: bool
) -> list[Passage]:
    """Passages with the same words in the same order; first, or only, those that have the same punctuation too."""

    def is_literal(passage: Passage) -> bool:
        text = " ".join(f"{passage.title} {unquote(passage.place or '')} {passage.text}".casefold().split())
        return all(part in text for part in query.literals)

    found: list[Passage] = []
    for pool in (POOL, candidates.DEPTH) if query.phrases else ():
        ids = words.with_phrases(query.phrases, within, wanted, pool)
        proposed = candidates.passages(ids) + in_blocks
        found = [one for one in proposed if all(analysis.has_phrase(one.terms, run) for run in query.phrases)]
        # One `__init__` may stand behind a hundred notes that say init.
        if len(ids) < pool // 2 or any(map(is_literal, found)):
            break
    found.sort(key=lambda one: (is_literal(one), scorer.share(one.terms, one.length), one.record), reverse=True)
    return [one for one in found if is_literal(one)] if literally else found


def _sentence_in_files(
    query: Query, scorer: Scorer, within: RecordQuerySet, ranked: ranking.Ranking, in_blocks: list[Passage]
) -> list[Passage]:
    """Find an unquoted sentence that a file has word for word. A note that has it too stays ahead."""
    if query.literals or query.length < _SENTENCE_WORDS or not any(one.place for one in ranked.passages):
        return []
    phrase = [analysis.fold(word) for word in analysis.words(query.text)]
    as_quoted = replace(query, phrases=[phrase])
    in_files = with_phrases(as_quoted, scorer, within.filter(type="file"), _MOST_SENTENCES, in_blocks, literally=False)
    return in_files and [one for one in ranked.passages if analysis.has_phrase(one.terms, phrase)] + in_files


def _within(may: Rights, project: str | None, args: Search) -> RecordQuerySet:
    return filters.searched(may, project, args.status, args.tags, args.types, args.since)


def replacements_first(order: list[int], within: RecordQuerySet) -> list[int]:
    """Put what replaced a note just ahead of it, whether or not that has the query's words."""
    replaced_by: dict[int, list[int]] = {}
    frontier = set(order)
    while pairs := _replacements(frontier):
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


def hits(
    may: Rights,
    order: list[int],
    matched: dict[int, list[Passage]],
    scorer: Scorer,
    outdated: Mapping[int, newer.Decision],
    meaning: Meaning | None = None,
) -> list[Hit]:
    items = list(describe.items(may, describe.in_brief(order)))
    passages = {record.pk: matched.get(record.pk) or _opening(record) for record, _ in items}
    shown = showing.shown(passages, scorer, meaning)
    found = []
    for record, item in items:
        passage, snippet = shown.get(record.pk, (None, Snippet("")))
        entry = f"{record.ref}.{passage.entry}" if passage and passage.entry else None
        citation = record.ref + passage.place if passage and passage.place else None
        found.append(Hit(**item, snippet=snippet.text, match=snippet.match, entry=entry, citation=citation))
        if record.pk in outdated:
            found[-1].newer = outdated[record.pk].described()
    return found


def _opening(record: Record) -> list[Passage]:
    passage = candidates.first_passage(record)
    return [passage] if passage else []


def scorer_of(text: str) -> Scorer:
    state = words.state()
    query = queries.parse(text, state.languages)
    return Scorer(query, words.frequencies(query.terms, state) if query.terms else {}, state.chunks, state.words)


def mentions(within: RecordQuerySet, names: list[str]) -> dict[int, Passage]:
    """Find the records whose text names one of these paths, whole or by its end."""
    found: dict[int, Passage] = {}
    languages = words.state().languages
    for name in names[:_NAMES_LOOKED_FOR]:
        ending = posixpath.basename(name)
        # The name of a folder, such as search, is also a word.
        for text in dict.fromkeys([name, ending if "." in ending else name]):
            query = queries.parse(f"`{text}`", languages)
            for passage in with_phrases(query, scorer_of(text), within, POOL, [], literally=True):
                if _names(f"{passage.title}\n{passage.text}", text, name):
                    found.setdefault(passage.record, passage)
    return found


def _names(text: str, ending: str, path: str) -> bool:
    """Whether the text has this ending of the path, and not as part of another path or word."""
    for match in re.finditer(rf"(?<![\w./-])([\w./-]*/)?{re.escape(ending)}(?![\w-]|\.\w)", text):
        written = "/" + match[0].removeprefix("./")
        if f"/{path}".endswith(written) or ("/" in path and written.endswith(f"/{path}")):
            return True
    return False
