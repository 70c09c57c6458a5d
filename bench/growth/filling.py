"""Stores of four shapes.

`older` has been in use at 100 records a day, so that a larger one is older and no busier. In `notes` and `tasks`, one
agent has just written nearly all into one project, so that nothing has been closed or has aged. In `imported`, notes
and closed tasks have just come from another tool, and so lie in the archive.
"""

import random
from collections import defaultdict, deque
from datetime import timedelta
from unittest.mock import patch

from django.db import transaction
from django.utils import timezone

from afterchat.domain.refs import Ref
from afterchat.store.index import writer
from afterchat.store.models import Entry, Link, Origin, Placement, Project, Record, Run, Tag
from bench.bulk import Bulk
from bench.words import words
from tests.support.cast import Actor

_APART = timedelta(days=1) / 100
# So many records of the other shapes are as in `older`, since the cases name some of them.
_ORDINARY = 300
_PROJECTS = {"SHOP": 80, "FARM": 12, "MILL": 5, "DOCK": 3}
_AGENTS = ("codex", "claude", "gemini")
_STATUSES = {"done": 78, "dropped": 7, "backlog": 8, "todo": 7}
_RANKS = (0, 1, 2, 2, 2, 3)
_KINDS = {"note": 45, "finding": 25, "decision": 20, "hypothesis": 3, "question": 6, "rule": 0.6, "constraint": 0.4}


def fill(size: int, shape: str = "older") -> None:
    aged = size if shape == "older" else _ORDINARY
    owner, start = Actor("owner", consent="terminal"), timezone.now() - aged * _APART - timedelta(days=2)
    with patch.object(timezone, "now", return_value=start):
        for key in _PROJECTS:
            owner.create_project(key=key)
        for name in _AGENTS:
            owner.add_agent(name=name, write=list(_PROJECTS), exec=True)
        owner.add_agent(name="outsider", write="DOCK", read="DOCK")
    past = _Past()
    for number in range(1, size + 1):
        if number <= aged:
            past.time = start + number * _APART
            # The oldest tenth came from another tool.
            past.record(number, is_imported=number <= aged // 10)
        else:
            past.time = timezone.now()
            past.just_written(number, shape)
        if not number % 500 or number == size:
            past.index_and_save()
    past.finish()


class _Past(Bulk):
    def __init__(self) -> None:
        super().__init__()
        self.chance, self.projects = random.Random(1), Project.objects.in_bulk()
        self.recent: dict[tuple[str, str], deque[Record]] = defaultdict(lambda: deque(maxlen=50))
        self.asked: dict[str, Record] = {}

    def one_of(self, shares: dict[str, float]) -> str:
        return self.chance.choices(list(shares), list(shares.values()))[0]

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def new(self, number: int, project: Project, kind: str) -> Record:
        setattr(project, f"last_{kind}", place := getattr(project, f"last_{kind}") + 1)
        record = Record(pk=number, ref=Ref(project.key, kind, place).record, project=project, type=kind, position=place)
        record.title = words(self.chance, 7)
        record.tags = sorted({f"t{int(200 ** self.chance.random())}" for _ in range(self.chance.randrange(3))})
        return record

    def just_written(self, number: int, shape: str) -> None:
        is_imported = shape == "imported"
        kind = "task" if shape == "tasks" or (is_imported and self.sometimes(0.3)) else "note"
        self.actor = "codex"
        record = self.new(number, self.projects["SHOP"], kind)
        if kind == "note":
            record.kind = self.one_of(_KINDS)
            record.body = words(self.chance, 70)
        else:
            record.status = "done" if is_imported else "todo"
            record.rank = self.chance.choice(_RANKS)
            record.context = words(self.chance, 50)
        self.create(record)
        if is_imported:
            self.add(Placement(record=record, tier="archive", written_at=record.updated_at))
        for relation in ("supersedes",) if kind == "note" else ("blocked_by", "parent"):
            if self.sometimes(0.02):
                self.link(record, relation, self.earlier(record, kind))
        self.recent["SHOP", kind].append(record)

    def record(self, number: int, *, is_imported: bool) -> None:
        self.actor, project = self.chance.choice(_AGENTS), self.projects[self.one_of(_PROJECTS)]
        kind = "task" if self.sometimes(0.6) else "note"
        record = self.new(number, project, kind)
        (self.task if kind == "task" else self.note)(record)
        if self.sometimes(0.25):
            self.link(record, "related", self.earlier(record, "task"))
        if is_imported:
            self.add(Origin(record=record, project=project, source="beads", source_id=f"bd-{number}", version="1"))
        self.recent[project.key, kind].append(record)

    def task(self, task: Record) -> None:
        task.context, task.status, task.rank = words(self.chance, 50), "todo", self.chance.choice(_RANKS)
        task.acceptance, task.last_criterion = [{"number": 1, "text": words(self.chance, 8)}], 1
        self.create(task)
        status = self.one_of(_STATUSES)
        if self.sometimes(0.15):
            self.link(task, "blocked_by", self.earlier(task, "task"))
        # Few subtasks stay open under a parent that is closed.
        if (parent := self.earlier(task, "task")) and self.sometimes(
            0.15 if parent.is_open or status == "done" else 0.01
        ):
            self.link(task, "parent", parent)
        if self.sometimes(0.3):
            self.entry(task, "comment", words(self.chance, 25))
        if status == "done" and self.sometimes(0.5):
            self.work(task)
        if status != "todo":
            self.update(task, status=status, **{"reason": words(self.chance, 6)} if status == "dropped" else {})
            task.closed_at = None if task.is_open else self.time

    def work(self, task: Record) -> None:
        times = dict.fromkeys(("started_at", "checkpoint_at", "seen_at", "live_until", "began_at"), self.time)
        entries = dict.fromkeys(("first_entry", "instructions_after", "instructions_to"), task.last_entry)
        self.add(Run(task=task, actor_id=self.actor, profile="routine", ending="completed", **times, **entries))
        self.event("task_started", task)
        self.entry(task, "checkpoint", words(self.chance, 15))
        self.entry(task, "finish", words(self.chance, 25), outcome="completed", proof="unverified")

    def note(self, note: Record) -> None:
        question = self.asked.pop(note.project_id, None)
        note.kind, note.body = "finding" if question else self.one_of(_KINDS), words(self.chance, 70)
        if has_a_box := self.sometimes(0.002):
            note.body += "\n- [ ] And this"
        self.create(note)
        if has_a_box:
            self.add(Placement(record=note, boxes=1))
        if self.sometimes(0.2):
            self.update(note, body=f"{note.body}\n{words(self.chance, 15)}")
        self.link(note, "supersedes", question or (self.earlier(note, "note") if self.sometimes(0.05) else None))
        if note.kind == "question" and self.sometimes(0.95):
            self.asked[note.project_id] = note

    def earlier(self, record: Record, kind: str) -> Record | None:
        return self.chance.choice(self.recent[record.project_id, kind] or [None])

    def link(self, source: Record, relation: str, target: Record | None) -> None:
        if target:
            self.add(Link(source=source, relation=relation, target=target))
            self.event("linked", source, target=target.ref, relation=relation)

    def index_and_save(self) -> None:
        sources = [(one, source) for one in self.rows[Record] for source in writer._own_sources(one, "")]
        sources += [
            (one.record, source) for one in self.rows[Entry] for source in writer._entry_sources(one.record, one)
        ]
        self.rows[Tag] = [Tag(record=one, name=name) for one in self.rows[Record] for name in one.tags]
        archived = [one.record_id for one in self.rows[Placement] if one.tier and one.record.type == "note"]
        with transaction.atomic():
            self.save()
            Record.objects.filter(pk__in=archived).update(is_archived=True)
            writer.write_chunks([writer._chunk(*one) for one in sources])
            Project.objects.bulk_update(self.projects.values(), ["last_task", "last_note"])
