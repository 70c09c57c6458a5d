import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afterchat.cli import copies, output
from afterchat.cli.import_words import BY_DEFAULT, Following, ImportCommand, command_for, following_options, short_path
from afterchat.errors import Invalid, Refused, TooLarge, Unavailable
from afterchat.messages import joined, say

if TYPE_CHECKING:
    from afterchat.cli.import_losses import Losses
    from afterchat.formats.backlog import Backlog
    from afterchat.local.sources.finding import Reading
    from afterchat.schemas.folder_imports import FolderReport
    from afterchat.schemas.imports import ImportReport

_ONLY_FOR = {
    "title_column": "--title-column is for a CSV or xlsx sheet",
    "columns": "--column is for a CSV or xlsx sheet",
    "sheets": "--sheet is for an xlsx workbook",
    "values": "--value is for a sheet, a Trello board, Backlog.md, Task Master or tasks in front matter",
}


@click.command("import", cls=ImportCommand)
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@click.option("-p", "--project", metavar="KEY", help="Created if there is none. Default: this repository's project.")
@click.option("--dry-run", is_flag=True, help="Report what would be imported, and write nothing.")
@click.option(
    "--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/25, if no other date shows it."
)
@click.option("--encoding", metavar="NAME", help="The encoding, such as cp1250. Default: detected.")
@click.option("--title-column", metavar="NAME", help="The column of a sheet that has the titles.")
@click.option("--column", "columns", metavar="FIELD=NAME", multiple=True, help="Map a column: status=Fase. Repeatable.")
@click.option(
    "--value", "values", metavar="FIELD:VALUE=MEANING", multiple=True, help="Map a value: status:Live=done. Repeatable."
)
@click.option("--sheet", "sheets", metavar="NAME", multiple=True, help="A workbook's sheet. Default: those with tasks.")
@click.option("--source", metavar="NAME", help="Name this source. Default: recognised by its records.")
@following_options
def import_(
    path: Path,
    project: str | None,
    dry_run: bool,
    source: str | None,
    prefer: str | None,
    drop_missing: bool,
    **how_to_read: Any,
) -> None:
    """Import tasks and notes from another tool.

    PATH is a file, its folder, or the project folder that holds it: beads, Backlog.md, Task Master, the MCP memory
    server's file, Markdown notes, Claude Code's memory, GitHub issues as JSON, a CSV or xlsx sheet, or an export of
    Afterchat.

    Every source in a folder is imported. One that cannot be read is named, and the exit code is then 1.

    Importing again takes what the source has changed, keeps what was changed here, and reports a clash. It also
    completes an import that was cut short, and drops the open tasks of a TODO list that was deleted or emptied.

    To import a file or folder named github, write ./github. See also `afterchat import github`,
    `afterchat import list` and `afterchat import undo`.
    """
    from afterchat.cli import import_losses, import_resuming
    from afterchat.formats.options import Options
    from afterchat.local import git, team_server
    from afterchat.local.sources import finding
    from afterchat.ops.copies.opening import is_one
    from afterchat.schemas.folder_imports import FolderReport

    try:
        if is_one(path):
            if prefer or drop_missing:
                raise click.UsageError("--prefer and --drop-missing are not for an export. Leave them out.")
            _require_options_used(how_to_read, [])
            report = copies.merged(path, project, dry_run=dry_run)
        else:
            contents = finding.at(path)
            readings = list(finding.read_all(contents.sources, Options(**how_to_read)))
            backlogs = [one.backlog for one in readings if one.backlog is not None]
            # All that was read stays until the end, so the garbage collector need not look through it again.
            gc.freeze()
            if backlogs:
                _require_options_used(how_to_read, backlogs)
            following = Following(prefer, drop_missing)
            with import_resuming.attempt(os.path.realpath(path), project, dry_run=dry_run) as attempt:
                if backlogs:
                    report = _import_read(readings, project, source, attempt.import_id, following, dry_run=dry_run)
                losses = import_losses.at(path, project, contents.sources, readings, drop_missing=drop_missing)
                if not backlogs:
                    report = _report_of_nothing(path, readings, losses, contents.notices, dry_run=dry_run)
                losses.follow(report, attempt.import_id, following)
            report.notices += contents.notices + attempt.notices
    except Unavailable as error:
        if dry_run:
            raise
        raise Unavailable(say("{} Run the import again to add what is missing.", error)) from None
    if team := team_server.unused(git.here()):
        report.notices.append(team.notice())
    output.show(report)
    if isinstance(report, FolderReport) and report.left_out:
        click.get_current_context().exit(1)


def _require_options_used(how_to_read: dict[str, Any], backlogs: list["Backlog"]) -> None:
    used = {name for backlog in backlogs for name in backlog.options_used}
    for name, purpose in _ONLY_FOR.items():
        if how_to_read[name] and name not in used:
            raise click.UsageError(f"{purpose}, and none was read here. Leave it out.")


def _report_of_nothing(
    path: Path, readings: list["Reading"], losses: "Losses", hints: list[str], *, dry_run: bool
) -> "ImportReport":
    """Refuse a path where nothing could be read, unless a source has been there."""
    from afterchat.schemas.folder_imports import FolderReport, LeftOut
    from afterchat.schemas.imports import ImportReport

    if losses.removed or losses.doubts or (losses.notices and not readings):
        others = [one for one in readings if os.path.realpath(one.source.path) != os.path.realpath(path)]
        if left_out := [LeftOut(path=short_path(one.source.path), reason=why_left_out(one)) for one in others]:
            return FolderReport(project=losses.project, dry_run=dry_run, left_out=left_out)
        return ImportReport(project=losses.project, dry_run=dry_run)
    errors = [one.error for one in readings if one.error]
    if len(errors) == 1:
        raise Refused(joined("\n", [say("{}", errors[0]), *losses.notices])) if losses.notices else errors[0]
    reasons = [say("{}: {}", short_path(one.source.path), why_left_out(one)) for one in readings]
    if not readings:
        hints = ["No source is in its usual place. To import any other file or folder, give its path.", *hints]
    raise Refused(joined("\n", ["Nothing here can be imported.", *reasons, *losses.notices, *hints]))


def _import_read(
    readings: list["Reading"],
    project: str | None,
    name: str | None,
    import_id: str,
    following: Following,
    *,
    dry_run: bool,
) -> "ImportReport":
    formats = [one.backlog.source for one in readings if one.backlog is not None]
    if name and len(set(formats)) < len(formats):
        raise Refused("--source names one source, and this folder has several of one format. Import them one by one.")
    if len(readings) == 1 and readings[0].backlog is not None:
        return import_backlog(readings[0].backlog, project, name, import_id, following, dry_run=dry_run)
    return import_all(readings, project, name, import_id, following, dry_run=dry_run)


def import_all(
    readings: list["Reading"],
    project: str | None,
    name: str | None,
    import_id: str,
    following: Following = BY_DEFAULT,
    *,
    dry_run: bool,
) -> "FolderReport":
    """Import these sources as one import, which is undone as one."""
    from afterchat.schemas.folder_imports import FolderReport, LeftOut, SourceReport

    total = FolderReport(project=project or "", dry_run=dry_run)
    for reading in readings:
        path = short_path(reading.source.path)
        if reading.backlog is None:
            total.left_out.append(LeftOut(path=path, reason=why_left_out(reading)))
            continue
        try:
            report = import_backlog(reading.backlog, project, name, import_id, following, dry_run=dry_run)
        except (Invalid, TooLarge) as error:
            # Any other failure is of the project or the store, and each source would meet it.
            reason = say("{} Then run `{}`.", error, command_for(reading.source))
            total.left_out.append(LeftOut(path=path, reason=reason))
            continue
        total.add(SourceReport(**dict(report), path=path, kind=reading.source.kind))
    return total


def why_left_out(reading: "Reading") -> str:
    return reading.source.obstacle or say("{} Then run `{}`.", reading.error, command_for(reading.source))


def import_backlog(
    backlog: "Backlog", project: str | None, name: str | None, import_id: str, following: Following, *, dry_run: bool
) -> "ImportReport":
    from afterchat.cli import import_matching
    from afterchat.cli.import_sending import Calls, Sending
    from afterchat.schemas.imports import CHANGED, ImportReport, source_named

    call = Calls()
    if not call.who.allows_secrets:
        backlog.mask_secrets()
    source = source_named(backlog.source, name) if name else None
    where: dict[str, Any] = {"project": project, "source": source or backlog.source, "import_id": import_id}
    total = ImportReport(
        project="", dry_run=dry_run, skipped=backlog.skipped, adjusted=backlog.adjusted, notices=backlog.notices
    )
    reverted: list[str] = []
    is_outdated = False
    # Records with no marks, as those of beads, have ids that no other source shares.
    if any(record.marks for record in backlog.records):
        match = import_matching.match(call, backlog, project, source, total.notices)
        backlog.rename(match.ids)
        # A sheet's rows have other ids when its columns are read in another way.
        backlog.is_read_anew |= backlog.source == "csv" and bool(match.ids)
        where |= {"source": match.source, "overlaps": match.overlaps}
        reverted = match.reverted
        is_outdated = match.is_outdated
        total.notices += [
            f"{rival} has some of these ids for other records, so this is kept apart as {match.source}. "
            f"If the two are one source, say so with --source {rival}."
            for rival in match.rivals[:1]
        ]
    known = call("list_imported", {key: value for key, value in where.items() if key != "import_id"})
    if known.records:
        call.mean_closings(known.project)
    sending = Sending(call, backlog, where | {"is_outdated": is_outdated}, known.records, following)
    sending.send(total)
    if following.prefer != "source":
        total.notices += sending.about_reverted(reverted, total)
    total.source = backlog.known_as = where["source"]
    changed = sum(one.reason.startswith(CHANGED) for one in total.skipped) + len({one.id for one in total.clashes})
    is_mostly_changed = changed > 1 and changed >= total.unchanged + total.updated
    if "overlaps" in where and is_mostly_changed and not (name or is_outdated):
        total.notices.append("If this is not the source that was imported before, keep it apart with --source NAME.")
    if not (changed or total.unchanged or total.updated):
        total.notices += backlog.reminders(total.project)
    for remarks in (total.skipped, total.adjusted, total.followed, total.clashes):
        remarks.sort(key=lambda remark: (remark.file or "", remark.line))
    return total
