"""Architecture decision records (ADRs), as adr-tools, MADR, log4brains and Backlog.md write them."""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

from afterchat.domain.vocabulary import quoted, synonyms
from afterchat.formats.assembly import Finder
from afterchat.formats.documents import Document
from afterchat.formats.draft import Draft, PendingLink, folded, squashed
from afterchat.text import prose

_FOLDERS = {"adr", "adrs", "decisions", "decisionrecords", "architecturedecisions", "architecturedecisionrecords"}
_STANDINGS = synonyms(
    accepted="accepted approved adopted active decided agreed implemented done final amended aceptado aceptada "
    "aceito aceita accepté acceptée akzeptiert angenommen",
    proposed="proposed proposal draft pending open wip rfc deferred postponed undecided under_review in_review "
    "in_progress on_hold propuesto propuesta proposto proposta proposé proposée vorgeschlagen entwurf",
    rejected="rejected declined withdrawn abandoned cancelled canceled dead not_accepted rechazado rechazada "
    "rejeitado rejeitada rejeté rejetée abgelehnt",
    deprecated="deprecated obsolete outdated retired reverted revoked obsoleto obsoleta déprécié veraltet",
    superseded="superseded superceded replaced reemplazado reemplazada substituído remplacé remplacée ersetzt",
)
_LINE_CHARS = 1000
_NAME = re.compile(r"(?:adr[-_ ]?\d+|0\d{2,4})[-_ ]", re.I)
_NO_RECORD = re.compile(r"readme|_?index|[\W\d_]*(?:m?adr[-_ ])?template(?:-(?:bare|minimal))*", re.I)
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_UNDERLINE = re.compile(r"(?:-{3,}|={3,})\s*$")
_STATUS = re.compile(r"[\W\d]*(?:status|statut|estado)\s*(?:[:|：](.*)|$)", re.I)
_NOT_SHOWN = re.compile(r"<!--.{0,2000}?-->|~~[^~\n]{1,500}~~", re.S)
_RELATION = re.compile(r"\b(?:(?P<by>(?:super[sc]eded|replaced)[ _-]?by)|super[sc]edes|replaces)\b", re.I)
# Outside the status, it must plainly name a record, as "Replaces 2 servers" does not.
_LISTED = re.compile(r"[\s+>|-]*super[sc]ede(?:s|d[ _-]?by)[\s:|]*(?:\[|adr|0\d)", re.I)
_IN_PART = re.compile(r"\b(?:partial(?:ly)?|partly|parts?|not|(?:may|will|to) be)\b", re.I)
_LINK = re.compile(r"\[\[([^\[\]|#]+)[^\[\]]*\]\]|\[([^\[\]]*)\]\(<?([^()<>#]*)[^()]*\)")
_NUMBER = re.compile(r"\W*(?:(?:adr|decision|dr)[-_ #]*)?(\d{1,8})(?!\d|-\d\d-\d\d)", re.I)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CLAUSES = re.compile(r"[,;→]|\. |->")
_WORD = re.compile(r"[^\W\d_]+")


def is_folder(name: str) -> bool:
    """Whether a folder of this name holds ADRs."""
    return squashed(name) in _FOLDERS


def is_record(note: Document, folders: Iterable[str]) -> bool:
    """Whether it lies in a folder of ADRs, or has the name and the status of one."""
    if _NO_RECORD.fullmatch(note.path.stem):
        return False
    if not _FOLDERS.isdisjoint(map(squashed, (*folders, *note.path.parent.parts))):
        return True
    return bool(_NAME.match(note.path.name) and _standing(_status_lines(note)))


def read_statuses(notes: list[Document], find: Finder) -> None:
    """Give each decision its standing, and its links to those that it replaces or is replaced by."""
    decisions = [note for note in notes if note.fields.get("kind") == "decision"]
    numbered: dict[int, list[Document]] = {}
    for note in decisions:
        if number := _NUMBER.match(note.path.name):
            numbered.setdefault(int(number[1]), []).append(note)

    def named(note: Document, name: str) -> Draft | None:
        found = find(note, name)
        if isinstance(found, Draft) and found.fields["type"] == "note":
            return found
        number = _NUMBER.match(name)
        others = numbered.get(int(number[1]), []) if number else []
        # Each folder counts from 1.
        others = [one for one in others if one.path.parent == note.path.parent] or others
        return others[0] if len(others) == 1 else None

    for note in decisions:
        _read_status(note, named, find)


def _read_status(note: Document, named: Callable[[Document, str], Draft | None], find: Finder) -> None:
    status = _status_lines(note)
    relations = list(_relations(note, status))
    standing = _standing(status) if status else "accepted"
    if any(is_reversed for is_reversed, _ in relations):
        standing = "superseded"
    for is_reversed, names in relations:
        found = (named(note, name) for name in names)
        other = next((one for one in found if isinstance(one, Draft)), None)
        if other and other is not note:
            plain = [link for link in note.pending_links if link.relation == "related"]
            repeats = {link for link in plain if link.name in names or find(note, link.name) is other}
            note.pending_links = [link for link in note.pending_links if link not in repeats]
            note.pending_links.append(PendingLink("supersedes", other.file or other.id, 1, is_reversed))
    if any(link.relation == "supersedes" and link.is_reversed for link in note.pending_links):
        standing = "replaced"
    elif standing in ("proposed", "rejected"):
        # What was never accepted has replaced nothing.
        note.pending_links = [link._replace(relation="related") for link in note.pending_links]
    if standing:
        note.fields["standing"] = standing
    else:
        note.adjust(f"its status {quoted(status[0].strip())} is unknown, so it counts as a decision that holds")


def _lines(note: Document) -> list[str]:
    shown = _NOT_SHOWN.sub("", note.body)
    lines = [line for line, is_code in prose.marked(shown) if not is_code]
    return [re.sub(r"[*`]|\b__?|__?\b", "", line[:_LINE_CHARS]) for line in lines]


def _status_lines(note: Document) -> list[str]:
    """Find the status in the front matter, in a line such as `* Status: accepted`, or in a section of its own."""
    if given := note.peek("status"):
        return [given[:_LINE_CHARS]]
    lines = _lines(note)
    is_at_the_top = True
    for number, line in enumerate(lines):
        heading = _HEADING.match(line)
        status = _STATUS.match(line)
        # Further down, a line of that form is about an option or a task.
        if status and (is_at_the_top or heading):
            value = (status[1] or "").strip(" |\t")
            if section := [value] if value else list(_section(lines[number + 1 :])):
                return section
        if heading and re.match(r"\W*(?:\d\W*)?(?:context|considered|options|alternatives)\b", heading[2], re.I):
            is_at_the_top = is_at_the_top and heading[1] == "#"
    return []


def _section(lines: list[str]) -> Iterator[str]:
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _HEADING.match(line) or (following.startswith("===") and line.strip()):
            return
        if line.strip() and not _UNDERLINE.match(line):
            yield line


def _standing(status: list[str]) -> str | None:
    """Read a status, or the last step of a history of them."""
    steps: list[tuple[str, str]] = []
    for line in status:
        for clause in _CLAUSES.split(_LINK.sub("", line)):
            words = _WORD.findall(folded(clause))
            standing = _STANDINGS.get("_".join(words[:2])) or _STANDINGS.get("".join(words[:1]))
            date = _DATE.search(clause) or _DATE.search(line)
            if _IN_PART.search(clause) and re.search("super[sc]eded", clause, re.I):
                standing = "accepted"
            # After the status, "Proposed by Ann" is only prose.
            if standing and (not steps or len(words) == 1 or _DATE.search(clause)):
                steps.append((date[0] if date else "", standing))
    if all(date for date, _ in steps):
        steps.sort(key=lambda step: step[0])
    return steps[-1][1] if steps else None


def _relations(note: Document, status: list[str]) -> Iterator[tuple[bool, list[str]]]:
    """Yield each record that it says it supersedes or is superseded by: whether the latter, and its possible names."""
    fields = [f"{name}: {note.peek(name)}"[:_LINE_CHARS] for name in note.rest if _RELATION.fullmatch(name)]
    # MADR and log4brains list them under Links.
    listed = [line for line in _lines(note) if _LISTED.match(line)]
    for line in dict.fromkeys([*status, *fields, *listed]):
        before, *parts = _split(line)
        for verb, rest in zip(parts[::2], parts[1::2], strict=True):
            if not _IN_PART.search(_CLAUSES.split(before)[-1]):
                is_reversed = verb.lower().endswith("by")
                yield from ((is_reversed, names) for names in _targets(rest))
            before = rest


def _split(line: str) -> list[str]:
    """Split a line at its verbs, and keep them. One in the title of a linked record is none."""
    outside_links = _LINK.sub(lambda link: "_" * len(link[0]), line)
    parts = []
    at = 0
    for verb in _RELATION.finditer(outside_links):
        parts += [line[at : verb.start()], verb[0]]
        at = verb.end()
    return [*parts, line[at:]]


def _targets(text: str) -> Iterator[list[str]]:
    """Yield the names of each record in the list with which the text begins."""
    while text := re.sub(r"^(?:[\s:|,&\"']|and\b)+", "", text):
        if link := _LINK.match(text):
            path = unquote(link[3] or "")
            names = [link[1], path, path.rpartition("/")[2], link[2]]
        elif link := re.match(r"\[?((?:(?:adr|decision|dr)[- #]*)?\d[\w.-]*|[\w./-]+\.md)\]?", text, re.I):
            names = [link[1].rstrip(".")]
        else:
            return
        text = text[link.end() :]
        if re.match(r"\W*(?:in part|partial|partly)", text, re.I):
            return
        yield [name for name in names if name and "://" not in name]
