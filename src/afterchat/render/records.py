"""Whole records, and the answer to a write."""

import hashlib
import re
from collections.abc import Callable

from afterchat.domain import long_texts
from afterchat.domain.advice import how_to_restore
from afterchat.domain.limits import RESULT_CHARS
from afterchat.domain.times import age
from afterchat.domain.vocabulary import STARTED_STATUSES
from afterchat.errors import Conflict, Invalid
from afterchat.messages import Op, PerFace, worded
from afterchat.render import commits, diffs, files, lines, lists, standing, work, workspaces
from afterchat.render.forms import text_form
from afterchat.schemas.commits import CommitOut
from afterchat.schemas.credentials import CredentialOut
from afterchat.schemas.diffs import DiffOut
from afterchat.schemas.files import Excerpt
from afterchat.schemas.projects import ProjectOut
from afterchat.schemas.reading import Got, Readable
from afterchat.schemas.records import CodeOut, EntryOut, LinkOut, RecordDetail, Saved, Similar
from afterchat.schemas.workspaces import CommandOut, RunnerOut, WorkspaceOut

_MOST_LINKS_IN_REPLY = 12
_MOST_NOTICES = 20
_MOST_SUBTASKS = 50
_LONG_TIMELINE = 20
_OUTCOMES = {"repeated": "exists already", "unchanged": "unchanged (there was nothing new to save)"}


@text_form
def saved(result: Saved) -> str:
    changed = ", ".join("name" if result.file and name == "title" else name for name in result.changed)
    outcome = _OUTCOMES.get(result.outcome, result.outcome) + lines.aside(changed)
    text = [f"{result.ref} {outcome}, revision {result.revision}: {lines.item(result).partition(' ')[2]}"]
    is_new = result.outcome in ("created", "repeated")
    if result.file and is_new:
        text += files.facts(result.file, result.media_type or "")
    if result.links and (is_new or "links" in result.changed):
        named = [_in_brief(link) for link in result.links[:_MOST_LINKS_IN_REPLY]]
        rest = len(result.links) - len(named)
        text.append(f"Links: {', '.join(named)}{f' and {rest} more' if rest else ''}.")
    if result.code and (is_new or "paths" in result.changed):
        when = "are gone" if result.code.is_a_rule else "change"
        text.append(f"The note gets a warning when these files {when}: {lines.listed(result.code.paths, 600)}")
    text += [f"  {lines.item(one, width=60, tags=False)}" for one in result.subtasks[:_MOST_SUBTASKS]]
    if len(result.subtasks) > _MOST_SUBTASKS:
        text.append(f"  And {len(result.subtasks) - _MOST_SUBTASKS} more, up to {result.subtasks[-1].ref}.")
    text += map(_similar, result.similar)
    text += result.notices[:_MOST_NOTICES]
    if len(result.notices) > _MOST_NOTICES:
        text.append(f"And {len(result.notices) - _MOST_NOTICES} more such notices.")
    return "\n".join(text)


def _in_brief(link: LinkOut) -> str:
    """Name a link. A citation gets its first words, by which its writer can tell that it has the right lines."""
    if link.relation != "cites":
        return f"{_relation(link.relation)} {link.ref}"
    words = f' ("{lines.clip(link.passage, 80)}")' if link.passage else ""
    return f"cites {lines.clip(link.citation or '', 600)}{words}"


def _similar(other: Similar) -> str:
    why = f" Why {other.status}: {lines.clip(other.reason, 300)}" if other.reason else ""
    return f"Similar: {lines.item(other, age(other.updated_at), tags=False)}{why}"


@text_form
def got(result: Got, room: int | None, go_on: Callable[[str], str] | None = None) -> str:
    """Give the records, or a page of them. `go_on` says how to use a cursor, as in `files.excerpt`."""
    whole = "\n\n---\n\n".join([*map(worded, result.missing), *map(_item, result.items)])
    if result.unanswered:
        whole += f"\n\nStill without an answer: {lines.listed(result.unanswered, 20)}."
    if room is None:
        return whole
    # The text is made anew for each page, so the cursor says which text it counts in.
    version = hashlib.sha256(whole.encode()).hexdigest()[:6]
    start = 0
    if result.cursor:
        if not (cursor := re.fullmatch(r"([0-9]{1,12})-([0-9a-f]{6})", result.cursor.strip())):
            raise Invalid("That is not a cursor of get. Copy it from the last answer's last line, or leave it out.")
        if cursor[2] != version:
            raise Conflict("That cursor is for other refs, or they have changed since. Get them again without it.")
        start = int(cursor[1])
    if len(whole) - start <= room:
        return whole[start:]
    end = start + room - 200
    end = whole.rfind("\n", end - 1000, end) + 1 or end
    next_step = go_on(f"{end}-{version}") if go_on else lines.go_on(f"{end}-{version}", room)
    return f"{whole[start:end]}\n[{len(whole) - end:,} more characters. {next_step}]"


def _read_on(cursor: str) -> str:
    argument = PerFace(f'cursor="{cursor}"', cli=f"--cursor {cursor}")
    return f"Continue with {Op('read_file')} and {argument}."


def _item(item: Readable) -> str:
    if isinstance(item, WorkspaceOut):
        return workspaces.workspace(item)
    if isinstance(item, CommandOut):
        return f"$ {item.command}\n{workspaces.command(item)}"
    if isinstance(item, CredentialOut | RunnerOut):
        return lists.row(item)
    if isinstance(item, DiffOut):
        return diffs.whole(item)
    if isinstance(item, CommitOut):
        return commits.whole(item)
    if isinstance(item, Excerpt):
        return files.excerpt(item, RESULT_CHARS, _read_on)
    if isinstance(item, ProjectOut):
        policy = work.policy(item.policy) if item.policy else ""
        return "\n\n".join(filter(None, [lines.project(item), item.description, policy]))
    return _entry(item) if isinstance(item, EntryOut) else _record(item)


def _entry(entry: EntryOut) -> str:
    author = entry.source_author or entry.created_by
    text = "(purged)" if entry.purged else entry.text
    moved = f" ({work.mark(entry.git)})" if entry.git else ""
    kind = "instructions for one run" if entry.kind == "instructions" else entry.kind
    kind = f"withdrawn {kind}" if entry.withdrawn else kind
    if entry.git and entry.git.worked_on:
        text += f"\nChanged by then: {lines.listed(entry.git.worked_on, 600)}"
    return f"{entry.ref} {kind} by {author}, {lines.when(entry.created_at)}{moved}:\n{text}"


def _record(record: RecordDetail) -> str:
    if record.purged:
        return f"{record.ref} [purged] A person erased this {record.type}. Nothing of it can be read or restored."
    is_current = record.revision == record.current_revision
    sections = {
        "": record.body,
        **{field.label: text for field, text in long_texts.filled(record).items() if field.name != "body"},
        "Acceptance": "\n".join(f"{criterion.number}. {criterion.text}" for criterion in record.acceptance),
        f"Why {record.status}": record.reason,
        f"Changed in revision {record.revision}": record.diff,
        # These are of today, and would pass for part of an earlier revision.
        "Links": "\n".join(map(_link, record.links)) if is_current else "",
        "Timeline": "\n\n".join(map(_entry, record.entries)) if is_current else "",
        "Revisions": _revisions(record) if record.current_revision > 1 else "",
    }
    body = (f"## {heading}\n{text}" if heading else text for heading, text in sections.items() if text)
    return "\n\n".join(["\n".join(_heading(record)), *body])


def _heading(record: RecordDetail) -> list[str]:
    is_current = record.revision == record.current_revision
    revision = f"Revision {record.revision}"
    if not is_current:
        revision += f" (an earlier one; the current is {record.current_revision})"
    facts = [revision, f"created {lines.when(record.created_at)} by {record.created_by}"]
    if record.updated_at != record.created_at:
        facts.append(f"updated {lines.when(record.updated_at)} by {record.updated_by}")
    if record.closed_at:
        facts.append(f"closed {lines.when(record.closed_at)}")
    heading = [f"{record.ref} [{lines.state(record)}] {record.title}", "; ".join(facts) + "."]
    is_blocked = record.waits and record.status in STARTED_STATUSES
    if record.deleted:
        heading.append(how_to_restore(record.type, record.ref))
    elif is_current and (record.status in ("backlog", "todo") or is_blocked):
        heading.append("Ready." if record.ready else f"Not ready: {record.not_ready}.")
    if record.unreleased:
        heading.append(
            f"Not released ({record.unreleased}), so no dispatcher takes it. A person releases it with "
            f"`afterchat task release {record.ref}`, or on its page."
        )
    if told := standing.sentence(record, 200):
        heading.append(f"Latest: {told}.")
    if record.merge and is_current:
        heading.append(work.merge(record.merge))
    if changes := record.changes:
        how = PerFace(f"get {changes.ref}", cli=f"`afterchat show {changes.ref}`")
        heading.append(f"Its last finish changed {diffs.size(changes)}. Read the diff with {how}.")
    if record.answers:
        heading.append(f"It {lines.question(record.answers, 500)}.")
    if record.run and record.run.state != "ended":
        heading.append(work.whereabouts(record.run))
    if record.status == "doing" and record.ready:
        heading.append(f"Ready to resume, with {Op('start_work')}.")
    if record.tier == "archive" and record.type == "note" and is_current:
        heading.append("This note is archived, so briefings leave it out.")
    if record.loose_ends:
        heading.append(f"Loose ends: {', '.join(record.loose_ends)}.")
    if record.code:
        heading.append(_code(record.code))
    if record.needs_review and not record.closed_at:
        heading.append("This task needs an independent review before it is done.")
    if record.file:
        heading += [*files.facts(record.file, record.media_type or ""), files.provenance(record.file)]
        heading.append(f"Read its content with {Op('read_file')}.")
    if len(record.entries) > _LONG_TIMELINE:
        latest = record.entries[-1].ref
        heading.append(f"Its timeline is long. The latest entry is {latest}, and can be read by that ref.")
    if record.scope:
        heading.append(f"Scope: {', '.join(record.scope)}")
    if record.tags:
        heading.append(f"Tags: {', '.join(record.tags)}")
    if record.former_refs:
        heading.append(f"Formerly: {', '.join(record.former_refs)}")
    if origin := record.origin:
        heading.append(f"Imported from {origin.source}: {origin.id}{f', by {origin.author}' if origin.author else ''}")
        if origin.clashes:
            heading.append(f"Changed in the source, and not imported: {', '.join(origin.clashes)}")
    return heading


def _code(code: CodeOut) -> str:
    paths = f"Paths: {lines.listed(code.paths, 1000)}"
    if code.changed and not code.flagged:
        return f"{paths} (edited since, but the rule still applies)."
    if not code.changed:
        state = "no checkout is here to compare" if code.changed is None else "unchanged since it was written"
        return f"{paths} ({state})."
    return (
        f"{paths}. Code changed since it was written: {lines.listed(code.flagged, 500)}. Check that it still "
        "holds; then correct it, or update it with the same paths."
    )


def _relation(name: str) -> str:
    return name.replace("superseded", "replaced").replace("supersedes", "replaces").replace("_", " ")


def _link(link: LinkOut) -> str:
    cites = link.relation == "cites"
    other = f"{link.citation if cites else link.ref} [{link.state}{', replaced' if link.superseded else ''}]"
    line = f"{_relation(link.relation)}: {other} {lines.clip(link.title, 100)}"
    if not cites:
        return f"{line} (at {link.citation})" if link.citation else line
    rest = [] if link.passage_is_whole else [f"  … {Op('read_file')} with that citation gives all of it."]
    return "\n".join([line, *lines.quoted_lines(link.passage), *rest])


def _revisions(record: RecordDetail) -> str:
    rows = [
        f"{revision.number}: {', '.join(revision.fields) or ('imported' if record.origin else 'created')} "
        f"({revision.created_by}, {lines.when(revision.created_at)})"
        for revision in record.revisions
    ]
    if earlier := record.revisions[0].number - 1:
        rows.insert(0, f"{earlier} earlier ones can be read by their numbers.")
    return "\n".join(rows)
