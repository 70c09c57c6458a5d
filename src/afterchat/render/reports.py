"""The answers of the operations that manage a store."""

from afterchat.render import lines, work
from afterchat.schemas.imports import ImportReport, Remark
from afterchat.schemas.projects import Bound, ProjectOut
from afterchat.schemas.records import Purged
from afterchat.schemas.search import Reindexed


def project_saved(project: ProjectOut) -> str:
    if not isinstance(project, Bound):
        policy = project.policy
        is_strict = policy and (policy.verify or policy.require_proof or policy.require_review)
        advice = work.policy(policy) if policy and is_strict else "To write to it, pass it as the project."
        return f"{project.ref} is saved. {advice}"
    start = {"created": "is created, and bound", "bound": "is bound", "unchanged": "was bound already"}[project.outcome]
    return f"{project.ref} {start} to this repository. Its subfolders, worktrees and clones all write to it."


def imported(report: ImportReport) -> str:
    counts = {"task": report.tasks, "note": report.notes, "comment": report.comments, "link": report.links}
    brought = ", ".join(lines.count(number, noun) for noun, number in counts.items() if number) or "nothing new"
    text = [f"Imported {brought} into {'the new project ' * report.project_created}{report.project}."]
    if report.unchanged:
        text.append(f"{lines.count(report.unchanged, 'record')} had been imported before.")
    for heading, remarks in (("Skipped", report.skipped), ("Adjusted", report.adjusted)):
        if remarks:
            text += [f"{heading} ({len(remarks):,}):", *map(_remark, remarks)]
    return "\n".join(text)


def _remark(remark: Remark) -> str:
    return f"  line {remark.line}{f' ({remark.id})' if remark.id else ''}: {remark.reason}"


def purged(result: Purged) -> str:
    places = (f"- {place}" for place in result.out_of_reach)
    return "\n".join([f"{result.ref} is purged.", *result.notices, "Out of reach:", *places])


def reindexed(result: Reindexed) -> str:
    meaning = f"{lines.count(result.embedded, 'passage')} newly embedded" if result.meaning else "meaning is off"
    return f"The indexes are complete: {lines.count(result.records, 'record')}; {meaning}."
