"""A folder of Markdown notes: Obsidian's, basic-memory's, Claude Code's memory, or your own.

Each file becomes a note. Its old id is its path, such as `ideas/cart.md`.

| In the file | In Afterchat |
|---|---|
| `title`, or else an opening heading, or else the file's name | The title |
| `type` or `kind` | The note's kind, or else a tag such as `type:person`. The type `task` makes a task |
| `tags`, and `#tags` in the text | Tags |
| `created`, `date`, `updated`, `modified` | The dates. Without them, the file's time is used |
| `[[wiki links]]`, links to Markdown files | Links, found by path, name, title, alias or permalink |
| `supersedes`, `superseded_by`, and between tasks `depends_on` and `parent` | Those relations |

Front matter may be missing, doubled or invalid YAML. Checkboxes stay text. Attachments, hidden files and folders,
Obsidian's templates and `node_modules` are not imported.

In Claude Code's memory, `name` is the title, `description` opens the text, and `feedback` becomes a rule. If
`MEMORY.md` is only a list of links, each line is added to the note that it links to. Otherwise it becomes a note too.
"""

import posixpath
import re
from urllib.parse import unquote

from afterchat.formats import adr, adr_text, decision_log, list_names, memory_bank
from afterchat.formats.assembly import Finder, assemble
from afterchat.formats.backlog import Backlog
from afterchat.formats.documents import SUFFIXES, Document
from afterchat.formats.draft import Draft, PendingLink, kind_named, squashed
from afterchat.formats.options import Options
from afterchat.formats.sheet_mapping import Mapping
from afterchat.schemas.fields import one_line
from afterchat.text import prose
from afterchat.text.unicode import in_form

INDEX = "MEMORY.md"
_WIKI_LINK = re.compile(r"\[\[([^\[\]\n]{1,500})\]\]")
_LINK = re.compile(r"\]\((?:<([^<>\n]{1,500})>|([^()\s]{1,500}))(?: \"[^\"\n]{0,200}\")?\)")
_ATTACHMENT = re.compile(r"\.(png|jpe?g|gif|svg|webp|bmp|avif|pdf|mp[34]|m4a|wav|ogg|mov|webm|canvas|base)$", re.I)
_TAG = re.compile(r"(?<!\S)#(?![\da-fA-F]{6}\b)(\d{0,20}[^\W\d][\w/-]{0,80})")
_HEADING = re.compile(r"\s*#[ \xa0]+(\S.*)")
_INDEX_LINE = re.compile(r"\s*(?:[-*+]|\d+\.)?\s?\[([^\[\]]*)\]\(([^()]+)\)[\s:—–-]*(.*)")
_RELATION = re.compile(r"\s*[-*] (supersedes|replaces|superseded[_ ]by|depends[_ ]on|blocked[_ ]by) \[\[", re.I)
_ROW_OF_A_TASK = re.compile(r"^\| *[*~]*T-?\d{2,4}\b", re.M)
_EDGES = {
    "supersedes": ("supersedes", False),
    "replaces": ("supersedes", False),
    "supersededby": ("supersedes", True),
    "dependson": ("blocked_by", False),
    "blockedby": ("blocked_by", False),
    "parent": ("parent", False),
}
_CLAUDE_TYPES = ("user", "feedback", "project", "reference")


def read(documents: list[Document], options: Options) -> Backlog:
    backlog = Backlog("markdown")
    notes = []
    for document in decision_log.split_all(documents, options.folders):
        document.set_id(document.file or "")
        if not document.body.strip() and not document.rest:
            backlog.skip(document, "it is empty")
        else:
            notes.append(document)
    backlog.notices += [
        f"{note.file} is kept as a note. To import the tasks in its table, give that the columns Task and Status."
        for note in notes
        if list_names.is_task_list(note.path) and _ROW_OF_A_TASK.search(note.body)
    ]
    for index in [note for note in notes if note.path.name == INDEX]:
        if _distribute_index(index, notes):
            notes.remove(index)
            backlog.skip(index, "it is only an index; what it says of each note is kept in that note")
    mapping = Mapping(options)
    for note in notes:
        note.mapping = mapping
        _note(note, options)
    if any(note.fields["type"] == "task" for note in notes):
        mapping.report_to(backlog)
    find = finder(list(notes))
    for note in notes:
        note.pending_links = [_fitting(note, link, find(note, link.name)) for link in note.pending_links]
    adr.read_statuses(notes, find)
    adr.read_dates(notes, options)
    return assemble(backlog, "the front matter", list(notes), options, finder)


def _distribute_index(index: Document, notes: list[Document]) -> bool:
    """Give each note its line of the index, if that holds nothing but headings and links to notes."""
    by_path = {str(note.path): note for note in notes}
    heading, lines = "", []
    for line in filter(str.strip, index.body.split("\n")):
        if line.startswith("#"):
            heading = line.lstrip("# ") if line.startswith("##") else ""
            continue
        entry = _INDEX_LINE.fullmatch(line)
        note = by_path.get(posixpath.normpath(index.path.parent / unquote(entry[2]))) if entry else None
        if not (entry and note):
            return False
        lines.append((note, ": ".join(filter(None, (heading, entry[1], entry[3])))))
    for note, words in lines:
        note.keep(f"in {INDEX}", words)
    return bool(lines)


def _note(note: Document, options: Options) -> None:
    if isinstance(nested := note.rest.get("metadata"), dict):
        del note.rest["metadata"]
        for name, value in nested.items():
            note.keep(f"metadata {name}" if squashed(name) in note.rest else name, value)
    for name, value in note.rest.items():
        relation, is_reversed = _EDGES.get(name, ("related", False))
        targets = _WIKI_LINK.findall(note.plain(value))
        if not targets and name in _EDGES:
            targets = [note.plain(value)]
        note.pending_links += [PendingLink(relation, one, 1, is_reversed) for one in _note_names(targets)]
    word = note.pick("kind type")
    is_claudes = word.lower() in _CLAUDE_TYPES and "description" in note.rest
    if "{{" in note.peek("title"):
        note.keep("title template", note.rest.pop("title"))
    heading = _HEADING.match(note.body)
    own_title = heading[1] if heading and "{{" not in heading[1] else note.path.stem
    if note.path.suffix.lower() in adr.OTHER_SUFFIXES:
        own_title = adr_text.title(note.body) or own_title
    note.set_title("title name" if is_claudes else "title", note.text(own_title))
    note.tags = [tag for given in note.many("tags tag") for tag in re.split(r"\s(?=#)", given)]
    if word.lower() in ("task", "todo"):
        note.set_status("status")
        note.set_priority("priority")
    else:
        note.fields |= {"type": "note", "kind": _kind(note, word, options)}
    note.set_type_tag(word)
    note.set_author("author")
    note.parts = [note.pick("description") if is_claudes else "", note.body.strip("\n").rstrip()]
    note.tags += [tag for _, line in prose.lines(note.body) for tag in _TAG.findall(line)]
    note.pending_links += links_in(note)
    if note.modified and not note.first("created createdat createddate date"):
        note.fallback_times["updated_at"] = note.modified.isoformat()
    if memory_bank.is_active_context(note):
        memory_bank.bring_forward(note)
    # Its title is mostly its file's name again, and so no further evidence.
    opening = one_line(note.body[heading.end() if heading else 0 :][:2000])[:300]
    note.marks = [options.shared_location or options.location, opening]


def _kind(note: Document, word: str, options: Options) -> str:
    kind = kind_named(word)
    if word.lower() == "adr" or (word.lower() in ("", "note") and adr.is_record(note, options.folders)):
        return "decision"
    is_settled = squashed(note.rest.get("status")) in ("answered", "resolved", "closed", "done")
    return "note" if kind == "question" and is_settled else kind


def _note_names(wiki_links: list[str]) -> list[str]:
    names = (re.split(r"\\?\||#|\^", link)[0].strip() for link in wiki_links)
    return [name for name in names if name and "{{" not in name and not _ATTACHMENT.search(name)]


def links_in(note: Document) -> list[PendingLink]:
    links = []
    for number, line in prose.lines(note.body):
        names = _note_names(_WIKI_LINK.findall(line))
        for bracketed, bare in _LINK.findall(line):
            path = unquote((bracketed or bare).partition("#")[0])
            if path.lower().endswith(SUFFIXES) and "://" not in path:
                names.append(path)
        verb = _RELATION.match(line)
        relation, is_reversed = _EDGES[squashed(verb[1])] if verb and len(names) == 1 else ("related", False)
        links += [PendingLink(relation, name, note.offset + number + 1, is_reversed) for name in names]
    return links


def _fitting(note: Draft, link: PendingLink, target: Draft | str | None) -> PendingLink:
    """The link, or a plain one instead: only tasks wait on one another, and only notes supersede."""
    needed = "note" if link.relation == "supersedes" else "task"
    fits = isinstance(target, Draft) and note.fields["type"] == target.fields["type"] == needed
    return link if fits else PendingLink("related", link.name, link.line)


def _key(name: str) -> str:
    name = in_form("NFC", name).casefold().removeprefix("memory://").strip("/")
    stem, suffix = posixpath.splitext(name)
    return stem if suffix in (*SUFFIXES, *adr.OTHER_SUFFIXES) else name


def finder(drafts: list[Draft]) -> Finder:
    """Find notes by a path from the note or the top, then by a path's end, then by title, alias or permalink."""
    paths = {_key(draft.file or ""): draft for draft in drafts}
    ends: dict[str, Draft] = {}
    names: dict[str, Draft] = {}
    for path in sorted(paths, key=lambda path: (path.count("/"), path)):
        draft = paths[path]
        steps = path.split("/")
        for start in range(len(steps)):
            ends.setdefault("/".join(steps[start:]), draft)
        given = (draft.peek(name) for name in ("aliases", "alias", "permalink", "id", "name"))
        for name in (draft.fields["title"], steps[-1], *(one for many in given for one in many.split(","))):
            names.setdefault(squashed(name), draft)

    def find(note: Draft, name: str) -> Draft | None:
        key = _key(name)
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(_key(note.file or "")), key))
        return paths.get(beside) or paths.get(key) or ends.get(key) or names.get(squashed(key))

    return find
