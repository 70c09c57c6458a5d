from collections.abc import Iterator
from dataclasses import dataclass, field

from afterchat.schemas.imports import ImportedLink, ImportedRecord, Remark

# One batch is one transaction, for which every other writer waits.
_BATCH_ITEMS = 40
_BATCH_CHARS = 500_000


@dataclass
class Backlog:
    """All that was read from one source."""

    source: str
    records: list[ImportedRecord] = field(default_factory=list)
    links: list[ImportedLink] = field(default_factory=list)
    skipped: list[Remark] = field(default_factory=list)
    adjusted: list[Remark] = field(default_factory=list)

    def batches(self) -> Iterator[tuple[list[ImportedRecord], list[ImportedLink]]]:
        """Records first, so that both ends of each link are there when it comes."""
        batch: list[ImportedRecord] = []
        size = 0
        for record in self.records:
            batch.append(record)
            size += len(record.text) + len(record.direction) + sum(len(comment.text) for comment in record.comments)
            if len(batch) == _BATCH_ITEMS or size > _BATCH_CHARS:
                yield batch, []
                batch, size = [], 0
        yield batch, []
        for start in range(0, len(self.links), _BATCH_ITEMS):
            yield [], self.links[start : start + _BATCH_ITEMS]
