"""Sending one source to the store: its records, and then what it has lost and the links between them."""

from collections.abc import Iterator
from typing import Any

from afterchat.cli import output
from afterchat.cli.base import caller, store, with_consent
from afterchat.cli.import_words import Following
from afterchat.domain.refs import GLOBAL
from afterchat.domain.vocabulary import quoted, some_of
from afterchat.formats import losses
from afterchat.formats.backlog import Backlog, in_batches
from afterchat.local.sources import lost_files
from afterchat.local.sources.list_history import ListHistory
from afterchat.schemas.imports import CHANGED, ImportReport, KnownRecord, Placed

_MOST_NAMED = 10
# An import of so few records, comments and links is over before anyone waits for it.
_QUICK_ITEMS = 500


def named(records: list[KnownRecord]) -> str:
    return some_of([one.ref for one in records], _MOST_NAMED)


def _without(records: list[KnownRecord], others: list[KnownRecord]) -> list[KnownRecord]:
    ids = {one.id for one in others}
    return [one for one in records if one.id not in ids]


class Calls:
    """The calls of one source's import. One yes covers them all."""

    def __init__(self) -> None:
        # The state of this checkout says nothing about another tool's history, and would be stored with each event.
        self.who = caller(writes=False)

    def __call__(self, operation: str, arguments: dict[str, Any]) -> Any:
        def attempt(question: str | None) -> Any:
            if question:
                self.who = caller(writes=False, question=question)
            return store().call(self.who, operation, arguments)

        return with_consent(attempt)

    def mean_closings(self, project: str) -> None:
        """A person who imports at a terminal means the source's closings to hold, also in a project with checks."""
        if project != GLOBAL:
            self.who = caller(writes=False, question="")


class Sending:
    def __init__(
        self,
        call: Calls,
        backlog: Backlog,
        where: dict[str, Any],
        known: list[KnownRecord],
        following: Following,
    ) -> None:
        self.call, self.backlog, self.known = call, backlog, known
        self.where = where | {"saved_at": backlog.saved_at, "lacks": sorted(backlog.lacks), "prefer": following.prefer}
        self.where["is_read_anew"] = backlog.is_read_anew
        lost = lost_files.in_source(backlog, known, where["source"])
        self.lost_tasks = [one for one in lost if one.is_open]
        self.lost_notes = [one for one in lost if not one.is_open]
        self.on_other_branches: list[KnownRecord] = []
        if following.drop_missing and not backlog.has_gaps:
            self.to_drop = self.lost_tasks
        else:
            removed = losses.removed_lines(backlog, self.lost_tasks)
            if removed and backlog.repository and backlog.path:
                self.on_other_branches = ListHistory(backlog.repository, backlog.path).only_elsewhere(removed)
            self.to_drop = _without(removed, self.on_other_branches)

    def send(self, total: ImportReport) -> None:
        if total.dry_run:
            self._preview(total)
        else:
            self._import(total)
        self._tell_of_losses(total)
        self._tell_of_rewriting(total)

    def _tell_of_losses(self, total: ImportReport) -> None:
        # What an older export lacks may have been added since.
        if self._is_held_back():
            return
        still_open = _without(self.lost_tasks, self.to_drop + self.on_other_branches)
        total.missing += [one.ref for one in (*still_open, *self.lost_notes)]
        if self.on_other_branches:
            total.notices.append(
                f"Only on another branch or in a stash, and still open: {named(self.on_other_branches)}. "
                f"To drop what {self.backlog.place} lacks here, import it with --drop-missing."
            )
        if still_open and self.backlog.has_gaps:
            total.notices.append(
                f"Not found in the source, and still open here: {named(still_open)}. "
                "No task is dropped while a file that may have it cannot be read."
            )
        elif still_open:
            total.notices.append(
                f"No longer in the source, and still open here: {named(still_open)}. "
                "If the source is complete and not filtered, import it with --drop-missing to drop them."
            )
        if self.lost_notes:
            total.notices.append(
                f"No longer in the source, and still here: {named(self.lost_notes)}. "
                "To remove a note, run `afterchat note delete REF`."
            )

    def _tell_of_rewriting(self, total: ImportReport) -> None:
        """Name the lines that came and went together. Only the person knows whether one is the other in new words."""
        dropped = {one.id for one in (*total.followed, *total.clashes)}
        gone = [f"{one.ref} {quoted(one.title)}" for one in self.to_drop if one.id in dropped]
        ids = {one.id for one in self.known}
        tasks = (one for one in self.backlog.records if one.type == "task" and one.id not in ids)
        new = [f"line {one.line} {quoted(one.title)}" for one in tasks]
        if gone and new and self.backlog.source in losses.LISTS:
            total.notices.append(
                f"Gone from {self.backlog.place}: {some_of(gone, _MOST_NAMED)}. New: {some_of(new, _MOST_NAMED)}. "
                "A line that was rewritten becomes a new task. The old task keeps its comments, links and claim."
            )

    def about_reverted(self, reverted: list[str], total: ImportReport) -> list[str]:
        """Say what became of the records that are back in a state which an earlier import had."""
        if self._is_held_back():
            if not (self.lost_tasks or any(one.reason.startswith(CHANGED) for one in total.skipped)):
                return []
            return [
                "This seems to be an older export: all that it says was imported before, and some of it was replaced "
                "by a later import. Nothing is rolled back. If it is current, import it with --prefer source."
            ]
        followed = {one.id for one in total.followed}.intersection(reverted)
        if not followed:
            return []
        refs = named([one for one in self.known if one.id in followed])
        return [f"Back in a state that an earlier import had: {refs}. If this is an older export, undo this import."]

    def _import(self, total: ImportReport) -> None:
        done = 0
        with output.progress(is_quick=len(self.backlog) <= _QUICK_ITEMS) as show_progress:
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
        return bool(self.where.get("is_outdated")) and self.where["prefer"] != "source"

    def _after_records(self, total: ImportReport) -> dict[str, list[Any]]:
        """Give what is sent once the store has said of which records it knows a later state."""
        # A version leaves out links, so those of an older export may be old even where its record is the same.
        older = {one.id for one in self.known} if self._is_held_back() else set(total.older)
        return {
            "missing": [Placed(id=one.id, line=0) for one in self.to_drop],
            "unlinks": [link for link in losses.links(self.backlog, self.known) if link.id not in older],
            "links": [link for link in self.backlog.links if link.id not in older],
        }
