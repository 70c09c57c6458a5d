"""Giving a file its text: at its creation, or later for one that took too long or that a better reader can reread."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from django.db import DatabaseError
from django.db.models import QuerySet

from afterchat.content import isolated, media, text
from afterchat.content.survey import VERSION, Extracted
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Unavailable
from afterchat.messages import Arg, say
from afterchat.ops.file_contents import screening
from afterchat.ops.indexing.repair import UPKEEP
from afterchat.store import blobs, checked_bytes, engine
from afterchat.store.index import writer
from afterchat.store.ledger import writing
from afterchat.store.models import File, Part, Record

IN_A_CALL_S = 20
_MOST_NAMED = 5


def staged_text(found: Extracted | None, path: Path) -> list[blobs.Staged]:
    return [blobs.Staged(path, found.sha256, found.size)] if found and found.sha256 and found.size else []


def keep_if_dropped(needed: Iterable[blobs.Staged]) -> None:
    """Store again what a purge of the same bytes has taken meanwhile. Call it inside `writing`."""
    for staged in needed:
        if not blobs.has(staged.sha256, staged.size):
            blobs.keep(staged)


def drop_unused(caller: Caller, *digests: str) -> None:
    # This tidies up after a failure, and must not hide that one behind its own.
    with suppress(AfterchatError, DatabaseError, OSError), engine.unless_busy(), writing(caller):
        blobs.drop_unused(*digests)


def clear_abandoned() -> None:
    if folders := blobs.abandoned():
        with writing(UPKEEP):
            blobs.clear(folders)


def apply(file: File, found: Extracted) -> None:
    """Give the file its extracted text. Call it inside `writing`, once the text's bytes are kept."""
    # The smallest members come first, so that one huge log does not take meaning from the README beside it.
    left = limits.MEANING_BYTES
    by_meaning = {}
    for number, part in sorted(enumerate(found.parts), key=lambda pair: pair[1].end - pair[1].start):
        by_meaning[number] = min(part.end - part.start, left)
        left -= by_meaning[number]
    file.media_type = found.media_type
    file.why_no_text = found.why_no_text
    file.extractor = VERSION
    file.text_sha256 = (found.sha256 or file.sha256) if found.size else ""
    file.text_size = found.size
    file.meaning_size = limits.MEANING_BYTES - left
    file.marks = text.packed(found.marks)
    file.members = sum(bool(part.name) for part in found.parts)
    file.save()
    file.parts.all().delete()
    Part.objects.bulk_create(
        Part(file=file, number=n, meaning_end=part.start + by_meaning[n], lines_before=before, lines=own, **vars(part))
        for n, (part, (before, own)) in enumerate(zip(found.parts, found.lines, strict=True))
    )
    writer.start_text_again(file.record)


def notices(record: Record, found: Extracted, stated: str) -> list[str]:
    # An Office file that is cut short is still a zip at its start.
    is_cut = bool(found.why_no_text) and found.media_type == media.ZIP and media.by_name(record.title) in media.OFFICE
    mislabel = media.mislabel(record.title, found.media_type)
    said = [mislabel] if mislabel and not is_cut else []
    if stated and len(found.parts) == 1 and (used := found.parts[0].encoding) and not used.startswith(stated):
        said.append(f"The file is read as {used}, since its bytes cannot be {stated}.")
    code_pages = {part.encoding for part in found.parts if part.name and not part.encoding.startswith("utf")} - {""}
    if code_pages and not stated:
        guessed = f"Members that are not Unicode are read as {', '.join(sorted(code_pages))}"
        said.append(say("{} (if that is wrong, store it again with {}).", guessed, Arg("encoding")))
    unread = [part for part in found.parts if part.name and part.why_no_text]
    # Those that are refused matter more than the pictures.
    unread.sort(key=lambda part: (part.entry is not None, part.media_type in media.PICTURES))
    for part in unread[:_MOST_NAMED]:
        said.append(f"The member {part.name[:200]!r} has no text: {part.why_no_text}.")
    if len(unread) > _MOST_NAMED:
        said.append(f"{len(unread) - _MOST_NAMED:,} more members have none; reading {record.ref} lists them.")
    return said


def due() -> QuerySet[File]:
    return File.objects.filter(extractor__lt=VERSION, cited=False)


def again(pk: int, seconds: float = limits.EXTRACTION_S, *, if_due: bool = True) -> bool:
    """Extract a stored file's text. False if another process is at it, or if it needs more time."""
    with engine.lock_if_free(f"extracting-{pk % 16}") as ours:
        if not ours:
            return False
        files = due() if if_due else File.objects
        if not (file := files.select_related("record").filter(pk=pk).first()):
            return True
        with blobs.scratch() as folder:
            source = checked_bytes.path(file.sha256, file.size, file.record.ref)
            # By its first name, so that a rename never changes how it is read.
            name = file.record.revisions.get(number=1).changes.get("title", "")
            found = isolated.extract(source, folder / "text", name, file.media_type, file.stated_encoding, seconds)
            if found:
                if not file.extractor:
                    screening.mask_late_text(found, folder / "text")
                _replace(pk, found, staged_text(found, folder / "text"))
        return found is not None


def _replace(pk: int, found: Extracted, needed: list[blobs.Staged]) -> None:
    for staged in needed:
        blobs.keep(staged)
    former = ""
    with writing(UPKEEP):
        keep_if_dropped(needed)
        if (file := File.objects.filter(pk=pk).first()) and not file.cited:
            former = file.text_sha256
            if found.media_type == media.BINARY:
                found.media_type = file.media_type
            is_same = bool(former) and former == (found.sha256 or file.sha256)
            is_worse = bool(found.why_no_text) and file.parts.exists()
            if is_worse or (is_same and file.extractor == VERSION):
                File.objects.filter(pk=pk).update(extractor=VERSION)
            else:
                apply(file, found)
    drop_unused(UPKEEP, former, *(staged.sha256 for staged in needed))


def with_text(record: Record) -> File:
    """Give the file, and first make its text if that is waiting or lost. Call it outside `writing`."""
    file = record.file
    if file.extractor and not is_lost(file):
        return file
    is_done = again(file.pk, IN_A_CALL_S, if_due=not file.extractor)
    file = File.objects.get(pk=file.pk)
    if is_lost(file):
        advice = "Run `afterchat reindex`."
        if is_done:
            path = f"files/{file.text_sha256[:2]}/{file.text_sha256}"
            advice = f"It is cited, and reading the file again gives other words. Put {path} back from a backup."
        raise Unavailable(f"The text of {record.ref} is missing from the data folder. {advice}")
    record.file = file
    return file


def is_lost(file: File) -> bool:
    return bool(file.text_size) and not checked_bytes.has(file.text_sha256, file.text_size)
