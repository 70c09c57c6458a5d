"""Random work in several stores, with exports merged in any order and again, must leave them all alike."""

import json
import random
import re
from contextlib import suppress

import pytest

from afterchat.errors import Conflict, Invalid, NotFound, Refused
from afterchat.store.models import Record
from tests.support.importing import issue
from tests.support.machines import Machines

SEEDS = [(2, 1), (2, 2), (3, 31)]
SOURCE_SEEDS = [(2, 10), (2, 46), (3, 19)]


class Work:
    """Each step writes a word that no other has, so that a lost or doubled text shows."""

    def __init__(self, seed):
        self.chance, self.count = random.Random(seed), 0
        self.appended = []

    def word(self):
        self.count += 1
        return f"w{self.count}x"

    def some(self, kind, **which):
        found = Record.objects.filter(type=kind, **which).order_by("created_at")
        return self.chance.choice(list(found) or [Record(ref="SHOP-999")])

    def step(self, me):
        pick = self.chance.choice
        task, other, note = self.some("task"), self.some("task"), self.some("note")
        lines = (task.context or "").split("\n")
        lines[self.chance.randrange(len(lines))] = f"{self.word()} see {other.ref}"
        edits = [
            {"title": self.word()},
            {"context": "\n".join(lines), "if_revision": task.revision or 1},
            {
                "acceptance": [*(one["text"] for one in task.acceptance[1:]), self.word()],
                "if_revision": task.revision or 1,
            },
            {"status": pick(["todo", "done", "dropped"]), "reason": self.word()},
            {"priority": pick(["low", "high", "urgent"]), "assignee": pick(["ann", "bob"])},
            {"tags": [pick("abc")], "untag": [pick("abc")]},
            {"scope": [f"{pick('abc')}.py"], "not_before": f"2999-01-0{pick('123')}"},
            {"comment": f"{self.word()} about {other.ref}"},
            {"deleted": not task.deleted_at},
            {"move_to": pick(["SHOP", "FARM"])},
            *({name: other.ref} for name in ("parent", "parent", "blocked_by", "blocked_by", "link", "unlink")),
            {"clear": ["parent", "blocked_by"]},
        ]
        note_edits = [{"tier": pick(["pinned", "desk", "archive"])}, {"kind": pick(["note", "decision"])}]
        with suppress(Refused, NotFound, Invalid, Conflict):
            roll = self.chance.random()
            if roll < 0.05:
                me.task(self.word())
            elif roll < 0.2:
                word = self.word()
                me.update_note(ref=note.ref, append=word)
                self.appended.append(word)
            elif roll < 0.3:
                me.update_note(ref=note.ref, **pick(note_edits))
            else:
                me.update_task(ref=task.ref, **pick(edits))


@pytest.mark.parametrize(("count", "seed"), SEEDS)
def test_stores_that_exchange_exports_end_up_alike_and_settle(count, seed, stores, tmp_path):
    work = Work(seed)
    with Machines(stores, tmp_path, count) as machines:
        with machines.on(0) as me:
            for _ in range(3):
                me.task(work.word(), context="one\ntwo\nthree")
            me.note("Log", body="Start")
        exports = [machines.export(0)]
        for number in range(1, count):
            with machines.on(number) as me:
                me.task(work.word())  # So that the refs differ.
            machines.merge(number, exports[0])
        for _ in range(4 * count):
            number = work.chance.randrange(count)
            with machines.on(number) as me:
                for _ in range(5):
                    work.step(me)
            exports.append(machines.export(number))
            number, export = work.chance.randrange(count), work.chance.choice(exports[-4:])
            preview = machines.merge(number, export, dry_run=True)
            assert machines.merge(number, export) == preview | {"dry_run": False}

        machines.exchange_until_settled(most_rounds=4)
        first, *others = pictures = [machines.picture(number) for number in range(count)]
        assert all(other == first for other in others)
        [log] = [one for one in first.values() if one["title"] == "Log"]
        assert sorted(re.findall(r"w\d+x", log["body"])) == sorted(work.appended)
        assert all(len(set(one["entries"])) == len(one["entries"]) for one in first.values())
        for export in work.chance.sample(exports, 3):
            machines.merge(0, export)
        assert machines.picture(0) == pictures[0]


class Sources:
    """A tracker and a list that change over time. Each item has a word of its own in every title that it gets."""

    def __init__(self, chance):
        self.chance, self.day = chance, 1
        self.issues = [issue(number, title=f"item{number}x") for number in (1, 2)]
        self.lines = [f"- [ ] Order item{number}x and ten blue chairs before our big party" for number in range(3, 7)]

    def change(self):
        self.day += 1
        place = self.chance.randrange(2)
        changed = {"title": f"item{place + 1}x day{self.day}", "state": self.chance.choice(["OPEN", "CLOSED"])}
        self.issues[place] = issue(place + 1, self.day, **changed)
        self.lines[0] = re.sub(r"party.*", f"party {self.chance.choice(['soon', 'today'])}", self.lines[0])

    def pick(self):
        return self.chance.choice([{"issues.json": json.dumps(self.issues)}, {"TODO.md": "\n".join(self.lines)}])


def items(machines, number):
    shown = ("title", "status", "priority", "tags", "entries")
    return sorted([one[name] for name in shown] for one in machines.picture(number).values())


@pytest.mark.parametrize(("count", "seed"), SOURCE_SEEDS)
def test_stores_that_import_the_same_sources_have_each_item_once(count, seed, stores, tmp_path):
    work = Work(seed)
    chance, sources, exports = work.chance, Sources(work.chance), []
    with Machines(stores, tmp_path, count) as machines:
        for _ in range(7 * count):
            number, roll = chance.randrange(count), chance.random()
            if roll < 0.15:
                sources.change()
            if roll < 0.4:
                machines.bring(number, sources.pick())
            elif roll < 0.7:
                with machines.on(number) as me, suppress(Refused, NotFound):
                    task = work.some("task", deleted_at=None)
                    edits = [{"deleted": True}, {"comment": work.word()}, {"title": f"{task.title} {work.word()}"}]
                    if roll < 0.55:
                        me.undo_import(apply=True, project="SHOP")
                    else:
                        me.update_task(ref=task.ref, **chance.choice(edits))
            else:
                exports.append(machines.export(number))
                machines.merge((number + chance.randrange(1, count)) % count, chance.choice(exports[-2:]))

        machines.exchange_until_settled(most_rounds=4)
        first, *others = (items(machines, number) for number in range(count))
        assert all(other == first for other in others)
        names = [re.search(r"item\dx", title)[0] for title, *_ in first]
        assert len(names) == len(set(names))
        for export in exports[:2]:
            machines.merge(0, export)
        assert items(machines, 0) == first
