"""The answers of the operations that manage a store."""

from afterchat.domain.vocabulary import some_of
from afterchat.messages import worded
from afterchat.render import work
from afterchat.render.forms import text_form
from afterchat.schemas.copies import Copied
from afterchat.schemas.folder_imports import FolderReport
from afterchat.schemas.imports import CHANGED, ImportMatch, ImportReport, Remark
from afterchat.schemas.projects import Bound, ProjectOut
from afterchat.schemas.records import Purged
from afterchat.schemas.search import Reindexed
from afterchat.text.plurals import counted

# With more, the outcome has scrolled away, and is said again.
_REMARKS_IN_VIEW = 10


@text_form
def project_saved(project: ProjectOut) -> str:
    if not isinstance(project, Bound):
        policy = project.policy
        is_strict = policy and (policy.verify or policy.require_proof or policy.require_review)
        has_recipe = policy and (policy.repository or policy.credentials)
        advice = (
            work.policy(policy) if policy and (is_strict or has_recipe) else "To write to it, pass it as the project."
        )
        return f"{project.ref} is saved. {advice}"
    outcomes = {
        "created": f"Created the project {project.ref} for this repository.",
        "bound": f"This repository now uses the project {project.ref}.",
        "unchanged": f"This repository already uses the project {project.ref}.",
    }
    return "\n".join([outcomes[project.outcome], *project.notices])


@text_form
def imported(report: ImportReport) -> str:
    brought = _brought(report)
    verb = "Would import" if report.dry_run else "Imported"
    project = f"the new project {report.project}" if report.project_created else report.project
    text = [f"{verb} {brought} into {project}."]
    if report.archived:
        archived = counted(report.archived, "record")
        went = "would go" if report.dry_run else "went"
        text.append(
            f"{archived} {went} to the archive, as imported notes and finished tasks do. "
            "Search finds what is there, but the briefing at the start of a chat does not list it."
        )
    if report.updated:
        updated = "Would update" if report.dry_run else "Updated"
        text.append(f"{updated} {counted(report.updated, 'record')} from the source.")
    if report.unlinked:
        text.append(f"Removed, as in the source: {counted(report.unlinked, 'link')}.")
    if report.unchanged:
        text.append(f"{counted(report.unchanged, 'record')} had been imported before.")
    text += _remarks(report)
    if len(report.skipped) + len(report.adjusted) > _REMARKS_IN_VIEW:
        text.append(f"\n{text[0]} {_in_all(report)}")
    text += report.notices
    # A merge of an export settles its clashes itself.
    if report.clashes and report.source != "afterchat":
        text.append(_how_to_settle(report))
    if report.import_number:
        text.append(f"To undo this import: `afterchat import undo {report.import_number}`.")
    if report.dry_run:
        source = f" It was read as {report.source}." if report.source else ""
        text.append(f"This was a dry run: nothing was written.{source}")
    return "\n".join(text)


def _remarks(report: ImportReport) -> list[str]:
    text = []
    lists = {
        "Changed": report.followed,
        "Skipped": report.skipped,
        "Adjusted": report.adjusted,
        "Clashes": report.clashes,
    }
    for heading, remarks in lists.items():
        if remarks:
            text += [f"{heading} ({len(remarks):,}):", *map(_remark, remarks)]
    return text


def _how_to_settle(report: ImportReport) -> str:
    return (
        f"In {counted(len(report.clashes), 'clash', 'clashes')}, the value here is kept for now. To settle that, "
        "import again with --prefer source or --prefer here, or give the record the source's value."
    )


def _brought(report: ImportReport) -> str:
    counts = {"task": report.tasks, "note": report.notes, "file": report.files}
    counts |= {"comment": report.comments, "link": report.links}
    return ", ".join(counted(number, noun) for noun, number in counts.items() if number) or "nothing new"


@text_form
def imported_folder(report: FolderReport) -> str:
    """Give the sums once, and each source with its own remarks."""
    notices = list(dict.fromkeys(report.notices))
    if report.clashes:
        notices.append(_how_to_settle(report))
    without_remarks: dict[str, object] = {name: [] for name in ("followed", "skipped", "adjusted", "clashes")}
    sums = report.model_copy(update=without_remarks | {"notices": notices, "source": None})
    outcome, *closing = imported(sums).split("\n")
    text = [outcome]
    for source in report.sources:
        text.append(f"- {source.path} ({source.kind}): {_brought(source)}")
        text += [f"  {line}" for line in _remarks(source)]
    if len(report.skipped) + len(report.adjusted) > _REMARKS_IN_VIEW:
        text.append(f"\n{outcome} {_in_all(report)}")
    text += closing
    text += [f"Not imported: {one.path}. {worded(one.reason)}" for one in report.left_out]
    return "\n".join(text)


def _in_all(report: ImportReport) -> str:
    links = sum(one.reason.startswith("its link (") for one in report.skipped)
    changed = sum(one.reason.startswith(CHANGED) for one in report.skipped)
    counts = {
        "links left out": links,
        "changed in the source": changed,
        "otherwise skipped" if links or changed else "skipped": len(report.skipped) - links - changed,
        "adjusted": len(report.adjusted),
    }
    return f"Listed above: {', '.join(f'{number:,} {what}' for what, number in counts.items() if number)}."


def _remark(remark: Remark) -> str:
    place = f"line {remark.line}"
    if remark.file:
        place = f"{remark.file}:{remark.line}" if remark.line else remark.file
    elif remark.id and not remark.line:
        return f"  {remark.id}: {worded(remark.reason)}"
    named = f" ({remark.id})" if remark.id and remark.id != remark.file else ""
    return f"  {place}{named}: {worded(remark.reason)}"


@text_form
def import_match(match: ImportMatch) -> str:
    return f"Import it as the source {match.source}."


@text_form
def purged(result: Purged) -> str:
    places = (f"- {place}" for place in result.out_of_reach)
    done = f"{result.ref} is purged."
    if result.masked:
        done = f"Secrets are masked in {', '.join(result.masked)}. Revoke any that is live."
    elif result.masked is not None:
        done = "No text has a recognised secret."
    return "\n".join([done, *result.notices, "Out of reach:", *places])


@text_form
def reindexed(result: Reindexed) -> str:
    meaning = f"{counted(result.embedded, 'passage')} newly embedded" if result.meaning else "meaning is off"
    commits = f" and {counted(result.commits, 'commit')}" if result.commits else ""
    done = f"The indexes are complete: {counted(result.records, 'record')}{commits}; {meaning}."
    return "\n".join([done, *result.notices])


@text_form
def copied(result: Copied) -> str:
    counts = {"task": result.tasks, "note": result.notes, "file": result.files}
    held = ", ".join(counted(number, noun) for noun, number in counts.items())
    done = f"Restored from {result.path}" if result.is_restored else f"The {result.kind} is in {result.path}"
    text = [f"{done}: {held}. The ledger ends at event {result.events:,} ({result.head[:12]})."]
    if result.lost:
        named = some_of(result.lost, 20)
        text.append(f"The copy lacks the contents of {named}, which the store had lost. Store those files again.")
    return "\n".join([*text, *result.notices])
