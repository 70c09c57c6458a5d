"""Storing the bundles that a runner has sent, and saying how each is applied."""

import re
from collections.abc import Iterable
from contextlib import ExitStack

from django.db.models import Q, QuerySet
from pydantic import ValidationError

from afterchat.content import media
from afterchat.content.survey import Extracted
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import some_of
from afterchat.errors import AfterchatError, Refused
from afterchat.ops.core.access import Rights
from afterchat.ops.file_contents import extraction
from afterchat.ops.records import editing, links
from afterchat.ops.workspaces import ending, output, waiting
from afterchat.schemas.runners import Ending
from afterchat.schemas.unpushed_work import WORK, Bundle, Packed, Wanted
from afterchat.store import blobs
from afterchat.store.ledger import Write, writing
from afterchat.store.models import File, Job, Record, Workspace

KINDS = ("keep", "rescue")
_TAG = "unpushed"
_MOST_IN_A_RUNBOOK = 5
_NO_TEXT = "it is a git bundle; getting the file shows the command that applies it"


def wanted(job: Job, workspace: Workspace) -> Wanted:
    copied_in = Q(record__ref__in=workspace.facts.get("copied_in", []))
    saved = Q(source="workspace", source_detail__startswith=f"{workspace.ref}:")
    stored = File.objects.filter(copied_in | saved, record__deleted_at=None)
    return Wanted(
        most_bytes=limits.WORKSPACE_FILE_BYTES,
        date=int(workspace.created_at.timestamp()),
        credential_files=[one["file"] for one in workspace.bound if one["file"]],
        leftovers=job.facts.get("leftovers", workspace.leftovers),
        stored=list(stored.values_list("sha256", flat=True)),
        are_secrets_lost=job.facts.get("are_secrets_lost", False),
    )


def receive(job: Job, told: Ending) -> None:
    """End a job that keeps work. Until this commits the job is open, so after a kill it is reported or done again."""
    # The work is kept even if its author has lost the right to write, which may be why the workspace has ended.
    caller = Caller(job.workspace.creator_id, "afterchat")
    project = frozenset([job.workspace.project_id])
    may = Rights(caller, caller.actor, project, project, frozenset(), executes=False)
    staged: list[blobs.Staged] = []
    try:
        packed = _packed(job, told)
        with ExitStack() as stack:
            staged = _staged(job, packed, stack)
            for one in staged:
                blobs.keep(one)
            with writing(caller) as write:
                extraction.keep_if_dropped(staged)
                _conclude(write, may, job, zip(packed.bundles, staged, strict=True), packed.problems, packed.pushed)
    except AfterchatError as error:
        with writing(caller) as write:
            _conclude(write, may, job, [], [str(error)])
    finally:
        if staged:
            extraction.drop_unused(caller, *(one.sha256 for one in staged))


def _packed(job: Job, told: Ending) -> Packed:
    if told.state != "exited":
        raise Refused(told.detail or told.state)
    try:
        packed = Packed.model_validate(told.facts)
    except ValidationError:
        raise Refused("its runner's answer cannot be read") from None
    if not sum(one.size for one in packed.bundles) == job.size == output.kept_bytes(job):
        raise Refused("a part of it was lost on the way")
    return packed


def _staged(job: Job, packed: Packed, stack: ExitStack) -> list[blobs.Staged]:
    staged = []
    start = 0
    for bundle in packed.bundles:
        with blobs.receiving(stack.enter_context(blobs.scratch())) as receiver:
            receiver.write_all(data for _, data in output.pieces(job, start, start + bundle.size))
            staged.append(receiver.staged())
        start += bundle.size
    return staged


def _conclude(
    write: Write,
    may: Rights,
    job: Job,
    bundles: Iterable[tuple[Bundle, blobs.Staged]],
    problems: list[str],
    pushed: str = "",
) -> None:
    workspace = Workspace.objects.select_for_update().get(pk=job.workspace_id)
    if not Job.objects.select_for_update().filter(pk=job.pk, state="running").exists():
        return  # It was discarded meanwhile, or this report is a repeat.
    task = Record.objects.live().filter(pk=job.facts.get("task"), project=workspace.project_id).first()
    files, news = [], []
    for bundle, staged in bundles:
        record = _same(workspace, staged)
        is_new = record is None
        record = record or _new(write, may, workspace, bundle, staged)
        files.append(record)
        # One that a finish has kept belongs to that task, whichever is held at the workspace's end.
        if task and (is_new or job.kind == "keep") and links.add(write, may, record, "related", task):
            news.append(described(record))
    if files or not problems:
        workspace.facts["kept"] = [record.pk for record in files]
        # No bundle has this commit, and its branch may have any name.
        workspace.facts["pushed"] = {"task": task.pk, "commit": pushed} if task and pushed else {}
        workspace.save(update_fields=["facts"])
    why = "; ".join(problem.rstrip(".") for problem in problems)[:2000]
    job.pieces.all().delete()
    facts = job.facts | {"kept": [record.pk for record in files]}
    if job.kind == "rescue" and problems and not facts.get("is_told"):
        news.append(f"Not all of its work could be kept, so its files stay on its runner. {workspace.ref} says why.")
        facts["is_told"] = True
    Job.objects.filter(pk=job.pk).update(state="failed" if problems else "exited", detail=why, facts=facts)
    if job.kind == "rescue" and task and news:
        editing.add_entry(write, task, "\n".join([f"{workspace.ref} has ended.", *news]))
    if job.kind == "rescue" and not problems:
        ending.remove_files(workspace, job.actor)
    waiting.changed()


def _same(workspace: Workspace, staged: blobs.Staged) -> Record | None:
    of_these_bytes = Q(pk__in=File.objects.filter(sha256=staged.sha256, source="workspace").values("pk"))
    same = Record.objects.live().filter(project=workspace.project_id).among(of_these_bytes).order_by("pk")
    return next((record for record in same if _TAG in record.tags), None)


def _new(write: Write, may: Rights, workspace: Workspace, bundle: Bundle, staged: blobs.Staged) -> Record:
    folder = re.sub(r"\W+", "-", bundle.folder or "files").strip("-")[-80:]
    name = f"{workspace.ref}-{folder}.bundle" if folder else f"{workspace.ref}.bundle"
    earlier = Record.objects.live().filter(pk__in=workspace.facts.get("kept", []), title=name).first()
    record = editing.new(write, workspace.project, "file", title=name, tags=[_TAG])
    file = File(sha256=staged.sha256, size=staged.size, media_type=media.BINARY, source="workspace")
    file.source_detail = _how_to_apply(record.ref, workspace, bundle)
    if earlier:
        file.source_detail += f" It replaces {earlier.ref}: where the two conflict in a merge, take this one's files."
    editing.create(write, may, record, file)
    extraction.apply(file, Extracted(media.BINARY, why_no_text=_NO_TEXT))
    return record


def _how_to_apply(ref: str, workspace: Workspace, bundle: Bundle) -> str:
    # No name that was chosen in the workspace is in the command, since a person will paste it into a shell.
    copy = f"{ref}.bundle"
    prefix = f"kept/{ref}/"
    steps = [f"afterchat file download {ref} {copy}", f"git fetch {copy} 'refs/*:refs/{prefix}*'", f"rm {copy}"]
    if WORK in bundle.refs:
        steps.append(f"git merge --no-edit {prefix}work")
    if not bundle.folder:
        origin = f"{workspace.ref}, outside any repository"
    else:
        origin = workspace.ref if bundle.folder == "." else f"{workspace.ref}, in {bundle.folder}"
    where = "in a clone"
    if bundle.is_whole:
        where = "in a clone, or after `git init`" if bundle.folder else "after `git init` in a new folder"
    text = f"{origin}. To apply it, run {where}: `{' && '.join(steps)}`."
    if others := [prefix + name.removeprefix("refs/")[:80] for name in bundle.refs if name != WORK]:
        more = bundle.ref_count - len(bundle.refs)
        text += f" That fetches {', '.join(others)}" + (f" and {more:,} more." if more else ".")
    if WORK not in bundle.refs:
        text += " It merges nothing, as the checkout itself had no unpushed work. Merge those that you want."
    if bundle.masked:
        text += f" A secret is masked as *** in {some_of(bundle.masked, 5)}, so its commits have other ids."
    return text


def described(record: Record) -> str:
    return f"Unpushed work is kept as {record.ref}, from {record.file.source_detail}"


def _live(may: Rights) -> QuerySet[Record]:
    return Record.objects.live().filter(may.visible(), file__source="workspace").select_related("file").order_by("pk")


def lines(may: Rights, ids: list[int]) -> list[str]:
    return [described(record) for record in _live(may).filter(pk__in=ids)] if ids else []


def linked_to(may: Rights, task: Record) -> list[Record]:
    linked = _live(may).filter(pk__in=task.links_in.filter(relation="related").values("source"))
    return [record for record in linked if _TAG in record.tags]


def latest_lines(bundles: list[Record]) -> list[str]:
    """Describe the latest bundle of each repository."""
    latest = {record.title: record for record in bundles}
    return [described(record) for record in sorted(latest.values(), key=lambda one: one.pk)[-_MOST_IN_A_RUNBOOK:]]


def refs_for(may: Rights, task: Record) -> list[str]:
    """Name the last few bundles that are linked to the task, the latest first."""
    linked = _live(may).filter(pk__in=task.links_in.filter(relation="related").values("source"))
    return [record.ref for record in linked.reverse() if _TAG in record.tags][:_MOST_IN_A_RUNBOOK]
