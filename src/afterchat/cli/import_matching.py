"""Asking which earlier source this one continues. Only the caller can see a list's old file and its history."""

from collections import defaultdict

from afterchat.cli.import_sending import Calls, named
from afterchat.formats import losses
from afterchat.formats.backlog import Backlog
from afterchat.local.sources import disk, lost_lists
from afterchat.local.sources.list_history import ListHistory
from afterchat.schemas.imports import ImportMatch, KnownRecord


def match(call: Calls, backlog: Backlog, project: str | None, source: str | None, notices: list[str]) -> ImportMatch:
    """Find the source, and add to `notices` if the list is kept apart from an earlier one at the same path."""

    def ask(name: str | None) -> ImportMatch:
        asked = {"project": project, "format": backlog.source, "source": name}
        found: ImportMatch = call("match_import", asked | {"records": backlog.outline()["records"]})
        return found

    found = ask(source)
    if gone := [old for old in found.lookalikes if _is_gone(backlog, old)]:
        backlog.name_after(gone[0])
        return ask(found.lookalikes[gone[0]])
    if source or backlog.source not in losses.LISTS or _known(call, project, found.source):
        return found
    in_force = _known(call, project, backlog.source, in_force=True)
    if backlog.source == "spec-kit" and (renamed := _renamed_feature(call, backlog, project, in_force)):
        return renamed
    namesakes = _namesakes(backlog, in_force)
    if rewritten := _rewritten(backlog, namesakes):
        return ask(rewritten)
    if namesakes and not found.rivals:
        other, tasks = min(namesakes.items())
        notices.append(
            f"Another {backlog.place} was imported earlier, with other tasks, which stay open: {named(tasks)}. "
            f"If this list replaces it, undo this import, and import the file with --source {other}."
        )
    return found


def _known(call: Calls, project: str | None, source: str, *, in_force: bool = False) -> list[KnownRecord]:
    asked = {"project": project, "source": source, "in_force": in_force}
    records: list[KnownRecord] = call("list_imported", asked).records
    return records


def _namesakes(backlog: Backlog, known: list[KnownRecord]) -> dict[str, list[KnownRecord]]:
    """Give the open tasks of each source that had this list's path in its repository, and has not moved."""
    lists = defaultdict(list)
    for one in known:
        if one.is_open and losses.list_of(one.id) == backlog.place:
            lists[one.source].append(one)
    file = backlog.path
    return {source: tasks for source, tasks in lists.items() if file and not lost_lists.has_moved(file, tasks)}


def _rewritten(backlog: Backlog, lists: dict[str, list[KnownRecord]]) -> str | None:
    """Find the source that this file once was, although another clone imported it and none of its lines is left."""
    if not (backlog.repository and backlog.path):
        return None
    history = ListHistory(backlog.repository, backlog.path)
    return next((source for source, tasks in lists.items() if history.has_had_most(tasks)), None)


def _is_gone(backlog: Backlog, place: str) -> bool:
    return bool(backlog.repository and "…" not in place and disk.is_gone(backlog.repository / place))


def _renamed_feature(
    call: Calls, backlog: Backlog, project: str | None, in_force: list[KnownRecord]
) -> ImportMatch | None:
    """Find spec-kit's list again by its titles, after its folder was renamed. Every list has the same ids."""
    titles = {one.title for one in backlog.records}
    alike = (one for one in in_force if one.title in titles)
    for source in sorted({one.source for one in alike if _is_gone(backlog, losses.list_of(one.id))}):
        if ids := losses.ids_by_title(backlog, _known(call, project, source)):
            return ImportMatch(source=source, ids=ids)
    return None
