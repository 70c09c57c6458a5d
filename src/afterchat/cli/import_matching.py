"""Asking which earlier source this one continues. Only the caller can see that a list's old file is gone."""

from afterchat.cli.import_sending import Calls
from afterchat.formats import losses
from afterchat.formats.backlog import Backlog
from afterchat.local.sources import disk
from afterchat.schemas.imports import ImportMatch, KnownRecord


def match(call: Calls, backlog: Backlog, project: str | None, source: str | None) -> ImportMatch:
    def ask(name: str | None) -> ImportMatch:
        asked = {"project": project, "format": backlog.source, "source": name}
        found: ImportMatch = call("match_import", asked | {"records": backlog.outline()["records"]})
        return found

    found = ask(source)
    if gone := [old for old in found.lookalikes if _is_gone(backlog, old)]:
        backlog.name_after(gone[0])
        return ask(found.lookalikes[gone[0]])
    if backlog.source == "spec-kit" and not source:
        return _renamed_feature(call, backlog, project, found.source) or found
    return found


def _is_gone(backlog: Backlog, place: str) -> bool:
    return bool(backlog.repository and "…" not in place and disk.is_gone(backlog.repository / place))


def _renamed_feature(call: Calls, backlog: Backlog, project: str | None, matched: str) -> ImportMatch | None:
    """Find spec-kit's list again by its titles, after its folder was renamed. Every list has the same ids."""

    def known(source: str, *, in_force: bool = False) -> list[KnownRecord]:
        asked = {"project": project, "source": source, "in_force": in_force}
        records: list[KnownRecord] = call("list_imported", asked).records
        return records

    if known(matched):
        return None
    titles = {one.title for one in backlog.records}
    alike = (one for one in known(backlog.source, in_force=True) if one.title in titles)
    for source in sorted({one.source for one in alike if _is_gone(backlog, losses.list_of(one.id))}):
        if ids := losses.ids_by_title(backlog, known(source)):
            return ImportMatch(source=source, ids=ids)
    return None
