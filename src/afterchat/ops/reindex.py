from django.db.models import Count, Sum

from afterchat.ops.access import rights
from afterchat.schemas.caller import Caller
from afterchat.schemas.search import Reindex, Reindexed
from afterchat.store.index import words, writer
from afterchat.store.ledger import writing
from afterchat.store.models import Chunk, IndexState, Record

_BATCH = 50


def reindex(caller: Caller, args: Reindex) -> Reindexed:
    """Rebuild the search index from the records."""
    rights(caller).require_person("rebuild the index", consent=False)
    with writing(caller):
        words.backend().rebuild()
        IndexState.objects.update(**Chunk.objects.aggregate(chunks=Count("pk"), words=Sum("length", default=0)))
    done = after = 0
    while True:
        with writing(caller):
            batch = list(Record.objects.filter(pk__gt=after).order_by("pk")[:_BATCH])
            for record in batch:
                writer.index_again(record, afresh=True)
        if not batch:
            return Reindexed(records=done)
        done, after = done + len(batch), batch[-1].pk
