from collections.abc import Iterator
from contextlib import closing
from typing import IO

import pypdfium2

from afterchat.content.unreadable import Unreadable


def opened(stream: IO[bytes]) -> pypdfium2.PdfDocument:
    stream.seek(0)
    try:
        return pypdfium2.PdfDocument(stream)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("it is encrypted; store a copy without the password") from None
        raise Unreadable("it is cut short or damaged, and does not open as a PDF") from None


def pages(stream: IO[bytes]) -> Iterator[list[str]]:
    with closing(opened(stream)) as document:
        for page in document:
            with closing(page):
                text = page.get_textpage().get_text_range(errors="replace")
            # PDFium joins a word that a line's end had split, and leaves a mark where the hyphen was.
            yield text.replace("\ufffe", "").replace("\x02", "").strip().splitlines()
