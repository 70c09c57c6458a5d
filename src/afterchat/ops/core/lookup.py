"""From a caller's words to a project or a record. What may not be read answers like what does not exist."""

from collections.abc import Iterator
from itertools import count

from django.db.models import Q, QuerySet

from afterchat.domain import commits, refs, workspace_refs
from afterchat.domain.vocabulary import RecordType, quoted, some_of
from afterchat.errors import Invalid, NotFound, Refused
from afterchat.messages import Arg, Op, PerFace, say
from afterchat.ops.core.access import Rights
from afterchat.store.models import Entry, Origin, Project, Record
from afterchat.store.prepared import Prepared

_MOST_CHOICES = 40
_project_with_key = Prepared(lambda key: Project.objects.filter(key=key))
_all_keys = Prepared(lambda: Project.objects.order_by("key").values_list("key"))
_record_with_ref = Prepared(lambda ref: Record.objects.filter(ref=ref))
_record_with_former_ref = Prepared(lambda ref: Record.objects.filter(former_refs__ref=ref))


def projects(may: Rights) -> QuerySet[Project]:
    return Project.objects.filter(may.visible("key")).order_by("key")


def project_keys(may: Rights) -> list[str]:
    return [key for key in _all_keys.flat() if may.reads(key)]


def project(may: Rights, key: str) -> Project:
    if may.reads(key) and (found := _project_with_key.first(key)):
        return found
    choices = some_of(project_keys(may), _MOST_CHOICES)
    raise NotFound(f"No project {quoted(key)}. Use one of {choices}, or create it.{_if_hidden(may, key)}")


def _if_hidden(may: Rights, key: str) -> str:
    # The words are the same whether or not there is such a project.
    if may.readable is None or not refs.is_key(key):
        return ""
    if may.is_person:
        how = f"its admin can let you in with `afterchat user grant {may.person} --reader {key}`, or --writer"
    else:
        how = f"your person can allow it with `afterchat agent grant {may.caller.actor} --write {key}`, or --read"
    return f" If there is one that you may not read, {how}."


def project_to_read(may: Rights, key: str | None) -> str | None:
    """Give the key of the project to read, or None for all that the caller may read."""
    if key is None:
        return may.folder_project
    return None if key == refs.ALL else project(may, key).key


def project_to_write(may: Rights, key: str | None) -> Project:
    if key == refs.ALL:
        raise Invalid("A write goes to one project. Pass its key instead of all.")
    if not (key := key or may.folder_project):
        raise Refused(_no_project(may))
    found = project(may, key)
    may.require_write(key)
    return found


def _no_project(may: Rights) -> str:
    keys = project_keys(may)
    start = "No project for this folder." if may.caller.checkout else "No project was given."
    otherwise = "run `afterchat init` in the project's git repository"
    if writable := [key for key in keys if may.writes(key)]:
        if may.caller.checkout:
            hint = f", or {otherwise}."
        elif may.caller.server:
            hint = "."
        else:
            hint = ". In a repository, `afterchat init` gives it a default."
        ask = PerFace(say("Pass {}", Arg("project")), web="Choose a project")
        return say("{} {} (one of {}){}", start, ask, some_of(writable, _MOST_CHOICES), hint)
    readable = some_of(keys, _MOST_CHOICES)
    if may.is_person:
        return f"{start} You read {readable}, and write to none. `afterchat project add KEY` makes a project."
    state = f"{start} {may.caller.actor} reads {readable} and writes to none"
    ask_person = f"have your person {otherwise} or `afterchat agent grant {may.caller.actor} --write KEY`"
    return say("{}. Make a project with {} and pass its key, or {}.", state, Op("create_project"), ask_person)


def find(may: Rights, text: str) -> Record | None:
    """Find a record by its ref, or by one that it had before."""
    if not (ref := refs.parse(text)):
        return None
    for query in (_record_with_ref, _record_with_former_ref):
        found = query.first(ref.record)
        if found and may.reads(found.project_id):
            return found
    return None


def imported_as(may: Rights, old_id: str) -> list[Record]:
    """Find records by another tool's id. Use it only for reads, since such an id can look like one of our refs."""
    if refs.is_issue(old_id):
        return _issues(may, old_id)
    return list(Record.objects.filter(may.visible(), origin__source_id=old_id).order_by("pk")[:10])


def _issues(may: Rights, text: str) -> list[Record]:
    """Find an issue's records. Those of the folder's project hide the others, and live ones hide deleted ones."""
    name = text.strip()
    ending = name if name.startswith("#") else f"/{name}"
    named = Origin.objects.filter(Q(source_id__iexact=name) | Q(source_id__iendswith=ending))
    records = Record.objects.filter(may.visible(), pk__in=named.values("record")).select_related("origin")
    found = list(records.order_by("pk")[:_MOST_CHOICES])
    found = [one for one in found if one.project_id == may.folder_project] or found
    return [one for one in found if not one.deleted_at] or found


def _issue(may: Rights, text: str) -> Record:
    found = _issues(may, text)
    if not found:
        raise NotFound(f"No task was imported as {quoted(text)}. `afterchat import github` brings in new issues.")
    # A bare number means this repository's issue, which may not have been imported yet.
    is_foreign = text.strip().startswith("#") and may.folder_project not in (None, found[0].project_id)
    if len(found) == 1 and not is_foreign:
        return found[0]
    named = " and ".join(f"{one.ref} ({one.origin.source_id})" for one in found)
    start = f"{may.folder_project} has no {text.strip()}. Elsewhere it" if is_foreign else quoted(text)
    raise NotFound(f"{start} was imported as {named}. Use the ref that you mean.")


def record_or_entry(may: Rights, text: str) -> tuple[Record, Entry | None]:
    if refs.is_issue(text):
        return _issue(may, text), None
    ref = refs.parse(text)
    found = find(may, text)
    if ref and found and ref.entry is None:
        return found, None
    if ref and ref.entry and found and (entry := found.entries.filter(number=ref.entry).first()):
        return found, entry
    if imported := imported_as(may, text):
        raise NotFound(f"{quoted(text)} was imported as {' and '.join(map(str, imported))}. Use that ref.")
    if ref and found:
        look = PerFace(f"Get {found.ref}", cli=f"Run `afterchat show {found.ref}`", web=f"Open {found.ref}")
        raise NotFound(say("{} has no entry {}. {} to see its timeline.", found.ref, ref.entry, look))
    if workspace_refs.parse(text):
        advice = say("Save it with {}, as the source, and use the new file's ref.", Op("create_file"))
        raise NotFound(say("{} is in a workspace, and will not last. {}", quoted(text), advice))
    if ref:
        raise NotFound(f"No {ref.type} {ref.record}. Find the right ref by searching or listing.")
    if commits.is_hash(text):
        state = f"{quoted(text)} looks like a commit's hash, and only a task, a note or a file can be named here"
        instead = "To refer to a commit, write its hash in the record's text, or in a comment on a task"
        raise NotFound(say("{}. {}. Readers can then look it up with {}.", state, instead, Op("get")))
    raise NotFound(
        f"{quoted(text)} is not a ref. Use a full ref: SHOP-12 (a task), SHOP-N3 (a note) or SHOP-F4 (a file)."
    )


def record(may: Rights, text: str, of_type: RecordType | None = None, *, role: str = "ref") -> Record:
    found, entry = record_or_entry(may, text)
    if entry and of_type:
        raise Refused(f"{entry.ref} is an entry, and entries are never edited. Its task is {found.ref}.")
    if of_type and found.type != of_type:
        if role == "ref":
            advice = say(" Use {} for it.", Op(f"update_{found.type}"))
        elif role in ("supersedes", "blocked_by", "parent"):
            # Where these are taken, so is a plain link, which may be what was meant.
            advice = say(" {} takes {}s; {} takes any ref.", Arg(role), of_type, Arg("link"))
        else:
            advice = say(" Name a {} instead.", of_type)
        raise Refused(say("{} is a {}, not a {}.{}", found.ref, found.type, of_type, PerFace(advice, web="")))
    return found


def live_record(may: Rights, text: str, of_type: RecordType | None = None, *, role: str) -> Record:
    found = record(may, text, of_type, role=role)
    require_live(found)
    return found


def task_to_write(may: Rights, text: str) -> Record:
    task = live_record(may, text, "task", role="task")
    may.require_write(task.project_id)
    return task


def require_live(found: Record) -> None:
    if found.purged_at:
        raise Refused(f"{found.ref} was purged, and nothing of it is left. Create a new {found.type} instead.")
    if found.deleted_at:
        how = PerFace(": update it with deleted=false", cli=f": `afterchat {found.type} restore {found.ref}`", web="")
        raise Refused(say("{} is deleted. Restore it first{}.", found.ref, how))


def numbered(name: str) -> Iterator[str]:
    """Give the names to try for a free one: name, name-2, name-3 and so on."""
    yield name
    for number in count(2):
        yield f"{name}-{number}"
