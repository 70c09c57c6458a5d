"""The commits of a search's answer, each with its place among the records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from afterchat.domain import commits as messages
from afterchat.messages import Arg, say
from afterchat.ops.core.access import Rights
from afterchat.ops.records import commits as described
from afterchat.ops.search import commits
from afterchat.ops.search.meaning import Meaning
from afterchat.ops.search.ranking import Ranking
from afterchat.schemas.commits import CommitHit
from afterchat.schemas.search import Search
from afterchat.search import mixing, relevance
from afterchat.search.query import Query
from afterchat.search.relevance import Fit
from afterchat.search.snippets import by_words
from afterchat.store.index.commits import vectors
from afterchat.store.models import Commit, CommitIndex
from afterchat.text.plurals import counted

_MOST_HASHES = 20


@dataclass
class Chosen:
    hits: list[CommitHit] = field(default_factory=list)
    # Of the commits and the ranked records together.
    verdict: relevance.Verdict = "good"
    # Whether more commits match well than have a place.
    has_more: bool = False
    notices: list[str] = field(default_factory=list)


class InCommits:
    """One search's side of commits. It finds nothing if the search's filters leave commits out."""

    def __init__(self, may: Rights, project: str | None, args: Search) -> None:
        self.may = may
        self.args = args
        # A commit has neither tags nor a status.
        is_wanted = (not args.types or "commit" in args.types) and not args.tags and "all" in args.status
        self.indexes = commits.indexes(may, project) if is_wanted else []
        self.named: list[Commit] = []
        self.exact: list[Commit] = []

    def find_named(self) -> bool:
        """Find the commits whose hashes the query has. Returns whether it says nothing else."""
        tokens = [token.strip("\"'`()[],.:;?!") for token in self.args.query.split()]
        projects = {index.project for index in self.indexes}
        hashes = list(filter(messages.is_hash, tokens))[:_MOST_HASHES] if projects else []
        found = [described.starting_with(self.may, one, projects) for one in hashes]
        self.named = [one for its in found for one in its if not self.args.since or one.time >= self.args.since]
        return bool(self.named) and sum(map(bool, found)) == len(tokens)

    def find_exact(self, query: Query, at_path: list[int], *, literally: bool) -> None:
        """Take the commits that changed the query's path, and find those that have its phrases."""
        self.exact = commits.in_order(at_path[: 2 * self.args.limit + 1]) if self.indexes else []
        if query.phrases and len(self.exact) <= self.args.limit:
            found = commits.with_phrases(self.indexes, query, self.args.since)
            literal = [one for one in found if _has_literals(one, query)]
            self.exact += literal if literally else [*literal, *found]
        self.exact = commits.without_copies(list(dict.fromkeys(self.exact)))

    def choose(self, query: Query, ranked: Ranking | None, records: Sequence[int], sure: int) -> Chosen:
        """Place the best commits. The first `sure` records are named or exact, and keep ahead of all but a hash.

        Where the records were not ranked, only named and exact commits count.
        """
        limit = self.args.limit
        meaning = ranked.by_meaning if ranked else None
        room = mixing.room(limit, len(records))
        places = dict.fromkeys(self.named, 0)
        # However many records have a path, its latest commits are shown too.
        exact_place = min(sure, max(limit - min(room, len(self.exact)), 1))
        places |= {one: exact_place for one in self.exact if one not in places}
        good = set(places)
        verdict = ranked.verdict if ranked else "weak"
        if ranked and (best := self._best(query, meaning)):
            among = sum(one.commits for one in self.indexes)
            well = mixing.good([fit for _, fit in best], len(query.groups), among)
            good |= {best[at][0] for at in well}
            fits = commits.on_one_scale(self.indexes, query, ranked, best)
            verdict = relevance.verdict(fits, len(query.groups), among + ranked.among)
            of_records = {one.record: fits[one] for one in ranked.passages}
            found = mixing.places([fits[one] for one, _ in best], well, list(map(of_records.get, records)))
            for (commit, _), place in zip(best, found, strict=True):
                places.setdefault(commit, max(place, sure))
        order = sorted(places, key=places.__getitem__)
        shown = [one for at, one in enumerate(order[: max(room, len(self.named))]) if places[one] + at < limit]
        chosen = Chosen(verdict="good" if self.named or self.exact else verdict, notices=self._notices(meaning))
        chosen.has_more = bool(good.difference(shown)) or (not records and len(order) > len(shown))
        if good.difference(shown) and records:
            chosen.notices.append(say("More commits match. {} gives only commits.", Arg("types", "commit")))
        chosen.hits = hits(self.may, shown, dict.fromkeys(query.groups, 1.0))
        for hit, commit in zip(chosen.hits, shown, strict=True):
            hit.place = places[commit]
        return chosen

    def literally(self, most: int) -> list[CommitHit]:
        """Find the newest commits whose message has the query's very text, in any case."""
        needle = self.args.query.casefold()
        found = Commit.objects.filter(project__in=[index.project for index in self.indexes])
        if self.args.since:
            found = found.filter(time__gte=self.args.since)
        texts = found.order_by("-committed_at", "-pk").values_list("pk", "subject", "body").iterator()
        matching = (pk for pk, subject, body in texts if needle in f"{subject}\n\n{body}".casefold())
        return hits(self.may, commits.in_order(list(islice(matching, most))), {frozenset(needle.split()): 1})

    def _best(self, query: Query, meaning: Meaning | None) -> list[tuple[Commit, Fit]]:
        most = max(self.args.limit + 1, relevance.COMPARED)
        return commits.best(self.indexes, query, meaning, most, self.args.since)

    def _notices(self, meaning: Meaning | None) -> list[str]:
        notices = partial(self.indexes)
        if self.args.types == ["commit"] and not any(index.commits for index in self.indexes):
            notices.append("No commits are indexed here. A search in a checkout of the project indexes them.")
        if meaning:
            behind = [index for index in self.indexes if vectors.may_be_behind(index, meaning.space)]
            if left := sum(vectors.missing(index.project, meaning.space).count() for index in behind):
                notices.append(
                    f"{counted(left, 'commit')} can only be found by keyword so far; `afterchat reindex` catches up."
                )
        return notices


def partial(indexes: list[CommitIndex]) -> list[str]:
    """Say which projects' commits are not all indexed."""
    return [
        f"Only {index.commits:,} of {index.project}'s commits are indexed so far, the newest first. "
        "Each search in a checkout adds more, and `afterchat reindex` there adds all."
        for index in indexes
        if index.gaps
    ]


def hits(may: Rights, found: Sequence[Commit], weights: Mapping[frozenset[str], float]) -> list[CommitHit]:
    made = []
    for commit, item in zip(found, described.items(may, found), strict=True):
        snippet = by_words(messages.without_signatures(commit.body), commit.language, weights)
        made.append(CommitHit(**item, snippet=snippet.text, match=snippet.match))
    return made


def _has_literals(commit: Commit, query: Query) -> bool:
    text = " ".join(commit.message.casefold().split())
    return all(part in text for part in query.literals)
