"""Several stores, as on a person's machines, that exchange exports through the command."""

import os
from contextlib import ExitStack, contextmanager

import pytest
from django.db import connection

from afterchat.domain import refs
from afterchat.ops.copies.left_out import LeftOut
from afterchat.store import splices
from afterchat.store.models import Head, Link, Placement, Record
from afterchat.store.models.records import records_named
from tests.support.cast import Actor
from tests.support.copies import command
from tests.support.importing import run, save


class Machines(ExitStack):
    def __init__(self, stores, folder, count):
        super().__init__()
        self.folder, self.places, self.exports = folder, [], 0
        self.patch = self.enter_context(pytest.MonkeyPatch.context())
        self.patch.chdir(folder)
        self.stores = stores
        self.saved = 1_700_000_000
        for number in range(count):
            home = folder / f"home{number}"
            self.enter_context(stores.use(home, self.patch, migrated=True))
            self.places.append((home, connection.settings_dict["NAME"]))
            with self.on(number) as me:
                me.create_project(key="SHOP"), me.create_project(key="FARM")

    @contextmanager
    def on(self, number):
        with self.stores.pointing_at(*self.places[number], self.patch):
            yield Actor("owner", consent="terminal")

    def bring(self, number, files):
        """Import a file, or the folder of several, from the machine's own clone. Each is saved later than the last."""
        top = self.folder / f"clone{number}"
        (top / ".git").mkdir(parents=True, exist_ok=True)
        save(top, files)
        self.saved += 1
        for name in files:
            os.utime(top / name, (self.saved, self.saved))
        path = top / next(iter(files))
        with self.on(number):
            run(path if len(files) == 1 else path.parent)

    def export(self, number, *options):
        self.exports += 1
        path = self.folder / f"export{self.exports}.zip"
        with self.on(number):
            command("export", path, *options)
        return path

    def merge(self, number, export, *options, dry_run=False):
        with self.on(number):
            report = command("import", export, "--json", *options, "--dry-run" if dry_run else "--as-owner")
        report.pop("import_number", None)
        return report

    def send(self, source, target):
        return self.merge(target, self.export(source))

    def exchange_until_settled(self, most_rounds):
        """All export first, and then all import, until a round writes nothing."""
        numbers = range(len(self.places))
        for _ in range(most_rounds):
            before = [self.events(number) for number in numbers]
            exports = [self.export(number) for number in numbers]
            for number in numbers:
                for export in exports[:number] + exports[number + 1 :]:
                    self.merge(number, export)
            if before == [self.events(number) for number in numbers]:
                return
        raise AssertionError("The stores still change each other.")

    def events(self, number):
        with self.on(number):
            return Head.objects.get().number

    def picture(self, number):
        """All that a person would compare, with UUIDs in the place of refs."""
        with self.on(number) as me:
            assert me.validate_ledger().fault is None
            return {str(record.uuid): _described(record) for record in Record.objects.live()}


def _described(record):
    def named(found):
        absent = {ref: uuid for uuid, noted in LeftOut().noted.items() for ref in noted["refs"]}
        pk = records_named([found[0]]).get(found[0])
        return str(Record.objects.get(pk=pk).uuid) if pk else absent[found[0]]

    def plain(text):
        return refs.MENTION.sub(named, text) if isinstance(text, str) else text

    found = {name: plain(value) for name, value in splices.state_of(record).items()}
    links = Link.objects.filter(source__deleted_at=None, target__deleted_at=None).exclude(relation="mention")
    related = links.filter(target=record, relation="related").values_list("relation", "source__uuid", "place")
    placement = Placement.objects.filter(record=record).first() or Placement()
    return found | {
        "acceptance": [plain(one["text"]) for one in record.acceptance],
        "project": record.project_id,
        "placement": (placement.tier, placement.paths),
        "entries": sorted(plain(one.text) for one in record.entries.all()),
        "links": sorted([*links.filter(source=record).values_list("relation", "target__uuid", "place"), *related]),
    }
