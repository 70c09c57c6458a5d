"""`search` with `exact`: literal, blind to case, and in the order of how far each source can be trusted."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from afterchat.content.matching import matches
from afterchat.content.text import shown, whole_characters
from afterchat.domain import citations, long_texts
from afterchat.errors import Unavailable
from afterchat.messages import Arg, say
from afterchat.ops.core import event_lines, event_queries
from afterchat.ops.core.access import Rights
from afterchat.ops.records import describe
from afterchat.schemas.search import Found, Hit, Search
from afterchat.search.snippets import Snippet
from afterchat.store import texts
from afterchat.store.batches import batched
from afterchat.store.models import Entry, File, FormerRef
from afterchat.store.models.records import RecordQuerySet

_BATCH = 200
_SECONDS = 20
_BEFORE, _AFTER = 60, 120
_EVENT_COLUMNS = ("actor", "kind", "ref", "target", "facts", "git", "strings__salted")


class _Match(NamedTuple):
    record: int
    source: str
    snippet: Snippet
    entry: int | None = None
    place: str | None = None


class _OutOfTime(Exception):
    pass


def search(may: Rights, project: str | None, within: RecordQuerySet, args: Search) -> Found:
    scan = _Scan(args.query, within)
    records = chain(
        scan.entries("handover", Q(kind="handover")),
        scan.entries("checkpoint", Q(kind="checkpoint")),
        scan.records("decision", within.filter(kind="decision")),
        scan.records("question", within.filter(kind="question")),
        scan.records("record", within.exclude(kind__in=("decision", "question"))),
        scan.entries("record", ~Q(kind__in=("handover", "checkpoint", "instructions"))),
        scan.files(),
    )
    found: list[_Match | int] = []
    notices = []
    try:
        found.extend(islice(chain(records, scan.ledger(may, project, args)), args.limit + 1))
    except _OutOfTime:
        advice = say("Narrow it with {}, {} or {}.", Arg("project"), Arg("types"), Arg("since"))
        notices.append(say("It stopped after {} seconds, in the {}. {}", _SECONDS, scan.stage, advice))
    hits = [one for one in found[: args.limit] if isinstance(one, _Match)]
    # One may have moved out of the caller's sight during the scan.
    still = set(within.among(Q(pk__in=[hit.record for hit in hits])).values_list("pk", flat=True))
    hits = [hit for hit in hits if hit.record in still]
    items = describe.items(may, describe.in_brief([hit.record for hit in hits]))
    numbers = [one for one in found[: args.limit] if isinstance(one, int)]
    events = event_lines.described(may, numbers)
    if damaged := len(numbers) - len(events):
        notices.append(say("Damage hides {} of the matching events. Run `afterchat history --validate`.", damaged))
    return Found(
        query=args.query,
        project=project,
        hits=[
            Hit(
                **item,
                snippet=hit.snippet.text,
                match=hit.snippet.match,
                source=hit.source,
                entry=f"{item['ref']}.{hit.entry}" if hit.entry else None,
                citation=item["ref"] + hit.place if hit.place else None,
            )
            for hit, (_, item) in zip(hits, items, strict=True)
        ],
        events=events,
        exact=True,
        more=len(found) > args.limit,
        weak=not found,
        by_meaning=False,
        notices=notices,
    )


class _Scan:
    """Reads the texts themselves, newest first, since no database folds case alike for every script."""

    def __init__(self, query: str, within: RecordQuerySet) -> None:
        self.query = query
        self.needle = query.casefold()
        self.within = within
        self.deadline = time.monotonic() + _SECONDS
        self.stage = ""

    def _rows(self, stage: str, rows: QuerySet[Any], *columns: str) -> Iterator[tuple[Any, ...]]:
        self.stage = stage
        # The ids come first, since the database would apply the filters to all rows again for each batch.
        ids = list(rows.order_by("-pk").values_list("pk", flat=True))
        for batch in batched(ids, _BATCH):
            self._keep_time()
            yield from rows.model.objects.filter(pk__in=batch).order_by("-pk").values_list("pk", *columns)

    def _keep_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise _OutOfTime

    def _snippet(self, text: str) -> Snippet | None:
        if (at := text.casefold().find(self.needle)) < 0:
            return None
        # Folding may have made the text before it longer.
        at = max(at - (len(text[:at].casefold()) - at), 0)
        start, end = max(at - _BEFORE, 0), at + len(self.query) + _AFTER
        words = " ".join(text[start:end].split())
        around = ("…" if start else "") + words + ("…" if end < len(text) else "")
        return Snippet(around, text[at : at + len(self.query)])

    def entries(self, source: str, which: Q) -> Iterator[_Match]:
        entries = Entry.objects.filter(which, record__in=self.within.values("pk"))
        for _, record, number, text in self._rows("entries", entries, "record", "number", "text"):
            if snippet := self._snippet(text):
                yield _Match(record, source, snippet, number)

    def records(self, source: str, records: RecordQuerySet) -> Iterator[_Match]:
        columns = ("acceptance", "tags", "title", *long_texts.NAMES, "reason")
        for pk, acceptance, tags, *written in self._rows("records", records, *columns):
            if snippet := self._snippet("\n".join([*written, *(one["text"] for one in acceptance), *tags])):
                yield _Match(pk, source, snippet)

    def files(self) -> Iterator[_Match]:
        for (pk,) in self._rows("files", File.objects.filter(record__in=self.within.values("pk"), text_size__gt=0)):
            with suppress(Unavailable, File.DoesNotExist):
                yield from islice(self._in_file(File.objects.get(pk=pk)), 1)

    def _in_file(self, file: File) -> Iterator[_Match]:
        with texts.opened(file) as text:
            for first, last in matches(text, 0, file.text_size, self.query, any_case=True):
                self._keep_time()
                if first < last and (part := file.parts.filter(start__lte=first, end__gte=last).first()):
                    around = whole_characters(text.read(max(first - _BEFORE, part.start), min(last + _AFTER, part.end)))
                    place = citations.place(part.name, texts.Lines(text, part).range_of(first, last))
                    snippet = Snippet(" ".join(shown(around).lstrip("\ufffd").split()), shown(text.read(first, last)))
                    yield _Match(file.pk, "record", snippet, None, place)

    def ledger(self, may: Rights, project: str | None, args: Search) -> Iterator[int]:
        events = event_queries.visible(may).filter(project=project) if project else event_queries.visible(may)
        events = event_queries.from_time(events, args.since) if args.since else events
        if args.types or args.tags or args.status != ["all"]:
            former = FormerRef.objects.filter(record__in=self.within.values("pk")).values("ref")
            events = events.filter(ref__in=self.within.values("ref")) | events.filter(ref__in=former)
        for number, *named, facts, git, salted in self._rows("ledger", events, *_EVENT_COLUMNS):
            sees_git = bool(git) and may.reads(git["project"] or named[2].partition("-")[0])
            # A held command is only for those whose workspace it is in.
            texts = {} if "command" in facts else salted or {}
            strings = [value for name, (_, value) in texts.items() if sees_git or name in ("client", "scope")]
            # A digest has any short run of digits sooner or later.
            plain_facts = [one for name, one in facts.items() if "digest" not in name]
            values = [*named, *plain_facts, *strings, sees_git and git["head"]]
            flat = (item for value in values for item in (value if isinstance(value, list) else [value]))
            if self.needle in "\n".join(item for item in flat if isinstance(item, str)).casefold():
                yield number
