"""Encrypting what the database must hold and must not give away. The key is in a file, and never in the database."""

from contextlib import suppress
from typing import TYPE_CHECKING

from afterchat import config
from afterchat.errors import Unavailable
from afterchat.store.models import Setting
from afterchat.system import disk

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

# Something that is sealed with the store's key, by which a process knows whether it has that one.
PROOF = "key_proof"


def _wrong_key() -> Unavailable:
    return Unavailable(
        f"This store's secrets are encrypted with a key that is not in {config.key_file()}. Put that file back, or "
        "name it in AFTERCHAT_KEY_FILE. If it is lost, `afterchat credential rotate-key --lost` makes a new key."
    )


def _keys_in(file: bytes) -> list[bytes]:
    lines = file.removeprefix(b"\xef\xbb\xbf").splitlines()
    return [line.strip() for line in lines if line.strip() and not line.startswith(b"#")]


def _keys() -> list[bytes]:
    """The keys in the key file, the newest first."""
    try:
        return _keys_in(config.key_file().read_bytes())
    except FileNotFoundError:
        return []


def _cipher() -> "MultiFernet":
    from cryptography.fernet import Fernet, MultiFernet

    try:
        return MultiFernet([Fernet(key) for key in _keys()])
    except ValueError:
        raise _wrong_key() from None


def require_key() -> None:
    """Check the store's key, or make its first. Call it while writing, before anything is first sealed."""
    if proof := Setting.objects.filter(name=PROOF).first():
        unseal(proof.value)
        return
    if not _keys():
        add_key()
    prove_key()


def prove_key() -> None:
    Setting.objects.update_or_create(name=PROOF, defaults={"value": seal(b"")})


def has_key() -> bool:
    with suppress(Unavailable):
        proof = Setting.objects.filter(name=PROOF).first()
        return not proof or unseal(proof.value) == b""
    return False


def seal(plain: bytes) -> str:
    return _cipher().encrypt(plain).decode()


def unseal(sealed: str) -> bytes:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(sealed)
    except InvalidToken:
        raise _wrong_key() from None


def add_key(*, afresh: bool = False) -> None:
    """Add a new key. The old ones stay until all is sealed again, so that a crash between the two loses nothing."""
    from cryptography.fernet import Fernet

    _write([Fernet.generate_key(), *([] if afresh else _keys())])


def adopt(file: bytes) -> None:
    """Put a backup's keys before those that are here."""
    _write(list(dict.fromkeys([*_keys_in(file), *_keys()])))


def drop_old_keys() -> None:
    """Keep only the two newest keys. The second is for a command that was just sealed, and is not yet stored."""
    _write(_keys()[:2])


def _write(keys: list[bytes]) -> None:
    heading = b"# Afterchat's keys for credentials, the newest first.\n"
    disk.write_private(config.key_file().resolve(), heading + b"".join(key + b"\n" for key in keys))
