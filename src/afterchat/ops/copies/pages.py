"""An export's Markdown, which is for reading without Afterchat. Nothing reads it back."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import quote

import yaml
from django.db.models import Prefetch

from afterchat.domain import long_texts
from afterchat.schemas.copies import MANIFEST, Manifest
from afterchat.store.models import Entry, Link, Project, Record
from afterchat.store.models.records import TEXTS, RecordQuerySet
from afterchat.system import disk

# As read from the source, and from the target.
_RELATIONS = {
    "parent": ("Parent", "Subtask"),
    "blocked_by": ("Blocked by", "Blocks"),
    "supersedes": ("Replaces", "Replaced by"),
    "related": ("Related", "Related"),
    "cites": ("Cites", "Cited by"),
    "mention": ("Mentions", "Mentioned by"),
}
_NAME_BYTES = 150
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_ABOUT = f"""\
- `projects/KEY/` has a page for each task, note and file, and the files themselves. Deleted ones are in `deleted/`.
- `data/` has all of it as JSON Lines, with every revision (`revision.jsonl`) and the ledger (`event.jsonl`).
- `{MANIFEST}` has the format's version, and the checksums.

This export holds no password, token or credential. `afterchat import FOLDER` merges it into a store, and
`afterchat restore FOLDER` replaces a store with it. Both ignore any changes to the Markdown pages.

In `data/`, times are ISO 8601, bytes are base64, and a column that ends in `_id` names a row of another table.

| Table | One row is |
|---|---|
| `record` | A task, note or file as it is now. `rank` is its priority, from 0 for urgent |
| `revision` | The `changes` of one edit. The first revision has every field |
| `entry` | One line of a record's timeline |
| `link` | A `relation` from a source to a target, with a citation's `place` |
| `mergestep` | The revisions and events that a merge made, and the other store's edits that they stand for |
| `event`, `eventstrings` | The ledger. Its hashes can be checked from these rows alone |

In later revisions, a change to a long text is a splice: `at` this character, `cut` so many, and `put` this text.
"""


def _of_project(key: str) -> str:
    return f"projects/{disk.portable_name(key)}"


def _folder(record: Record) -> str:
    return f"{_of_project(record.project_id)}/{'deleted' if record.deleted_at else f'{record.type}s'}"


def path_of(record: Record) -> str:
    return f"{_folder(record)}/{record.ref}.md"


def path_of_bytes(record: Record) -> str:
    """Make a name that every common file system takes. Its end is kept, for the extension."""
    name = record.title.encode()[-_NAME_BYTES:].decode(errors="ignore")
    return f"{_folder(record)}/{disk.portable_name(f'{record.ref}-{name}')}"


def _text(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&])", r"\\\1", words)


def _link(record: Record, up: str, place: str = "") -> str:
    return f"[{_text(record.ref + place)}]({up}{path_of(record)}) {_text(record.title)}"


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def of(records: RecordQuerySet, manifest: Manifest) -> Iterator[tuple[str, str]]:
    ends = Link.objects.filter(source__in=records, target__in=records) if manifest.projects else Link.objects.all()
    brief = {end: [f"{end}__{name}" for name in TEXTS] for end in ("source", "target")}
    links = (
        Prefetch(name, ends.select_related(end).defer(*brief[end]).order_by("pk"))
        for name, end in (("links_out", "target"), ("links_in", "source"))
    )
    entries = Prefetch("entries", Entry.objects.exclude(salt="").order_by("number"))
    whole = records.filter(purged_at=None).select_related("origin", "placement", "file")
    whole = whole.prefetch_related(entries, *links)
    listed: dict[str, dict[str, list[str]]] = defaultdict(lambda: {"task": [], "note": [], "file": []})
    for record in whole.order_by("pk").iterator(100):
        yield path_of(record), _page(record)
        if not record.deleted_at:
            state = f" ({record.status or record.kind})" if record.status or record.kind else ""
            listed[record.project_id][record.type].append(f"- {_link(record, '../../')}{state}")
    projects = Project.objects.filter(pk__in=manifest.projects) if manifest.projects else Project.objects.all()
    for project in projects:
        lists = [f"## {name.title()}s\n\n" + "\n".join(lines) for name, lines in listed[project.key].items() if lines]
        yield f"{_of_project(project.key)}/README.md", _joined(f"# {_text(project.name)}", project.description, *lists)
    index = "\n".join(f"- [{one.key}]({_of_project(one.key)}/README.md) {_text(one.name)}" for one in projects)
    yield "README.md", _joined(f"# An export of Afterchat, {_time(manifest.created_at)}", index, _ABOUT)


def _joined(*parts: str) -> str:
    return "\n\n".join(part.strip("\n") for part in parts if part) + "\n"


def _page(record: Record) -> str:
    origin, placement, file = (getattr(record, name, None) for name in ("origin", "placement", "file"))
    facts = {name: getattr(record, name) for name in ("ref", "title", "type", "kind", "status", "tags", "revision")}
    facts |= {"priority": record.type == "task" and record.priority, "old_id": origin and origin.source_id}
    facts |= {"not_before": record.not_before, "assignee": record.assignee, "scope": record.scope}
    if placement:
        facts |= {"tier": placement.tier, "paths": placement.paths}
    if file:
        facts["sha256"] = file.sha256
    facts |= {"created_by": (origin and origin.author) or record.created_by_id, "updated_by": record.updated_by_id}
    for name in ("created_at", "updated_at", "closed_at", "deleted_at"):
        if time := getattr(record, name):
            facts[name] = time.isoformat()
    facts = {name: value for name, value in facts.items() if value}
    front = yaml.dump(facts, Dumper=_DUMPER, allow_unicode=True, sort_keys=False)
    links = [(_RELATIONS[one.relation][0], one.target, one.place) for one in record.links_out.all()]
    links += [(_RELATIONS[one.relation][1], one.source, "") for one in record.links_in.all()]
    texts = long_texts.filled(record)
    sections = {
        **{field.label: text for field, text in texts.items() if not field.is_main},
        "Acceptance criteria": "\n".join(f"- ({one['number']}) {one['text']}" for one in record.acceptance),
        "Reason": record.reason,
        "Links": "\n".join(f"- {how}: {_link(other, '../../../', place)}" for how, other, place in links),
        "Timeline": "\n\n".join(map(_entry, record.entries.all())),
    }
    stored = f"[The file]({quote(path_of_bytes(record).rpartition('/')[2])})" if file else ""
    rest = (f"## {name}\n\n{text}" for name, text in sections.items() if text)
    main = [text for field, text in texts.items() if field.is_main]
    return _joined(f"---\n{front}---", f"# {_text(record.title)}", *main, stored, *rest)


def _entry(entry: Entry) -> str:
    kind = f"{entry.kind} (withdrawn)" if entry.withdrawn else entry.kind
    author = entry.source_author or entry.created_by_id
    return f"### {entry.number}. {kind} by {_text(author)}, {_time(entry.created_at)}\n\n{entry.text}"
