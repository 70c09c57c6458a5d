"""Downloads, and the signed links that let a browser or curl move bytes without a token."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from django.core import signing
from django.utils import timezone

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.uploads import Download
from afterchat.errors import Unauthorized
from afterchat.ops.core import keys, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.file_contents import members
from afterchat.schemas.files import NewFile, SignDownload, SignedLink, file_name
from afterchat.store import blobs
from afterchat.store.models import Actor, SigningKey

_MINUTES = limits.SIGNED_LINK_S // 60


@contextmanager
def download(caller: Caller, ref: str) -> Iterator[Download]:
    """Give a file's or a member's bytes, at a path that lasts as long as the block."""
    record, part = members.whole(rights(caller), ref)
    if not part:
        yield Download(members.bytes_of(record, None, Path()), record.title, record.file.media_type, record.file.sha256)
        return
    with blobs.scratch() as folder:
        version = f"{record.file.sha256}-{part.entry}"
        yield Download(members.bytes_of(record, part, folder), file_name(part.name), part.media_type, version)


def sign_download(caller: Caller, args: SignDownload) -> SignedLink:
    """Make a link that downloads a file or an archive's member without a token, for 15 minutes.

    The link can be used many times, and acts as the caller. It stops working if the caller loses access, or if the
    token or sign-in that made it ends. Over HTTP, `read_file` with only a `ref` also returns such a link.
    """
    record, part = members.whole(rights(caller), args.ref)
    return download_link(caller, members.ref_of(record, part) if part else record.ref)


def sign_upload(caller: Caller, args: NewFile) -> SignedLink:
    """Make a link that stores the body of a PUT as this file, without a token, for 15 minutes.

    It ends as a link from `sign_download` does. The upload answers in plain text, unless `Accept` asks for JSON.
    """
    project = lookup.project_to_write(rights(caller), args.project)
    return _link(caller, "upload", args.model_dump(include=set(NewFile.model_fields)) | {"project": project.key})


def download_link(caller: Caller, ref: str) -> SignedLink:
    return _link(caller, "download", {"ref": ref})


def instead_of_a_path(may: Rights, args: NewFile, path: str) -> str:
    if may.executes and path.startswith("/workspace/"):
        return "For a workspace's file, pass source in place of path, as in WS-2:a.log."
    if not may.caller.server:
        return "path is read by `afterchat file add` and by `afterchat mcp`. Use one of those, or pass text or base64."
    link = sign_upload(may.caller, args.model_copy(update={"name": args.name or file_name(path) or None}))
    return (
        "This server is reached over HTTP, and cannot see your files. Pass text, base64 or url. Or, with a shell, run "
        f"this within {_MINUTES} minutes; it answers with the new file's ref:\n"
        f"curl -sS -T {shlex.quote(path if path[0] != '-' else f'./{path}')} {shlex.quote(link.url)}"
    )


def _signer(purpose: str) -> signing.TimestampSigner:
    return signing.TimestampSigner(key=SigningKey.objects.get().secret, salt=purpose, sep=".", fallback_keys=[])


def _revocation_mark(actor: str) -> str:
    """Give a mark that changes when the actor is revoked, so that a name which comes back does not revive its links."""
    stored = Actor.objects.filter(name=actor).values_list("password", flat=True).first()
    return _signer("era").signature(stored or "")[:8]


def _link(caller: Caller, purpose: str, arguments: dict[str, Any]) -> SignedLink:
    given = {name: one for name, one in arguments.items() if one}
    key = caller.key or keys.held_by(caller.actor)
    signed = _signer(purpose).sign_object(
        [caller.actor, _revocation_mark(caller.actor), key, caller.allows_secrets, given]
    )
    return SignedLink(
        url=f"{caller.server or ''}/api/{purpose}s/{quote(signed)}",
        expires_at=timezone.now() + timedelta(seconds=limits.SIGNED_LINK_S),
    )


def signed_for(purpose: str, signed: str) -> tuple[Caller, dict[str, Any]]:
    """Check a link, and give its maker and its arguments. The maker's rights are asked again at each use."""
    try:
        actor, *made_under, arguments = _signer(purpose).unsign_object(signed, max_age=limits.SIGNED_LINK_S)
    except signing.SignatureExpired:
        raise Unauthorized(f"This link has expired: one lasts {_MINUTES} minutes. Ask for a new one.") from None
    except signing.BadSignature:
        raise Unauthorized("This link is not valid. Copy it whole, or ask for a new one.") from None
    match made_under:
        case [era, key, allows_secrets] if era == _revocation_mark(actor) and keys.works(key):
            return Caller(actor, "", key=key, allows_secrets=allows_secrets), arguments
    raise Unauthorized(
        "This link is no longer valid: whoever made it has been revoked, or their token or sign-in has ended. "
        "Ask for a new one."
    )
