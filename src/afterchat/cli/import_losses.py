"""What earlier imports brought in from a path, and is no longer there: a deleted list, or another whole source."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from afterchat.cli.import_sending import Calls, Sending, named
from afterchat.cli.import_words import Following, command_for, short_path
from afterchat.errors import Forbidden, NotFound, Refused
from afterchat.formats import losses
from afterchat.formats.backlog import Backlog
from afterchat.local.sources import Source, lost_files, lost_lists
from afterchat.local.sources.finding import TASK_LIST, Reading
from afterchat.local.sources.lost_files import LostSource
from afterchat.local.sources.lost_lists import LostList
from afterchat.schemas.folder_imports import FolderReport, SourceReport
from afterchat.schemas.imports import ImportReport, KnownRecords

_MOST_IN_A_COMMAND = 50


@dataclass
class Losses:
    project: str = ""
    # The lists whose tasks are to be dropped.
    removed: list[LostList] = field(default_factory=list)
    # Of the lists whose tasks stay, and of the other sources.
    doubts: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def follow(self, report: ImportReport, import_id: str, following: Following) -> None:
        """Drop the tasks of the removed lists, as if each line had been removed, and add it all to the report."""
        for lost in self.removed:
            own = ImportReport(project=self.project, source=lost.source, dry_run=report.dry_run)
            call = Calls()
            call.mean_closings(self.project)
            where = {"project": self.project, "source": lost.source, "import_id": import_id}
            Sending(call, Backlog(lost.source), where, lost.tasks, following._replace(drop_missing=True)).send(own)
            if isinstance(report, FolderReport):
                report.add(SourceReport(**dict(own), path=short_path(lost.file), kind=TASK_LIST))
            else:
                report.absorb(own)
            notice = f"{short_path(lost.file)} {lost.state}. That counts as removing each of its lines."
            if notice not in report.notices:
                report.notices.append(notice)
        report.notices += self.doubts + self.notices

    def as_advice(self) -> list[str]:
        """Say what an import would do, for a command that changes no task."""
        lines = [
            f"{short_path(lost.file)} {lost.state}. `{_command(lost.file)}` drops its open tasks: {named(lost.tasks)}."
            for lost in self.removed
        ]
        return lines + self.doubts + self.notices


def at(
    path: Path,
    project: str | None,
    found: list[Source],
    readings: list[Reading],
    *,
    drop_missing: bool = False,
) -> Losses:
    """Find them, once the readings have been imported or previewed, which gives each the name of its source."""
    path = Path(os.path.realpath(path))
    backlogs = [one.backlog for one in readings if one.backlog]
    # An export says nothing of any other source.
    if path.is_file() and any(one.source not in ("markdown", "ralph") for one in backlogs):
        return Losses()
    known = _in_force(project)
    met = {one.known_as for one in backlogs}
    read = [one.path for one in backlogs if one.path and one.source in losses.LISTS]
    result = Losses(known.project)
    lists = lost_lists.under(path, known, met, read)
    # Two repositories of a project may each have had a list at this path.
    own = {one.source for one in lists if one.is_from_here or not one.doubt} or {one.source for one in lists}
    for lost in lists:
        # For a folder, the option would also drop what is only on other branches, which the person may not know of.
        is_ordered = drop_missing and lost.file == path and own == {lost.source}
        if is_ordered or not (lost.doubt or lost.moved_to):
            result.removed.append(lost)
        else:
            result.doubts.append(_why_it_stays(lost))
    sources = lost_files.whole_sources(path, found, readings, known.records, met)
    result.notices = [notice for lost in sources for notice in _what_stays(lost)]
    return result


def _in_force(project: str | None) -> KnownRecords:
    call = Calls()
    known = KnownRecords(project="")
    try:
        for name in (*losses.LISTS, *lost_files.FORMATS):
            more = call("list_imported", {"project": project, "source": name, "in_force": True})
            known = more.model_copy(update={"records": known.records + more.records})
    except (Refused, Forbidden, NotFound):
        # Without a project to write to, nothing was imported. The path's own error is the one to show.
        return KnownRecords(project="")
    return known


def _command(file: Path) -> str:
    return command_for(Source(file))


def _why_it_stays(lost: LostList) -> str:
    stays = f"{short_path(lost.file)} {lost.state} here. Its tasks stay open ({named(lost.tasks)})"
    if lost.moved_to:
        follow = "That file is not read as a list. To follow it, give it a name such as TODO.md, and import it."
        if lost_lists.is_read_as_a_list(lost.moved_to):
            follow = f"To follow it, run `{_command(lost.moved_to)}`."
        drop = f"To drop them, run `{_command(lost.file)} --drop-missing`."
        return f"{stays}, because the list seems to have moved to {short_path(lost.moved_to)}. {follow} {drop}"
    return f"{stays}, because {lost.doubt}. To drop them, run `{_command(lost.file)} --drop-missing`."


def _what_stays(lost: LostSource) -> list[str]:
    start = f"Imported earlier from {lost.title}, and not found here now"
    notices = []
    if tasks := [one for one in lost.records if one.is_open]:
        refs = " ".join(one.ref for one in tasks[:_MOST_IN_A_COMMAND])
        which = "them" if len(tasks) <= _MOST_IN_A_COMMAND else f"the first {_MOST_IN_A_COMMAND}"
        notices.append(
            f"{start}: {named(tasks)}. They stay open, since another branch or folder may have them. "
            f'To drop {which}, run `afterchat task edit {refs} --status dropped --reason "Removed from its source"`.'
        )
    if notes := [one for one in lost.records if one.is_current_note]:
        notices.append(f"{start}: {named(notes)}. They stay. To remove one, run `afterchat note delete REF`.")
    return notices
