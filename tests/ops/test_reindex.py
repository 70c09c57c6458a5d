from afterchat.store.models import Chunk, IndexState, Tag


def test_a_lost_index_is_rebuilt_from_the_records(owner):
    ref = owner.task("Walrus", tags="sea")
    owner.update_task(ref=ref, comment="Otter")
    totals = IndexState.objects.values("chunks", "words").get()
    Chunk.objects.all().delete()
    Tag.objects.all().delete()
    assert owner.reindex().records == 1
    assert owner.found("walrus") == owner.found("otter") == owner.listed(tags="sea") == [ref]
    assert IndexState.objects.values("chunks", "words").get() == totals
