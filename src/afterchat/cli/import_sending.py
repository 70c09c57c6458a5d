"""Sending one source to the store: its records, and then what it has lost and the links between them."""

from collections.abc import Callable, Iterator
from typing import Any

from afterchat.cli import output
from afterchat.cli.import_words import Following
from afterchat.domain.vocabulary import some_of
from afterchat.formats import losses
from afterchat.formats.backlog import Backlog, in_batches
from afterchat.schemas.imports import CHANGED, ImportReport, KnownRecord, Placed

_MOST_NAMED = 10


class Sending:
    def __init__(
        self,
        call: Callable[[str, dict[str, Any]], Any],
        backlog: Backlog,
        where: dict[str, Any],
        known: list[KnownRecord],
        following: Following,
    ) -> None:
        self.call, self.backlog, self.known = call, backlog, known
        self.where = where | {"saved_at": backlog.saved_at, "lacks": sorted(backlog.lacks), "prefer": following.prefer}
        self.where["is_read_anew"] = backlog.is_read_anew
        self.lost = losses.tasks(backlog, known, where["source"])
        self.to_drop = self.lost if following.drop_missing else losses.removed_lines(backlog, self.lost)

    def send(self, total: ImportReport) -> None:
        if total.dry_run:
            self._preview(total)
        else:
            self._import(total)
        dropped = {one.id for one in self.to_drop}
        if still_open := [one.ref for one in self.lost if one.id not in dropped]:
            named = some_of(still_open, _MOST_NAMED)
            total.notices.append(
                f"No longer in the source, and still open here: {named}. "
                "If the source is complete and not filtered, import it with --drop-missing to drop them."
            )

    def about_reverted(self, reverted: list[str], total: ImportReport) -> list[str]:
        """Say what became of the records that are back in a state which an earlier import had."""
        if self.where["is_outdated"]:
            if not any(one.reason.startswith(CHANGED) for one in total.skipped):
                return []
            return [
                "This seems to be an older export: all that it says was imported before, and some of it was replaced "
                "by a later import. Nothing is rolled back. If it is current, import it with --prefer source."
            ]
        followed = {one.id for one in total.followed}.intersection(reverted)
        if not followed:
            return []
        named = some_of([one.ref for one in self.known if one.id in followed], _MOST_NAMED)
        return [f"Back in a state that an earlier import had: {named}. If this is an older export, undo this import."]

    def _import(self, total: ImportReport) -> None:
        done = 0
        with output.progress() as show_progress:
            for argument, items in self._batches(total):
                total.absorb(self.call("import_batch", self.where | {argument: items}))
                done += len(items)
                show_progress("Importing", min(done, len(self.backlog)), len(self.backlog))

    def _batches(self, total: ImportReport) -> Iterator[tuple[str, list[Any]]]:
        # Even an empty source makes its project.
        for batch in in_batches(self.backlog.records) if self.backlog.records else [[]]:
            yield "records", batch
        for argument, items in {"comments": self.backlog.comments, **self._after_records(total)}.items():
            for batch in in_batches(items):
                yield argument, batch

    def _preview(self, total: ImportReport) -> None:
        ids = {one.id for one in self.known}
        for batch in in_batches([record for record in self.backlog.records if record.id in ids]):
            total.absorb(self.call("preview_import", self.where | {"whole_records": batch}))
        outline = self.backlog.outline()
        outline["records"] = [one for one in outline["records"] if one["id"] not in ids]
        for argument, items in self._after_records(total).items():
            outline[argument] = [one.model_dump(mode="json", exclude_defaults=True) for one in items]
        total.absorb(self.call("preview_import", self.where | outline))

    def _is_held_back(self) -> bool:
        return self.where["is_outdated"] and self.where["prefer"] != "source"

    def _after_records(self, total: ImportReport) -> dict[str, list[Any]]:
        """Give what is sent once the store has said of which records it knows a later state."""
        # A version leaves out links, so those of an older export may be old even where its record is the same.
        older = {one.id for one in self.known} if self._is_held_back() else set(total.older)
        return {
            "missing": [Placed(id=one.id, line=0) for one in self.to_drop],
            "unlinks": [link for link in losses.links(self.backlog, self.known) if link.id not in older],
            "links": [link for link in self.backlog.links if link.id not in older],
        }
