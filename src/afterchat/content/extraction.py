"""From a file's bytes to its text. This runs in the child process."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from afterchat.content import archives, encodings, media, office, plain, survey
from afterchat.content.pack import Pack, Part
from afterchat.content.survey import Extracted
from afterchat.content.unreadable import OverLimit, Unreadable, reason

_IN_MEMORY = 8 * 1024 * 1024
_OLD_OFFICE = "it is encrypted, or in an old Office format; save it as docx, xlsx or pptx with no password"
_INNER_ARCHIVE = "it is an archive inside an archive; save it as a file of its own to open it"


def extract(source: Path, target: Path, name: str, declared: str, encoding: str, documents: bool) -> Extracted:
    """Write the text to `target`. Without `documents`, an archive's PDFs and Office files are only listed."""
    whole = Part(size=source.stat().st_size, media_type=media.BINARY)
    with source.open("rb") as stream, target.open("wb") as file:
        reader = _Reader(Pack(file), target.parent, encoding, documents)
        try:
            reader.identify(stream, whole, name, declared)
            if whole.encoding and plain.is_stored_as_it_is(stream, whole.size, whole.encoding, whole.media_type):
                whole.end = whole.size
                return survey.of(source, whole.media_type, [whole], is_source=True)
            if archives.is_archive(stream, whole.media_type):
                parts = reader.members(stream, whole.media_type)
            else:
                with reader.pack.writing(whole):
                    reader.read(stream, whole, name)
                parts = [whole]
        except Exception as error:  # noqa: BLE001
            return Extracted(whole.media_type, why_no_text=reason(error))
    return survey.of(target, whole.media_type, parts, is_source=False)


def unpack(source: Path, target: Path, media_type: str, entry: int) -> None:
    with source.open("rb") as stream, target.open("wb") as file:
        for number, member in enumerate(archives.members(stream, media_type, archives.Allowance())):
            if number == entry:
                file.writelines(encodings.pieces(member.open()))
                return
    raise Unreadable("the archive has no such member")


class _Reader:
    def __init__(self, pack: Pack, scratch: Path, encoding: str, documents: bool) -> None:
        self.pack = pack
        self.scratch = scratch
        self.encoding = encoding
        self.documents = documents
        self.allowance = archives.Allowance()

    def identify(self, stream: IO[bytes], part: Part, name: str, declared: str = "") -> None:
        head = stream.read(media.HEAD_BYTES)
        if signed := media.by_signature(head):
            part.media_type = signed
            if signed == media.ZIP:
                part.media_type = office.type_of(ZipFile(stream)) or signed
        elif encoding := encodings.detect(stream, self.encoding):
            part.encoding = encoding
            part.media_type = media.of_text(head.decode(encoding, "replace"), name, declared)
        else:
            part.media_type = media.of_binary(name)

    def members(self, stream: IO[bytes], media_type: str) -> list[Part]:
        parts = []
        for number, member in enumerate(archives.members(stream, media_type, self.allowance)):
            part = Part(member.name, member.size, media.BINARY, entry=None if member.refusal else number)
            parts.append(part)
            try:
                with self.pack.writing(part):
                    if member.refusal:
                        raise Unreadable(member.refusal)
                    with self._seekable(member.open(), member.size) as content:
                        self.identify(content, part, part.name)
                        self.read(content, part, part.name)
            except OverLimit:
                raise
            except Exception as error:  # noqa: BLE001
                part.why_no_text = reason(error)
        if not parts:
            raise Unreadable("it is an archive with nothing in it")
        return parts

    def read(self, stream: IO[bytes], part: Part, name: str) -> None:
        found = part.media_type
        if part.encoding:
            plain.write(self.pack, stream, part.size, part.encoding, found)
        elif archives.is_archive(stream, found):
            raise Unreadable(_INNER_ARCHIVE)
        elif found in media.COMPRESSED:
            self._read_compressed(stream, part, PurePosixPath(name).stem)
        elif found in (media.PDF, *media.OFFICE):
            self._read_document(stream, part)
        elif found in media.PICTURES:
            part.why_no_text = "it is an image"
        elif found == media.OLE:
            raise Unreadable(_OLD_OFFICE)
        else:
            raise Unreadable("it is not text, nor a format that is read here")

    def _read_document(self, stream: IO[bytes], part: Part) -> None:
        if not self.documents:
            raise Unreadable("the documents in this archive were too much to read; save it as a file of its own")
        if part.media_type == media.PDF:
            from afterchat.content import pdf

            self.pack.write_pages(part, pdf.pages(stream))
            if self.pack.size == part.start:
                part.why_no_text = "its pages are pictures, as in a scan; each can be read as an image"
            return
        self.allowance.spend(sum(entry.file_size for entry in ZipFile(stream).infolist()))
        if part.media_type == media.DOCX:
            self.pack.write_lines(office.word_lines(stream))
        else:
            self.pack.write_pages(part, (office.sheets if part.media_type == media.XLSX else office.slides)(stream))

    def _read_compressed(self, stream: IO[bytes], part: Part, name: str) -> None:
        """Read the one file inside, such as a rotated log."""
        with self._seekable(archives.unpacking(stream, part.media_type), None) as content:
            inner = Part(size=content.seek(0, io.SEEK_END), start=part.start)
            content.seek(0)
            self.identify(content, inner, name)
            if inner.media_type in (*media.COMPRESSED, *media.PICTURES, media.ZIP):
                raise Unreadable(f"it holds {inner.media_type}; unpack it, and store that")
            self.read(content, inner, name)
        part.encoding, part.pages = inner.encoding, inner.pages
        part.why_no_text = inner.why_no_text.partition(";")[0]

    @contextmanager
    def _seekable(self, stream: IO[bytes], size: int | None) -> Iterator[IO[bytes]]:
        """Give a copy that can seek. A stream with a `size` is already counted against the allowance."""
        with ExitStack() as stack:
            is_small = size is not None and size <= _IN_MEMORY
            copy = io.BytesIO() if is_small else stack.enter_context(tempfile.TemporaryFile(dir=self.scratch))
            for piece in encodings.pieces(stream):
                self.allowance.spend(len(piece) if size is None else 0)
                copy.write(piece)
            copy.seek(0)
            yield copy
