from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import OPEN_STATUSES
from afterchat.ops.core import lookup
from afterchat.ops.core.access import rights
from afterchat.schemas.imports import KnownRecord, KnownRecords, SourceInProject
from afterchat.store.models import Origin, Project


def list_imported(caller: Caller, args: SourceInProject) -> KnownRecords:
    """List what earlier imports brought in of a source, from which a client can tell what the source has lost."""
    may = rights(caller)
    if args.project and not Project.objects.filter(key=args.project).exists():
        return KnownRecords(project=args.project)
    project = lookup.project_to_write(may, args.project)
    rows = Origin.objects.filter(may.visible("record__project"), project=project, record__purged_at=None)
    rows = rows.filter(source__in=[args.source, *args.overlaps]).order_by("pk")
    columns = ("source", "source_id", "links", "record__ref", "record__status", "record__deleted_at")
    records = [
        KnownRecord(
            id=source_id,
            ref=ref,
            source=source,
            is_open=status in OPEN_STATUSES and not deleted_at,
            links=[fact for fact in facts if fact[0] != "standing"],
        )
        for source, source_id, facts, ref, status, deleted_at in rows.values_list(*columns)
    ]
    return KnownRecords(project=project.key, records=records)
