"""Editing a workspace's file in place. The runner does it, since the server never sees a secret that is in a file."""

import hashlib

from afterchat.content import file_edits
from afterchat.domain import limits
from afterchat.errors import Refused, TooLarge
from afterchat.runner.helper_files import PIECE
from afterchat.runner.pipe import Pipe, Said
from afterchat.schemas.runners import Order

_ATTEMPTS = 3


def edit(pipe: Pipe, order: Order, secrets: list[bytes]) -> Said:
    """Make the edit, and give the facts of it. If a command changes the file meanwhile, it is made to that version."""
    for _ in range(_ATTEMPTS):
        path, content = _read(pipe, order.path)
        done = file_edits.edited(content, order.old_text, order.text, secrets)
        is_changed = done.content != content
        if not is_changed or _write(pipe, order.path, done.content, hashlib.sha256(content).hexdigest()):
            facts = {"size": len(done.content), "lines": done.lines, "encoding": done.encoding}
            return facts | {"path": path, "replaced": is_changed}
    raise Refused("a running command keeps changing it. Wait for that, or cancel it")


def _read(pipe: Pipe, path: str) -> tuple[object, bytes]:
    content = b""
    while True:
        answer, piece = pipe.ask("read", path=path, offset=len(content))
        content += piece
        if "is_folder" in answer:
            raise Refused("it is a folder. Name a file in it")
        if max(len(content), answer["size"]) > limits.INLINE_BYTES:
            raise TooLarge(f"it is over the limit of {limits.in_words(limits.INLINE_BYTES)}. Edit it with a command")
        if len(piece) < PIECE:
            return answer["path"], content


def _write(pipe: Pipe, path: str, content: bytes, digest: str) -> bool:
    for at in range(0, len(content) or 1, PIECE):
        ends = {"is_first": at == 0, "is_last": at + PIECE >= len(content)}
        answer, _ = pipe.ask("write", content[at : at + PIECE], path=path, if_digest=digest, **ends)
    return "has_changed" not in answer
