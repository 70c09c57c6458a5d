"""Secrets that can be written and bound, and never read back."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.db.models import Q, QuerySet

from afterchat import config
from afterchat.content import masking
from afterchat.domain import limits, workspace_refs
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Conflict, Forbidden, Invalid, NotFound, Refused
from afterchat.messages import Arg, say
from afterchat.ops.core import channels
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.workspaces import ending, runners, secrets
from afterchat.schemas.credentials import (
    AddCredential,
    CredentialOut,
    RemoveCredential,
    Rotated,
    RotateKey,
    UpdateCredential,
    WithASecret,
)
from afterchat.store import sealing
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Actor, Channel, Credential, Job, Workspace


def add_credential(caller: Caller, args: AddCredential) -> CredentialOut:
    """Store a secret that workspaces receive as a git login, an environment variable or a file.

    The credential belongs to the person who adds it. Allowed agents see only its name and description. The secret is
    masked in output, commands, errors and files that are read or saved, also in its URL, JSON and base64 forms.
    """
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("add a credential")
        if _live().filter(person__name=caller.actor, name=args.name).exists():
            raise Conflict(
                f"You have a credential named {args.name}. `afterchat credential set {args.name}` changes it."
            )
        credential = Credential(name=args.name, person_id=caller.actor)
        _save(write, may, credential, args, "credential_added")
        return described(may, credential, write.notices)


def update_credential(caller: Caller, args: UpdateCredential) -> CredentialOut:
    """Replace a credential's secret, or change how commands receive it and which agents may use it.

    Running workspaces that have the old secret lose it: their processes are ended, and their files stay.
    """
    if args.model_fields_set == {"name"}:
        raise Invalid("Name what to change: the secret, git, env, file, mode, description, allow or disallow.")
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("change a credential")
        credential = find(may, args.name)
        ending.before_a_change_of(credential)
        _save(write, may, credential, args, "credential_updated", args.disallow)
        _pass_on(write, credential)
        return described(may, credential, write.notices)


def remove_credential(caller: Caller, args: RemoveCredential) -> CredentialOut:
    """Erase a credential, and end the processes of the workspaces that have it.

    A copy that a command made works until you revoke the secret where it was issued. PostgreSQL keeps the deleted,
    encrypted value on disk until it reuses the space.
    """
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("remove a credential")
        credential = find(may, args.name)
        erase(write, credential)
        return described(may, credential, write.notices)


def rotate_key(caller: Caller, args: RotateKey) -> Rotated:
    """Encrypt all secrets again with a new key. Only the owner may.

    The previous key stays in the key file until the next rotation. Every process on the store needs the same key file.
    """
    with writing(caller) as write:
        rights(caller).require_owner("change the key for credentials")
        counts = {"credentials": _live().count(), "workspaces": ending.live().count()}
        if args.lost:
            if sealing.has_key():
                state = f"The key in {config.key_file()} is not lost"
                raise Refused(say("{}. Leave {} out, to keep the credentials.", state, Arg("lost")))
            for workspace in ending.live():
                ending.end(write, workspace, "destroyed")
            for rescue in ending.rescues():
                ending.lose_secrets(rescue)
            for credential in _live():
                erase(write, credential)
            for channel in Channel.objects.all():
                channels.erase(write, channel)
        else:
            sealing.require_key()
        sealing.add_key(afresh=args.lost)
        models: list[Any] = [Credential, Workspace, Job, Channel]
        for model in models:
            for pk, sealed in model.objects.exclude(sealed="").values_list("pk", "sealed"):
                model.objects.filter(pk=pk, sealed=sealed).update(sealed=sealing.seal(sealing.unseal(sealed)))
        sealing.prove_key()
        write.event("key_rotated")
    with writing(caller):
        sealing.drop_old_keys()
    return Rotated(key_file=str(config.key_file()), lost=args.lost, **counts)


def _pass_on(write: Write, credential: Credential) -> None:
    """Pass a credential's change on to the live workspaces that have it."""
    having = [one for one in ending.live().order_by("pk") if any(its["ref"] == credential.ref for its in one.bound)]
    changed = [one for one in having if ending.renew_credentials(write, one)]
    if changed:
        named = ", ".join(one.ref for one in changed[:50])
        write.notices.append(f"The change reaches {named}: the processes there are ended, and the files stay.")
    if waiting := [one.ref for one in changed if not runners.is_online(one.runner)]:
        write.notices.append(f"The runner of {', '.join(waiting[:50])} is offline, and does that when it is back.")


def _live() -> QuerySet[Credential]:
    return Credential.objects.exclude(sealed="")


def usable(may: Rights) -> QuerySet[Credential]:
    theirs = _live().filter(person__name=may.person).order_by("pk")
    return theirs if may.is_person else theirs.filter(allowed__name=may.caller.actor)


def find(may: Rights, text: str) -> Credential:
    number = workspace_refs.number_in("CRED", text)
    named = Q(pk=number) if number else Q(name=text.strip().lower())
    if found := usable(may).filter(named).first():
        return found
    by_variable = usable(may).filter(env=text.strip().removeprefix("$")).exclude(env="")[:2]
    if len(by_variable) == 1:
        return by_variable[0]
    choices = ", ".join(usable(may).values_list("name", flat=True)[:40]) or "none"
    allow = f"Your person can allow one with `afterchat credential set NAME --allow {may.caller.actor}`"
    how = "`afterchat credential add` adds one" if may.is_person else allow
    # What is given in its place may be the secret itself.
    shown = f" {quoted(text)}" if len(text) < 20 else " of that name"
    raise NotFound(f"You have no credential{shown}. You have: {choices}. {how}.")


def _secret(args: WithASecret) -> bytes | None:
    if not args.secret_base64:
        return args.secret.encode() if args.secret else None
    try:
        return base64.b64decode(args.secret_base64, validate=True)
    except ValueError:
        raise Invalid("secret_base64 is not valid base64.") from None


def _for_a_variable(secret: bytes) -> bytes:
    """Strip what `echo` or an editor has put around the secret."""
    is_wide = secret.startswith((b"\xff\xfe", b"\xfe\xff"))
    with suppress(UnicodeError):
        text = secret.decode("utf-16" if is_wide else "utf-8-sig")
        if "\0" not in text:
            return text.strip("\r\n").encode()
    raise Invalid("A variable can hold only text in UTF-8. Keep this secret as a file.")


def _for_git(secret: bytes) -> bytes:
    token = _for_a_variable(secret).strip()
    if len(token.splitlines()) > 1:
        raise Invalid("Git takes a token or a password of one line. Keep an ssh key as a file, in '~/.ssh/'.")
    return token


def _set_place(credential: Credential, args: WithASecret) -> None:
    if args.env or args.file or args.git:
        credential.env = args.env or ""
        credential.path = args.file or ""
        credential.git = args.git or ""
        credential.git_user = ""
    if args.git_user and not credential.git:
        raise Invalid(say("{} goes with {}, which names the host.", Arg("git_user"), Arg("git")))
    credential.git_user = args.git_user or credential.git_user
    credential.mode = args.mode or credential.mode


def _save(
    write: Write, may: Rights, credential: Credential, args: WithASecret, kind: str, disallow: Iterable[str] = ()
) -> None:
    _set_place(credential, args)
    credential.updated_at = write.now
    credential.description = args.description or credential.description
    sealing.require_key()
    secret = _secret(args)
    if secret is None:
        secret = sealing.unseal(credential.sealed)
    if credential.env:
        secret = _for_a_variable(secret)
    if credential.git:
        secret = _for_git(secret)
    if not masking.SHORTEST <= len(secret.strip()) <= len(secret) <= limits.SECRET_BYTES:
        raise Invalid(f"A secret must be {masking.SHORTEST} bytes to 64 KB long. A shorter one cannot be masked.")
    if credential.git and secret.lower() in (credential.git.encode(), credential.git_user.lower().encode()):
        raise Invalid("The host and the user name are shown to others, so neither may be the secret.")
    credential.description = masking.masked(credential.description, [secret])
    credential.sealed = sealing.seal(secret)
    credential.save()
    allowed = [_agent(may, name) for name in args.allow]
    credential.allowed.add(*allowed)
    credential.allowed.remove(*(_agent(may, name) for name in disallow))
    for agent in (one for one in allowed if not one.executes):
        write.notices.append(f"To use it, {agent.name} also needs `afterchat agent grant {agent.name} --exec`.")
    changed = {name.removesuffix("_base64") for name in args.model_fields_set} - {"name", "allow", "disallow"}
    write.event(kind, credential=credential.ref, fields=sorted(changed), allowed=args.allow, disallowed=list(disallow))


def _agent(may: Rights, name: str) -> Actor:
    if not (agent := Actor.objects.filter(name=name, person__name=may.person, is_active=True).first()):
        raise NotFound(f"You have no agent named {name}. `afterchat agent list` shows them, and `agent add` adds one.")
    return agent


def erase(write: Write, credential: Credential) -> None:
    ending.before_a_change_of(credential)
    credential.sealed = ""
    credential.updated_at = write.now
    credential.save()
    credential.allowed.clear()
    write.event("credential_removed", credential=credential.ref)
    _pass_on(write, credential)


def granted(may: Rights, agent: Actor, names: list[str]) -> list[Credential]:
    """Find the credentials that a person names in an agent's rights."""
    if names and agent.person_id != may.person:
        raise Forbidden(f"Only {agent.person_id} can say which of their credentials {agent.name} may use.")
    return [find(may, name) for name in names]


def described(may: Rights, credential: Credential, notices: Iterable[str] = ()) -> CredentialOut:
    allowed = sorted(credential.allowed.values_list("name", flat=True)) if may.is_person else [may.caller.actor]
    return CredentialOut(
        **secrets.bound(credential).model_dump(),
        person=credential.person_id,
        description=credential.description,
        allowed=allowed,
        updated_at=credential.updated_at,
        removed=not credential.sealed,
        notices=list(notices),
    )
