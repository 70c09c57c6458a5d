"""The ledger's canonical encoding. Stored hashes depend on every byte of it: add an encoding, never change one."""

import hashlib
import json
import secrets
from datetime import UTC

from afterchat.store.models import Event

ENCODING = 1
_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=True, allow_nan=False)


def canonical(value: object) -> bytes:
    return _JSON.encode(value).encode()


def new_salt() -> str:
    return secrets.token_hex(16)


def digest(salt: str, value: object) -> str:
    """A salted digest. Once the salt is erased, it cannot be used to confirm a guess at the value."""
    return hashlib.sha256(salt.encode() + canonical(value)).hexdigest()


def event_hash(event: Event) -> str:
    covered = {
        "encoding": event.encoding,
        "number": event.number,
        "time": event.time.astimezone(UTC).isoformat(timespec="microseconds"),
        "actor": event.actor,
        "as_owner": event.as_owner,
        "kind": event.kind,
        "project": event.project,
        "ref": event.ref,
        "target": event.target,
        "facts": event.facts,
        "git": event.git,
        "digests": event.digests,
        "previous_hash": event.previous_hash,
    }
    return hashlib.sha256(canonical(covered)).hexdigest()
