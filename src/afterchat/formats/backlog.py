from collections.abc import Iterator
from dataclasses import dataclass, field

from afterchat.schemas.base import Args
from afterchat.schemas.imports import ImportedComment, ImportedLink, ImportedRecord, Remark

# One batch is one transaction, for which every other writer waits.
_BATCH_ITEMS = 40
_BATCH_CHARS = 500_000


@dataclass
class Backlog:
    """All that was read from one source."""

    source: str
    records: list[ImportedRecord] = field(default_factory=list)
    comments: list[ImportedComment] = field(default_factory=list)
    links: list[ImportedLink] = field(default_factory=list)
    skipped: list[Remark] = field(default_factory=list)
    adjusted: list[Remark] = field(default_factory=list)

    def batches(self) -> Iterator[tuple[str, list[Args]]]:
        """Each with the name of the argument that it goes in. Records come first, as the rest refers to them."""
        for name in ("records", "comments", "links"):
            batch: list[Args] = []
            size = 0
            for item in getattr(self, name):
                batch.append(item)
                size += len(item.model_dump_json())
                if len(batch) == _BATCH_ITEMS or size > _BATCH_CHARS:
                    yield name, batch
                    batch, size = [], 0
            yield name, batch

    def __len__(self) -> int:
        return len(self.records) + len(self.comments) + len(self.links)
