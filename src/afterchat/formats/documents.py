"""The files of a folder, as the readers of Markdown get them."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from afterchat.formats import front_matter
from afterchat.formats.draft import Draft

SUFFIXES = (".md", ".markdown", ".mdx")


@dataclass(frozen=True)
class File:
    path: str
    content: bytes
    modified: datetime | None = None


class Document(Draft):
    def __init__(self, file: File, text: str) -> None:
        page = front_matter.split(text)
        super().__init__(1, page.fields, file.path)
        self.path = PurePosixPath(file.path)
        self.modified = file.modified
        self.body = self.given[" body"] = page.body
        self.offset = page.offset
        self.adjusted += map(self.remark, page.faults)
