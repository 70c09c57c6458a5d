"""The latest word on everyone's rights, and on what was purged, in a file beside the database.

A restore reads it to take away again what was taken since its backup. It is no table, because it has to outlast the
database: a damaged one, a deleted one, and one that an older backup has replaced. It holds no token or password.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from uuid import UUID

from pydantic import BaseModel

from afterchat import config
from afterchat.domain import events, workspace_refs
from afterchat.store import backups
from afterchat.store.models import Actor, Channel, Credential, Event, Head, Project, Record, Runner, Setting, Token
from afterchat.store.models.records import FormerRef, records_named
from afterchat.system import disk

SETTINGS = "settings"
_ABOUT_RIGHTS = ("agent_", "user_", "role_", "token_", "password_", "credential_", "runner_", "workspaces_configured")
# A new project changes nobody's rights much, but so every store that is in use has the file.
KINDS = {kind for kind in events.KINDS if kind.startswith(_ABOUT_RIGHTS)} | {"purged", "project_created"}
KINDS |= {"channel_added", "channel_removed"}
_is_paused = ContextVar("is_paused", default=False)


class Held(BaseModel):
    """What an actor, a credential or a runner had after the last event that named it."""

    event: str
    time: datetime
    rights: list[str]


class Purge(BaseModel):
    """A purge, named by what is the same in every copy. A ref is not: records move, and a restore frees numbers."""

    time: datetime
    record: UUID | None = None
    entry: int | None = None
    entry_written_at: datetime | None = None
    # One whose secrets were purged, and those that an older copy may have some of its records in.
    project: UUID | None = None
    moved_from: list[UUID] = []


class LatestRights(BaseModel):
    store: UUID
    # The ledger has been read up to this event.
    number: int = 0
    hash: str = ""
    held: dict[str, Held] = {}
    purges: dict[str, Purge] = {}


def _file(store: UUID, folder: Path) -> Path:
    return folder / f"rights-{store.hex}.json"


def saved(store: UUID, folder: Path | None = None) -> LatestRights | None:
    try:
        return LatestRights.model_validate_json(_file(store, folder or config.home()).read_bytes())
    except (OSError, ValueError):
        return None


def save(kept: LatestRights) -> None:
    """Write the file, while other writers are held off. A revocation must not fail for want of it."""
    folders = [config.home()]
    # The daily backups may be all that outlasts the disk.
    if backups.dailies():
        folders.append(backups.folder())
    for folder in folders:
        file = _file(kept.store, folder)
        try:
            disk.write_private(file, kept.model_dump_json().encode())
        except OSError:
            # One that is out of date would be trusted.
            with suppress(OSError):
                file.unlink()


def follow(kinds: set[str]) -> None:
    """Update the file if these events call for it. Call it just before the commit, so that no kill parts the two."""
    if kinds & KINDS and not _is_paused.get():
        catch_up()


def catch_up() -> LatestRights:
    """Bring the file up to the end of the ledger. Call it while holding off other writers."""
    head = Head.objects.get()
    kept = saved(head.uuid) or LatestRights(store=head.uuid)
    purges = dict(kept.purges)
    _read_ledger(kept)
    kept.number, kept.hash = head.number, head.hash
    save(kept)
    if kept.purges != purges:
        with suppress(OSError):
            disk.write_private(backups.purge_marker(), head.hash.encode())
    return kept


@contextmanager
def paused() -> Iterator[None]:
    """Leave the file alone meanwhile. It is for a restore, whose events repeat earlier decisions."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


def _read_ledger(kept: LatestRights) -> None:
    """Apply the unread events: this write's, and any of another node or of an earlier version."""
    is_followed = Event.objects.filter(number=kept.number, hash=kept.hash).exists()
    unread = Event.objects.filter(kind__in=KINDS, number__gt=kept.number if is_followed else 0)
    latest = {}
    for event in unread.order_by("number").iterator():
        # An event that was changed by hand must not stand in the way of a revocation.
        with suppress(AttributeError, TypeError, ValueError):
            if event.kind == "purged":
                kept.purges.update(_purged_by(event))
            else:
                latest.update(dict.fromkeys(_named_by(event), event))
    for name, event in latest.items():
        before = kept.held.get(name)
        # If the database was swapped by hand, the file knows of later events than it does.
        if is_followed or not before or before.time <= event.time:
            kept.held[name] = Held(event=event.hash, time=event.time, rights=sorted(rights_of(name)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _purged_by(event: Event) -> Iterator[tuple[str, Purge]]:
    if project := Project.objects.filter(key=event.ref).first():
        former = FormerRef.objects.filter(record__project=project).values_list("ref", flat=True)
        others = Project.objects.filter(key__in={ref.partition("-")[0] for ref in former}).exclude(pk=project.pk)
        moved_from = list(others.values_list("uuid", flat=True))
        yield str(project.uuid), Purge(time=event.time, project=project.uuid, moved_from=moved_from)
    for record in Record.objects.brief().filter(pk__in=records_named([event.ref]).values()):
        if "entry" not in event.facts:
            yield str(record.uuid), Purge(time=event.time, record=record.uuid)
        for entry in record.entries.filter(number=event.facts.get("entry", 0)):
            purge = Purge(time=event.time, record=record.uuid, entry=entry.number, entry_written_at=entry.created_at)
            yield f"{record.uuid} {entry.number} {entry.created_at.isoformat()}", purge


def name_of(holder: Actor | Channel | Credential | Runner) -> str:
    if isinstance(holder, Channel):
        return f"channel {holder.uuid.hex}"
    if isinstance(holder, Credential):
        return f"credential {holder.person_id} {holder.name}"
    if isinstance(holder, Runner):
        return f"runner {holder.uuid}"
    return f"actor {holder.name}"


def _named_by(event: Event) -> Iterator[str]:
    facts = event.facts
    if event.kind.startswith("channel_"):
        yield f"channel {facts['key']}"
        return
    if event.kind == "workspaces_configured":
        yield SETTINGS
    names = [facts.get("agent"), facts.get("user"), facts.get("holder"), *facts.get("disallowed", ())]
    yield from map(name_of, Actor.objects.filter(name__in=list(filter(None, names))))
    if credential := workspace_refs.number_in("CRED", facts.get("credential", "")):
        yield from map(name_of, Credential.objects.filter(pk=credential))
    if runner := workspace_refs.number_in("RN", facts.get("runner", "")):
        yield from map(name_of, Runner.objects.filter(pk=runner))
    if event.kind.startswith(("user_", "role_")):
        # These lose what their person loses, and may have no events of their own.
        for table in (Actor, Credential, Runner):
            yield from map(name_of, table.objects.filter(person__name=facts.get("user", "")))


def rights_of(name: str) -> set[str]:
    """A holder's rights as the store has them now. Each is a phrase, so that two moments compare as sets."""
    match name.split():
        case ["actor", actor]:
            return set(_of_an_actor(Actor.objects.get(name=actor)))
        case ["credential", person, credential]:
            live = Credential.objects.filter(person__name=person, name=credential).exclude(sealed="")
            return {right for one in live for right in _of_a_credential(one)}
        case ["channel", uuid]:
            return {"active"} if Channel.objects.filter(uuid=uuid).exists() else set()
        case ["runner", uuid]:
            return set(_of_a_runner(Runner.objects.get(uuid=uuid)))
    return {json.dumps(one.value, sort_keys=True) for one in Setting.objects.filter(name="workspaces")}


def of_a_token(token: Token) -> str:
    return f"token {_digest(token.digest)}"


def of_a_password(actor: Actor) -> str:
    return f"password {_digest(actor.password)}"


def _of_an_actor(actor: Actor) -> Iterator[str]:
    if actor.person_id:
        yield f"agent of {actor.person_id}"
    if not actor.is_active:
        return
    yield "active"
    if actor.reads_all:
        yield "read all"
    if actor.executes:
        yield "exec"
    if actor.dispatches:
        yield "dispatch"
    if actor.has_usable_password():
        yield of_a_password(actor)
    yield from map(of_a_token, actor.tokens.exclude(purpose=Token.Purpose.SIGN_IN))
    for grant in actor.grants.all():
        yield f"read {grant.project_id}"
        if grant.writes:
            yield f"write {grant.project_id}"
        if grant.administers:
            yield f"admin {grant.project_id}"
    yield from map(name_of, actor.credentials.all())
    yield from map(name_of, actor.runners.all())


def _of_a_credential(credential: Credential) -> Iterator[str]:
    """Name a credential's secret by the event that gave it, since sealing it again changes every byte."""
    changes = Event.objects.filter(kind__startswith="credential_", facts__credential=credential.ref)
    for event in changes.order_by("-number"):
        if event.kind == "credential_added" or "secret" in event.facts.get("fields", ()):
            yield f"secret {event.hash}"
            return


def _of_a_runner(runner: Runner) -> Iterator[str]:
    if runner.state == "revoked":
        return
    yield "active"
    if runner.digest:
        yield f"machine {_digest(runner.digest)}"
