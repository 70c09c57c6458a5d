"""What a person or a model should settle among the notes. It changes nothing."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.db.models import Q
from django.db.models.functions import Substr

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import NOTE_KINDS
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.indexing import embedding
from afterchat.ops.records import compared, keeping
from afterchat.schemas.tidy import AboutCode, Tidy, TidyFinding, TidyNote, Untidy
from afterchat.search import subject_groups
from afterchat.search.meaning import provider
from afterchat.search.meaning.embedder import EmbeddingsUnavailable
from afterchat.search.subjects import Note
from afterchat.store import engine
from afterchat.store.batches import batched
from afterchat.store.models import Placement, Project, Record
from afterchat.store.models.records import RecordQuerySet, is_superseded
from afterchat.text.plurals import counted

_EXCERPT_CHARS = 300
# With no background thread, the notes that were just written have no vectors yet.
_MOST_EMBEDDED, _EMBEDDED_AT_ONCE = 32, 8


def tidy(caller: Caller, args: Tidy) -> Untidy:
    """List live decisions on one subject, notes that say the same, and notes about files that are gone."""
    may = rights(caller)
    return findings(may, lookup.project_to_read(may, args.project), args.limit, recent_only=args.recent_only)


def findings(may: Rights, key: str | None, limit: int, *, recent_only: bool = False) -> Untidy:
    most_notes = limits.TIDY_RECENT_NOTES if recent_only else limits.TIDY_NOTES
    keys = [key] if key else lookup.project_keys(may)
    live = Record.objects.live().filter(~is_superseded(), project__in=keys)
    chosen = _latest(live, compared.DECIDING_KINDS, most_notes)
    chosen += _latest(live, set(NOTE_KINDS) - set(compared.DECIDING_KINDS), most_notes - len(chosen))
    notices: list[str] = []
    notes = _loaded([pk for pk, _, _ in chosen], notices)

    # A question is no duplicate of its answer, and each project decides for itself.
    section_of = {pk: (project, kind == "question") for pk, project, kind in chosen}
    sections = defaultdict(list)
    for note in notes:
        sections[section_of[note.id]].append(note)
    pairs = [pair for section in sections.values() for pair in subject_groups.pairs(section)]
    kept = keeping.kept_among(frozenset(pair[:2]) for pair in pairs)
    groups = subject_groups.groups([pair for pair in pairs if frozenset(pair[:2]) not in kept], limits.TIDY_GROUP)
    # A contradiction misleads, while a duplicate only takes room.
    groups.sort(key=lambda group: (group.likeness == "same_subject", group.ids[-1]), reverse=True)

    described = _described([pk for group in groups[:limit] for pk in group.ids])
    found = []
    for ids, likeness in groups[:limit]:
        project, _ = section_of[ids[0]]
        newest_first = sorted(ids, key=lambda pk: (described[pk].created_at, pk), reverse=True)
        members = [described[pk] for pk in newest_first]
        found.append(TidyFinding(kind=likeness, project=project, writable=may.writes(project), notes=members))
    left_out = live.filter(type="note").count() - len(chosen) if len(chosen) == most_notes else 0
    about_code = _about_code(may, live, notices)
    return Untidy(
        project=key,
        findings=found,
        total=len(groups),
        limit=limit,
        compared=len(chosen),
        not_compared=max(left_out, 0),
        by_meaning=any(note.vector is not None for note in notes),
        unchecked=about_code,
        notices=notices,
    )


def _latest(live: RecordQuerySet, kinds: Collection[str], most: int) -> list[tuple[int, str, str]]:
    return list(live.filter(kind__in=kinds).order_by("-pk").values_list("pk", "project", "kind")[:most])


def _loaded(ids: list[int], notices: list[str]) -> list[Note]:
    if len(ids) < 2:
        return []
    if not (source := provider.current()):
        notices.append("Compared by keyword only: semantic search is off.")
        return compared.notes(ids, None)
    try:
        with source.using() as model:
            notes = compared.notes(ids, model)
    except EmbeddingsUnavailable as error:
        notices.append(f"Compared by keyword only: {error}.")
        return compared.notes(ids, None)

    from afterchat.search.meaning.model import QUERY_TIMEOUT_S

    waiting = [note for note in notes if note.vector is None][-_MOST_EMBEDDED:]
    with suppress(EmbeddingsUnavailable), source.using() as model:
        for batch in batched(waiting, _EMBEDDED_AT_ONCE):
            texts = [embedding.text_of(note.title, note.text) for note in batch]
            compared.give_vectors(batch, model.passages(texts, QUERY_TIMEOUT_S), model)
    if left := sum(note.vector is None for note in notes):
        notices.append(f"Semantic search lacks {counted(left, 'note')} so far; `afterchat reindex` catches up.")
    return notes


def _about_code(may: Rights, live: RecordQuerySet, notices: list[str]) -> list[AboutCode]:
    # To archive such a note is one way to settle it.
    with_paths = Placement.objects.exclude(paths=[]).exclude(tier="archive").values("pk")
    rows = live.among(Q(pk__in=with_paths)).order_by("-pk").values_list("pk", "project")
    project_of = dict(rows[: limits.TIDY_NOTES])
    if len(project_of) == limits.TIDY_NOTES:
        notices.append(f"Files are looked for only for the latest {limits.TIDY_NOTES:,} notes that name any.")
    kept = keeping.kept_among(frozenset([pk]) for pk in project_of)
    by_project = defaultdict(list)
    for pk, note in _described([pk for pk in project_of if frozenset([pk]) not in kept]).items():
        by_project[project_of[pk]].append(note)
    return [
        AboutCode(
            project=project.key,
            writable=may.writes(project.key),
            main_branch=project.main_branch or None,
            is_this_repository=may.folder_project == project.key,
            notes=by_project[project.key],
        )
        for project in Project.objects.filter(key__in=list(by_project)).order_by("key")
    ]


def _described(ids: list[int]) -> dict[int, TidyNote]:
    columns = ("pk", "ref", "kind", "title", "revision", "created_at", "created_by", "placement__tier")
    found = Record.objects.filter(pk__in=engine.ids(ids)).order_by("-pk")
    described = {}
    for row in found.values(*columns, "placement__paths", excerpt=Substr("body", 1, _EXCERPT_CHARS)):
        fields: dict[str, Any] = dict(row)
        pk = fields.pop("pk")
        is_pinned = fields.pop("placement__tier") == "pinned"
        paths = fields.pop("placement__paths") or []
        described[pk] = TidyNote(**fields, pinned=is_pinned, paths=paths)
    return described
