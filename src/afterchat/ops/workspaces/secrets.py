"""The secrets that a workspace holds, and taking one back.

`Workspace.sealed` has a binding for each credential in `Workspace.bound`, in the same order. After those come the
secrets that were taken back: a copy may lie in a file, so they are still masked.
"""

import json
from collections.abc import Iterable

from django.db.models import Q

from afterchat.domain import workspace_refs
from afterchat.schemas.credentials import BoundCredential
from afterchat.schemas.runners import Binding
from afterchat.store import sealing
from afterchat.store.models import Credential, Workspace


def bindings(workspace: Workspace) -> list[Binding]:
    return [Binding(**one) for one in json.loads(sealing.unseal(workspace.sealed))] if workspace.sealed else []


def sealed(given: Iterable[Binding]) -> str:
    rows = [one.model_dump() for one in given]
    return sealing.seal(json.dumps(rows).encode()) if rows else ""


def binding_of(credential: Credential) -> Binding:
    secret = sealing.unseal(credential.sealed)
    git = {"git": credential.git, "git_user": credential.git_user}
    return Binding(env=credential.env, path=credential.path, mode=int(credential.mode, 8), hex=secret.hex(), **git)


def bound(credential: Credential) -> BoundCredential:
    file = {"file": credential.path, "mode": credential.mode} if credential.path else {"file": None, "mode": None}
    git = {"git": credential.git or None, "git_user": credential.git_user or None}
    return BoundCredential(ref=credential.ref, name=credential.name, env=credential.env or None, **file, **git)


def _numbers(workspace: Workspace) -> list[int]:
    return [workspace_refs.number_in("CRED", one["ref"]) or 0 for one in workspace.bound]


def _stored(workspace: Workspace) -> list[Credential]:
    return list(Credential.objects.filter(pk__in=_numbers(workspace)).exclude(sealed=""))


def allowed(workspace: Workspace) -> dict[str, Credential]:
    """Find the workspace's credentials that its creator may still use, by their refs."""
    name = workspace.creator_id
    usable = Credential.objects.filter(Q(person__name=name) | Q(allowed__name=name)).exclude(sealed="")
    return {one.ref: one for one in usable.filter(pk__in=_numbers(workspace))}


def renew(workspace: Workspace) -> bool:
    """Give a live workspace its credentials as they are now. Returns whether its runner must be told."""
    before = bindings(workspace)
    current = allowed(workspace)
    by_place: dict[str, Credential] = {}
    for credential in (current[one["ref"]] for one in workspace.bound if one["ref"] in current):
        by_place.setdefault(credential.place, credential)
    now = [binding_of(one) for one in by_place.values()]
    if now == before[: len(workspace.bound)]:
        return False
    workspace.bound = [bound(one).model_dump() for one in by_place.values()]
    workspace.sealed = sealed([*now, *_only_masked(before, unless=now)])
    workspace.save(update_fields=["bound", "sealed"])
    return True


def _only_masked(given: Iterable[Binding], unless: Iterable[Binding] = ()) -> list[Binding]:
    return [Binding(hex=secret) for secret in sorted({one.hex for one in given} - {one.hex for one in unless})]


def at_the_end(workspace: Workspace) -> str:
    """Seal what must stay until the work is kept: the secrets that no credential has, and so nothing else knows."""
    return sealed(_only_masked(bindings(workspace), unless=map(binding_of, _stored(workspace))))


def to_mask(workspace: Workspace) -> list[Binding]:
    """List every secret that a workspace had before it ended."""
    return _only_masked([*bindings(workspace), *map(binding_of, _stored(workspace))])


def remember(workspace: Workspace, credential: Credential) -> None:
    """Keep a credential's secret before it changes, for an ended workspace whose work must still be searched for it."""
    workspace.bound = [one for one in workspace.bound if one["ref"] != credential.ref]
    workspace.sealed = sealed(_only_masked([*bindings(workspace), binding_of(credential)]))
    workspace.save(update_fields=["bound", "sealed"])
