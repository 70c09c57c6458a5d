"""Masking the secrets that a project already holds, in its texts, their earlier revisions and the ledger's strings."""

import re
from typing import Any

from django.db.models import Q

from afterchat.content import leaks, variables
from afterchat.domain.caller import Caller
from afterchat.domain.diffs import SUFFIX as DIFF_SUFFIX
from afterchat.ops.records import diffs
from afterchat.store import checked_bytes, engine, hashing, splices
from afterchat.store.index import words, writer
from afterchat.store.ledger import writing
from afterchat.store.models import Diff, Entry, EventStrings, File, Job, Project, Receipt, Record, Revision

# The strings of an event that hold a command, or the reason for a decision on one.
_COMMANDS = ("verify", "setup", "command", "why")


class Redactor:
    """Masks recognised tokens, passwords in URLs and traces, and those that one of the project's commands has set."""

    def __init__(self, project: Project) -> None:
        commands = [project.verify, project.setup]
        with_commands = EventStrings.objects.filter(event__project=project.key, salted__has_any_keys=_COMMANDS)
        for strings in with_commands.iterator():
            for name in _COMMANDS:
                value = strings.salted.get(name, ("", ""))[1]
                commands += value if isinstance(value, list) else [value]
        self.passwords = {password for command in set(commands) for password in variables.assigned_secrets(command)}
        # A purge cannot be undone, so a password such as `shop_test` is masked only where it is set.
        distinct = [password for password in self.passwords if not variables.is_words(password)]
        self.anywhere = [re.compile(rf"(?<![^\W_]){re.escape(one)}(?![^\W_])") for one in distinct]

    def hidden(self, value: Any) -> Any:
        """Mask a text, or all the texts within a JSON value."""
        return leaks.hidden_within(value, lambda text: leaks.hidden(self._without_passwords(text)))

    def _without_passwords(self, text: str) -> str:
        if self.passwords:
            spans = [match.span() for pattern in self.anywhere for match in pattern.finditer(text)]
            assigned = variables.assigned_spans(text)
            spans += [(start, end) for start, end in assigned if text[start:end] in self.passwords]
            text = leaks.with_masks(text, spans, leaks.MASK)
        data = text.encode(errors="replace")
        printed = list(leaks.passwords_in_output(data))
        return leaks.with_masks(data, printed, leaks.MASK.encode()).decode(errors="replace") if printed else text

    def finds(self, value: Any) -> bool:
        return bool(self.hidden(value) != value)

    def finds_in_file(self, file: File) -> bool:
        if not file.text_size:
            return False
        path = checked_bytes.path(file.text_sha256, file.text_size, file.record.ref)
        if any(leaks.in_file(path)):
            return True
        if variables.is_env_file(file.record.title) and any(variables.in_env_file(path)):
            return True
        texts = (piece.decode(errors="replace") for _, piece in leaks.pieces_of(path))
        return any(self._without_passwords(text) != text for text in texts)


def redact(caller: Caller, project: Project) -> list[str]:
    """Mask a project's secrets, and return the refs that changed. It reads first, so writers wait only for changes."""
    redactor = Redactor(project)
    records = [one.pk for one in project.records.filter(purged_at=None).iterator() if _has_secret(redactor, one)]
    texts = Entry.objects.filter(record__project=project).values_list("pk", "text")
    entries = [pk for pk, text in texts.iterator() if redactor.finds(text)]
    changes = Diff.objects.filter(Q(delivery__project=project.key) | Q(delivery__task__project=project))
    in_diffs = [one.pk for one in changes.iterator(10) if diffs.masked(one, redactor.hidden) != one.files]
    of_project = EventStrings.objects.filter(event__project=project.key)
    events = [one.pk for one in of_project.iterator() if redactor.finds([value for _, value in one.salted.values()])]

    with writing(caller) as write:
        refs, digests = [], []
        for pk in records:
            record = Record.objects.get(pk=pk)
            digests += _redact_record(redactor, record)
            refs.append(record.ref)
        for pk in entries:
            entry = Entry.objects.get(pk=pk)
            digests += _redact_entry(redactor, entry)
            refs.append(entry.ref)
        for diff in Diff.objects.filter(pk__in=engine.ids(in_diffs)).select_related("delivery__task"):
            diff.files = diffs.masked(diff, redactor.hidden)
            diff.save(update_fields=["files"])
            refs.append(diff.delivery.task.ref + DIFF_SUFFIX)
        for pk in events:
            digests += _redact_strings(redactor, EventStrings.objects.get(pk=pk))
        if _redact_project(redactor, project.key) or events:
            refs.insert(0, project.key)
        if refs and engine.is_sqlite():
            words.backend().rebuild()  # FTS5 keeps the words of what was removed, marked as gone.
        write.event("purged", project.key, masked=digests)
    return refs


def _has_secret(redactor: Redactor, record: Record) -> bool:
    before: splices.State = {}
    for state in splices.states(record, record.revision):
        if redactor.finds([value for name, value in state.items() if value is not before.get(name)]):
            return True
        before = state
    return False


def _redact_record(redactor: Redactor, record: Record) -> list[str]:
    """Mask a record and its revisions. Returns the digest of each revision that is rewritten."""
    if record.purged_at:
        return []
    digests = []
    state: splices.State = {}
    # A revision is a splice of the one before, so a secret may lie across several. Whole states are masked.
    stored = list(Revision.objects.filter(record=record).order_by("number"))
    for revision, following in zip(stored, splices.states(record, record.revision), strict=True):
        following = redactor.hidden(following)
        changes = splices.changes(state or None, following)
        state = following
        if changes != revision.changes:
            revision.changes, revision.salt = changes, hashing.new_salt()
            revision.save(update_fields=["changes", "salt"])
            digests.append(hashing.digest(revision.salt, changes))
    for name in splices.FIELDS[record.type]:
        setattr(record, name, state[name])
    record.fingerprint = ""
    record.save()
    if record.type == "file":
        File.objects.filter(record=record).update(source_detail=state["source_detail"])
    writer.index_again(record)
    return digests


def _redact_entry(redactor: Redactor, entry: Entry) -> list[str]:
    if not entry.salt:
        return []
    entry.text, entry.salt = redactor.hidden(entry.text), hashing.new_salt()
    entry.save(update_fields=["text", "salt"])
    writer.index_again(entry.record)
    return [hashing.digest(entry.salt, entry.text)]


def _redact_strings(redactor: Redactor, strings: EventStrings) -> list[str]:
    digests = []
    for name, (_, value) in strings.salted.items():
        if redactor.finds(value):
            strings.salted[name] = [hashing.new_salt(), redactor.hidden(value)]
            digests.append(hashing.digest(*strings.salted[name]))
    strings.save()
    return digests


def _redact_project(redactor: Redactor, key: str) -> bool:
    """Mask what no event vouches for. Returns whether the project's own texts have changed."""
    for receipt in Receipt.objects.exclude(answer="").iterator():
        if redactor.finds(receipt.answer):
            Receipt.objects.filter(pk=receipt.pk).update(answer="", request_digest="")
    for pk, *texts in Job.objects.filter(workspace__project=key).values_list("pk", "command", "detail", "facts"):
        if redactor.finds(texts):
            command, detail, facts = redactor.hidden(texts)
            Job.objects.filter(pk=pk).update(command=command, detail=detail, facts=facts)
    project = Project.objects.filter(key=key)
    own = project.values("name", "description", "verify", "setup", "repository").get()
    project.update(**redactor.hidden(own))
    return redactor.finds(own)
