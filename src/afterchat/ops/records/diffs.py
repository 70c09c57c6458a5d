"""Keeping and reading the diff of a task's last finish."""

from collections.abc import Callable
from dataclasses import asdict

from afterchat.content import patches
from afterchat.domain import diffs
from afterchat.errors import NotFound
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.schemas.diffs import DiffOut, DiffSummary
from afterchat.store.models import Delivery, Diff, Record
from afterchat.store.prepared import Prepared

_COUNTS = ("file_count", "added", "removed")
_counts = Prepared(lambda pk: Diff.objects.filter(pk=pk).values_list("delivery__project", *_COUNTS))


def keep(delivery: Delivery, diff: diffs.Diff) -> None:
    Diff.objects.create(
        delivery=delivery,
        file_count=len(diff.files) + diff.files_cut,
        added=sum(one.added for one in diff.files),
        removed=sum(one.removed for one in diff.files),
        files=[asdict(one) for one in diff.files],
    )


def summary(may: Rights, task: Record) -> DiffSummary | None:
    for project, *counts in _counts(task.pk):
        # The code is the repository's project's, from which the task may have moved.
        if may.reads(project):
            return DiffSummary(ref=task.ref + diffs.SUFFIX, **dict(zip(_COUNTS, counts, strict=True)))
    return None


def whole(may: Rights, ref: str) -> DiffOut:
    task = lookup.record(may, ref)
    found = Diff.objects.filter(may.visible("delivery__project"), pk=task.pk).select_related("delivery").first()
    if not found:
        raise NotFound(f"{task.ref} has no diff. One is kept when a task is finished in a checkout, with changes.")
    delivery = found.delivery
    return DiffOut(
        ref=task.ref + diffs.SUFFIX,
        task=task.ref,
        project=task.project_id,
        title=task.title,
        branch=delivery.branch or None,
        head=delivery.head or None,
        is_committed=bool(delivery.work and delivery.work["is_committed"]),
        **{name: getattr(found, name) for name in (*_COUNTS, "files")},
    )


def masked(found: Diff, hide: Callable[[str], str]) -> list[dict[str, object]]:
    return [asdict(patches.masked(diffs.FileDiff(**one), hide)) for one in found.files]
