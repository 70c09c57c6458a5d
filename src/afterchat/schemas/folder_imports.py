"""The report of a command that imports several sources."""

from pydantic import Field

from afterchat.schemas.base import Out, Words
from afterchat.schemas.imports import ImportReport


class SourceReport(ImportReport):
    path: str
    kind: str


class LeftOut(Out):
    path: str
    reason: Words = Field(description="It ends with the command that imports this source.")


class FolderReport(ImportReport):
    """The sums, in the shape of one source's report, and then each source's own."""

    sources: list[SourceReport] = []
    left_out: list[LeftOut] = []

    def add(self, report: SourceReport) -> None:
        self.sources.append(report)
        self.absorb(report)
        self.source = self.sources[0].source
