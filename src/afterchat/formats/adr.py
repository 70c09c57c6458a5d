"""Architecture decision records (ADRs), as adr-tools, MADR, log4brains and Backlog.md write them.

These count as ADRs:

- A file in a folder named `adr`, `adrs`, `decisions`, `decision-records`, `architecture-decisions` or
  `architecture-decision-records`, or in one that `.adr-dir` or `.log4brains.yml` names. A README, an index and a
  template stay plain notes.
- A file with a status and a name such as `0007-use-sqlite.md` or `ADR-7-use-sqlite.md`.
- A section of `DECISIONS.md` or `decision-log.md` with an id such as `D-7`, a number, a date, or a line `Decision:`
  or `Status:`. A heading above it such as Open questions or Rejected gives its status.
- In such a file, a row of a table with a column `Decision`, a bullet with a date or an id, a bullet right under the
  heading `Decisions`, and what Roo Code's `decisionLog.md` has under each heading `Decision`.
- A file whose `type` is `decision` or `adr`, and a decision in Backlog.md.

The status and the date come from the front matter, a section, a table or a line such as `* Status: accepted`. They may
be in the main European languages, Chinese, Japanese or Korean. If there are several statuses, the last one counts.

| Status | Becomes |
|---|---|
| Accepted, approved, partly superseded, or none | A decision |
| Superseded by another record in the same import | A decision that the other one supersedes |
| Superseded by anything else | A plain note, titled `Superseded: …` |
| Proposed, draft | A plain note, titled `Proposed: …` |
| Rejected, withdrawn | A plain note, titled `Rejected: …` |
| Deprecated, obsolete | A plain note, titled `Deprecated: …` |
| Any other | A decision. The report names the status |

`Supersedes` in the newer record works too, unless that record is proposed or rejected. When you import again, a note
gets its new status even if it was edited in Afterchat.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from urllib.parse import unquote

from afterchat.domain.vocabulary import quoted
from afterchat.formats import adr_text, adr_words
from afterchat.formats.adr_text import LINE_CHARS
from afterchat.formats.adr_words import BY, IN_PART, PREFIX, SUPERSEDED, SUPERSEDES
from afterchat.formats.assembly import Finder
from afterchat.formats.dates import Ambiguous, DateReader
from afterchat.formats.documents import Document
from afterchat.formats.draft import TIMES, Draft, PendingLink, squashed
from afterchat.formats.options import Options

_FOLDERS = {"adr", "adrs", "decisions", "decisionrecords", "architecturedecisions", "architecturedecisionrecords"}
_FOLDERS |= {"madr", "decisionlog", "architecturaldecisions", "architecturaldecisionrecords", "designdecisions"}
OTHER_SUFFIXES = (".rst", ".adoc", ".asciidoc")
_NAME = re.compile(r"adr[-_ ]?\d+|0\d{2,4}[-_ ]", re.I)
_NO_RECORD = re.compile(
    r"[\W\d_nx]*(?:(?:m?adr|decision)s?[\W\d_nx]*)?(?:readme(?:\.\w+)?|index|toc|template(?:-(?:bare|minimal))*)", re.I
)
_BESIDE_RECORDS = re.compile(r"changelog|contributing|agents|claude|summary|adrs|decisions|decisions?[-_]?log", re.I)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ANY_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|\d\d?\w{0,2}[ -]\w{3,9}[ ,-]+\d{4}|\w{3,9}\.? \d\d?\w{0,2},? \d{4}"
)
_BY = rf"(?:{SUPERSEDED})(?: (?:on |in )?\(?{_DATE.pattern}\)?)?(?:[ _,(—–-]*(?:{BY}|see)\b|(?=[\s:→]*(?:\[|adr)))"
_RELATION = re.compile(rf"\b(?:(?P<by>{_BY})|(?:{SUPERSEDES})\b)", re.I)
_THIS = r"(?:(?:note|warning|update|important)\W+)?(?:this \w+(?: record)? (?:is|was|has been) (?:now )?)?"
# Outside the status, it must plainly name a record, as "Replaces 2 servers" does not.
_LISTED = re.compile(rf"\W*{_THIS}(?:super[sc]edes|{_BY})[\s:|]*(?:\[|adr|(?:{PREFIX})[- ]?\d|0\d)", re.I)
_IN_PART = re.compile(rf"\b(?:{IN_PART}|not|(?:may|will|to) be|sections?|points?|clauses?|items?)\b|§", re.I)
_PARTLY = re.compile(rf"\W*(?:in part|{IN_PART})\b", re.I)
_ONLY_FOR = re.compile(r"(?<!kept)(?<!retained) for (?!histor|reference|context)[^.,;]{1,100} only\b", re.I)
_PART_OF_IT = re.compile(r"['’]s|[\s(]*(?:§|(?:only|sections?|points?|decision \d|regarding|for the)\b)", re.I)
# What may stand before "superseded by" when the whole record is meant.
_WHOLE = re.compile(
    r"status|this|adr|decision|record|it|is|was|has|been|now|later|then|since|and|but|fully|entirely|completely|on|in"
    r"|note|warning|update|important"
)
_LINK = re.compile(r"\[\[([^\[\]|#]+)[^\[\]]*\]\]|\[([^\[\]]*)\]\(<?([^()<>#]*)[^()]*\)")
_NUMBER = re.compile(rf"\W*(?:(?:{PREFIX})[-_ #]*)?(\d{{1,8}})(?!\d|-\d\d-\d\d)", re.I)
_CLAUSES = re.compile(r"[,;→(]|\. |->| [—–] ")
_TAGS = re.compile(r"(?:[-+] )? ?tags: *(\w[\w ,./-]*)", re.I)
_IN_TITLE = re.compile(r"[(\[](\w+)[)\]]\s*$|^(?:\S*\d\S* )?[(\[](\w+)[)\]]")


def is_in_other_markup(path: str | PurePath) -> bool:
    """Whether it is a decision record in reStructuredText or AsciiDoc. No other such file is imported."""
    path = PurePath(path)
    is_placed = any(map(is_folder, path.parent.parts)) or path.name.lower().startswith("adr")
    return path.suffix.lower() in OTHER_SUFFIXES and is_placed and not _NO_RECORD.fullmatch(path.stem)


def is_folder(name: str) -> bool:
    """Whether a folder of this name holds ADRs."""
    return squashed(name).lstrip("0123456789") in _FOLDERS


def is_record(note: Document, folders: Iterable[str]) -> bool:
    """Whether it lies in a folder of ADRs, or has the status of one, and its name or its sections."""
    if _NO_RECORD.fullmatch(note.path.stem) or _BESIDE_RECORDS.fullmatch(note.path.stem):
        return False
    if any(map(is_folder, (*folders, *note.path.parent.parts))):
        return True
    is_named = bool(_NAME.match(note.path.name) or re.match(r"ADR\b", note.fields.get("title", "")))
    if not (is_named or note.path.name[0].isdigit()):
        return False
    lines = adr_text.lines(note)
    has_decision = any(re.match(rf"#+\W*(?:{adr_words.DECISION})\b", line, re.I) for line in lines)
    return (is_named or has_decision) and bool(_standing(_status_lines(note, lines)))


def read_dates(notes: list[Document], options: Options) -> None:
    """Date each decision by its text, where its front matter has no date."""
    undated = [note for note in notes if note.fields.get("kind") == "decision" and not note.first(TIMES["created_at"])]
    given = {note: date for note in undated if (date := _date(note))}
    dates = DateReader((("date", date) for date in given.values()), options.dates)
    for note, date in given.items():
        try:
            time = dates.read("date", date, note.where())
        except Ambiguous:
            note.adjust(f"its date {quoted(date)} may have the day or the month first, and is not used; pass --dates")
            continue
        if time:
            # The time of its file is only that of the checkout.
            note.fallback_times = {"created_at": time.isoformat()}
        else:
            note.adjust(f"its date {quoted(date)} cannot be read, and is not used")


def _date(note: Document) -> str:
    lines = adr_text.lines(note)
    stated = re.sub(r"(\d)[年月]\s*", r"\1-", " ".join(adr_text.value(lines, adr_words.DATE)[:1]))
    if found := _ANY_DATE.search(stated):
        return found[0]
    # log4brains names its files by their day.
    if found := re.match(r"((?:19|20)\d\d)-?([01]\d)-?([0-3]\d)\b", note.path.name):
        return "-".join(found.groups())
    status = _LINK.sub("", " ".join(_status_lines(note, lines)[:1]))
    found = None if _RELATION.search(status) else _ANY_DATE.search(status)
    return found[0] if found else ""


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
        note.tags += _tags(note)


def _tags(note: Document) -> list[str]:
    """Read the line `- Tags: api, cache` of log4brains. Its template has a hint in brackets there."""
    found = (_TAGS.fullmatch(line) for line in adr_text.head(adr_text.lines(note)))
    given = next((one[1] for one in found if one), "")
    return [tag.strip() for tag in re.split("," if "," in given else " ", given) if tag.strip()]


def _read_status(note: Document, named: Callable[[Document, str], Draft | None], find: Finder) -> None:
    lines = adr_text.lines(note)
    status = _status_lines(note, lines)
    relations = list(_relations(note, status, lines))
    standing = _standing(status) if status else "accepted"
    if standing == "accepted":
        standing = _put_aside(note) or standing
    if any(is_reversed for is_reversed, _ in relations):
        standing = "superseded"
    for is_reversed, names in relations:
        found = (named(note, name) for name in names)
        other = next((one for one in found if isinstance(one, Draft)), None)
        if other and other is not note and (is_reversed or not _holds_in_part(other)):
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


def _status_lines(note: Document, lines: list[str]) -> list[str]:
    given = note.peek(note.first("status adrstatus decisionstatus state estado statut"))
    return [given[:LINE_CHARS]] if given else adr_text.value(lines, adr_words.STATUS)


def _holds_in_part(note: Draft) -> bool:
    """Whether it says itself that only a part of it is superseded. That counts for more than the newer one's word."""
    status = _status_lines(note, adr_text.lines(note)) if isinstance(note, Document) else []
    said = _LINK.sub("", " ".join(status))
    return bool(re.search(rf"(?:{IN_PART}) (?:{SUPERSEDED})|(?:{SUPERSEDED}) in part", said, re.I))


def _put_aside(note: Document) -> str | None:
    """Read a folder such as `rejected/`, or a title such as "Use Redis (deprecated)"."""
    label = _IN_TITLE.search(note.fields.get("title", ""))
    words = [note.path.parent.name, label[1] or label[2] if label else ""]
    standings = (adr_words.standing([word.lower()]) for word in words)
    return next((one for one in standings if one in ("rejected", "deprecated", "superseded")), None)


def _standing(status: list[str]) -> str | None:
    """Read a status, or the last step of a history of them."""
    steps: list[tuple[str, str]] = []
    for line in status:
        for clause in _CLAUSES.split(_LINK.sub("", line)):
            words = adr_words.words_of(clause)
            standing = adr_words.standing(words) if words else adr_words.SIGNS.get(clause.strip()[:1])
            date = _DATE.search(clause) or _DATE.search(line)
            # "Accepted (proposed 2024-01-05)" tells of an earlier step.
            if steps and standing == "proposed" and ")" in clause:
                continue
            is_in_part = _IN_PART.search(clause) or _ONLY_FOR.search(clause)
            if is_in_part and re.search(SUPERSEDED, clause, re.I):
                standing = "accepted"
            # After the status, "Proposed by Ann" is only prose.
            if standing and (not steps or len(words) == 1 or _DATE.search(clause)):
                steps.append((date[0] if date else "", standing))
    if all(date for date, _ in steps):
        steps.sort(key=lambda step: step[0])
    return steps[-1][1] if steps else None


def _relations(note: Document, status: list[str], lines: list[str]) -> Iterator[tuple[bool, list[str]]]:
    """Yield each record that it says it supersedes or is superseded by: whether the latter, and its possible names."""
    fields = [f"{name}: {note.peek(name)}"[:LINE_CHARS] for name in note.rest if _RELATION.fullmatch(name)]
    # MADR and log4brains list them under Links.
    listed = [line for line in lines if _LISTED.match(line) and not _is_of_another(line)]
    for name in ("Superseded by", "Supersedes"):
        listed += [f"{name} {line.lstrip('-+ ')}" for line in adr_text.value(lines, name)]
    for line in dict.fromkeys([*status, *fields, *listed]):
        at = 0
        # A verb in the title of a linked record is none.
        for verb in _RELATION.finditer(_LINK.sub(lambda link: "[" + "_" * (len(link[0]) - 1), line)):
            before = _CLAUSES.split(line[at : verb.start()])[-1]
            at = verb.end()
            if not _IN_PART.search(before) and (not verb["by"] or _means_the_whole(before)):
                yield from ((bool(verb["by"]), names) for names in _targets(line[at:], is_older=not verb["by"]))


def _is_of_another(line: str) -> bool:
    """Whether it is such a sentence as "Replaced by [Redis](https://redis.io)", which may be about anything."""
    return not re.search("super[sc]e|adr", line, re.I) and "://" in line


def _means_the_whole(before: str) -> bool:
    """Tell "Accepted, now superseded by" from "Accepted, the cache's size superseded by"."""
    return all(_WHOLE.fullmatch(word) or adr_words.standing([word]) for word in adr_words.words_of(before))


def _targets(text: str, *, is_older: bool) -> Iterator[list[str]]:
    """Yield the names of each record in the list with which the text begins."""
    while text := re.sub(r"^(?:[\s:|,&\"→]|'(?!s\b)|(?:and|the|el|la|o)\b)+", "", text):
        if link := _LINK.match(text):
            path = unquote(link[3] or "")
            names = [link[1], path, path.rpartition("/")[2], link[2]]
        elif link := re.match(rf"\[?((?:(?:{PREFIX})[-_ #]*)?#?\d[\w.-]*|[\w./-]+\.md)\]?", text, re.I):
            names = [link[1].rstrip(".")]
        else:
            return
        text = text[link.end() :]
        if _PARTLY.match(text) or _ONLY_FOR.match(text) or (is_older and _PART_OF_IT.match(text)):
            return
        yield [name for name in names if name and "://" not in name]
