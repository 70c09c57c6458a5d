from django.db.models import Q, QuerySet

from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import OPEN_STATUSES
from afterchat.ops.core import lookup
from afterchat.ops.core.access import rights
from afterchat.ops.records import merged_values, origins
from afterchat.schemas.imports import KnownRecord, KnownRecords, ListImported
from afterchat.store.models import Origin, Project
from afterchat.store.models.records import live_replacements

_COLUMNS = ("source", "source_id", "version", "links", "record")
_OF_THE_RECORD = ("record__ref", "record__type", "record__title", "record__status", "record__deleted_at")


def list_imported(caller: Caller, args: ListImported) -> KnownRecords:
    """List what earlier imports brought in of a source, from which a client can tell what the source has lost."""
    may = rights(caller)
    if args.project and not Project.objects.filter(key=args.project).exists():
        return KnownRecords(project=args.project)
    project = lookup.project_to_write(may, args.project)
    rows = Origin.objects.filter(may.visible("record__project"), project=project, record__purged_at=None)
    rows = _in_force(rows, args.source) if args.in_force else rows.filter(source__in=[args.source, *args.overlaps])
    found = list(rows.order_by("pk").values_list(*_COLUMNS, *_OF_THE_RECORD, named=True))
    replaced = set()
    if any(row.record__type == "note" for row in found):
        replaced = set(live_replacements().filter(target__origin__project=project).values_list("target", flat=True))
    records = [
        KnownRecord(
            id=row.source_id,
            ref=row.record__ref,
            source=row.source,
            title=row.record__title,
            marks=row.version.split(".")[1:],
            is_open=row.record__status in OPEN_STATUSES and not row.record__deleted_at,
            is_current_note=row.record__type == "note" and not row.record__deleted_at and row.record not in replaced,
            links=[fact for fact in row.links if fact[0] not in ("standing", merged_values.FACT)],
        )
        for row in found
    ]
    return KnownRecords(project=project.key, main_branch=project.main_branch or None, records=records)


def _in_force(rows: QuerySet[Origin], source_format: str) -> QuerySet[Origin]:
    """Choose what an agent would act on, from every source of a format."""
    # A memory bank's active context is in every briefing.
    is_acted_on = Q(record__kind="decision") | Q(source_id__iendswith="activeContext.md")
    rows = rows.filter(is_acted_on | Q(record__status__in=OPEN_STATUSES), source__startswith=source_format)
    # Such a task is known to have left its source, and somebody has chosen to keep it.
    is_kept = Q(version__startswith=origins.MISSING, clashes__isnull=True)
    return rows.filter(record__deleted_at=None).exclude(is_kept)
