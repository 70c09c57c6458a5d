"""Reading, writing and editing a workspace's files. The server never sees a secret that is in one."""

import hashlib
from contextlib import suppress
from functools import partial

from afterchat.content import file_edits, leaks
from afterchat.content.masking import MASK, masked
from afterchat.content.split_masking import SplitMasker
from afterchat.domain import limits
from afterchat.errors import NotFound, Refused, TooLarge
from afterchat.runner.helper_files import PIECE
from afterchat.runner.link import Link
from afterchat.runner.pipe import Pipe
from afterchat.schemas.runners import Ending, Order, Report

_EDIT_ATTEMPTS = 3


def read(pipe: Pipe, link: Link, order: Order, secrets: list[bytes]) -> Ending:
    masker = SplitMasker(secrets, wraps=False)
    offset = sent = 0
    while True:
        answer, piece = pipe.ask("read", path=order.path, offset=offset)
        offset += len(piece)
        if max(offset, answer["size"]) > order.most_bytes:
            most = limits.in_words(order.most_bytes)
            raise TooLarge(f"it is over the limit of {most}. Take a part of it with a command")
        is_last = len(piece) < PIECE
        if data := masker.feed(piece) + (masker.rest() if is_last else b""):
            if not link.report(Report(job=order.job, offset=sent, data=data)):
                raise Refused("nobody waits for it")
            sent += len(data)
        if is_last:
            facts = {"is_folder": "is_folder" in answer, "is_masked": masker.has_masked}
            return Ending(facts=facts | {"path": _plain(answer["path"], secrets)})


def write(pipe: Pipe, link: Link, order: Order, secrets: list[bytes]) -> Ending:
    if (order.only_if_new or MASK.decode() in order.text) and (content := _start_of(pipe, order.path)) is not None:
        if order.only_if_new:
            raise Refused("the user has a file of that name. To replace it, write that file afterwards")
        if _would_lose_a_secret(content, order.text, secrets):
            raise Refused("it holds a secret that was shown as ***, and would lose it. Edit it with a command")
    write_piece = partial(pipe.ask, "write", path=order.path)
    is_first = True
    if order.source:
        for piece in link.bytes_for(order.job, PIECE):
            write_piece(piece, is_first=is_first, is_last=False)
            is_first = False
    answer, _ = write_piece(order.text.encode(), is_first=is_first, is_last=True)
    facts = {"size": int(answer["size"]), "replaced": bool(answer["replaced"])}
    return Ending(facts=facts | {"path": _plain(answer["path"], secrets)})


def edit(pipe: Pipe, order: Order, secrets: list[bytes]) -> Ending:
    """Make the edit. If a command changes the file meanwhile, it is made to that version."""
    for _ in range(_EDIT_ATTEMPTS):
        path, content = _whole(pipe, order.path)
        done = file_edits.edited(content, order.old_text, order.text, secrets)
        is_changed = done.content != content
        if not is_changed or _replace(pipe, order.path, done.content, hashlib.sha256(content).hexdigest()):
            facts = {"size": len(done.content), "lines": done.lines, "encoding": done.encoding}
            return Ending(facts=facts | {"path": _plain(path, secrets), "replaced": is_changed})
    raise Refused("a running command keeps changing it. Wait for that, or cancel it")


def _start_of(pipe: Pipe, path: str) -> bytes | None:
    with suppress(NotFound):
        return pipe.ask("read", path=path, offset=0)[1]
    return None


def _would_lose_a_secret(content: bytes, replacement: str, secrets: list[bytes]) -> bool:
    masker = SplitMasker(secrets, wraps=False)
    if masker.feed(content) + masker.rest() != content:
        return True
    # A command's output shows a token as ***, though reading the file does not.
    encoded = replacement.encode(errors="replace")
    is_dropped = any(content[start:stop] not in encoded for start, stop in leaks.spans_in_output(content))
    return is_dropped and encoded.count(MASK) > content.count(MASK)


def _plain(path: object, secrets: list[bytes]) -> str:
    return masked(str(path)[: limits.REF_CHARS], secrets)


def _whole(pipe: Pipe, path: str) -> tuple[object, bytes]:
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


def _replace(pipe: Pipe, path: str, content: bytes, digest: str) -> bool:
    for at in range(0, len(content) or 1, PIECE):
        ends = {"is_first": at == 0, "is_last": at + PIECE >= len(content)}
        answer, _ = pipe.ask("write", content[at : at + PIECE], path=path, if_digest=digest, **ends)
    return "has_changed" not in answer
