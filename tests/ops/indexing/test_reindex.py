from afterchat.store.models import Chunk, IndexState, Space, Tag, Vector
from tests.support.processes import afterchat


def test_a_lost_index_is_rebuilt_from_the_records(owner):
    ref = owner.task("Walrus", tags="sea")
    owner.update_task(ref=ref, comment="Otter")
    totals = IndexState.objects.values("chunks", "words").get()
    for derived in (Chunk, Tag, IndexState):
        derived.objects.all().delete()
    assert owner.reindex().records == 1
    assert owner.found("walrus") == owner.found("otter") == owner.listed(tags="sea") == [ref]
    assert IndexState.objects.values("chunks", "words").get() == totals


def test_it_returns_when_every_passage_has_a_vector_and_embeds_none_twice(owner, endpoint):
    owner.import_batch(
        project="SHOP", source="x", records=[{"id": n, "line": n, "title": f"Title {n}"} for n in range(70)]
    )
    done = afterchat("reindex")
    assert {"Words: 70/70", "Meaning: 70/70"} <= set(done.stderr.splitlines())
    assert (Vector.objects.count(), owner.reindex().embedded, owner.reindex(afresh=True).embedded) == (70, 0, 70)
    assert max(len(request["input"]) for request in endpoint.requests) == 32


def test_lost_and_malformed_vectors_are_made_again(owner, endpoint):
    refs = [owner.note(title) for title in ("car", "doctor", "zebra")]
    owner.reindex()
    Vector.objects.filter(chunk__record__ref=refs[0]).delete()
    Vector.objects.filter(chunk__record__ref=refs[1]).update(packed=b"short")
    assert owner.found("zebra")[0] == refs[2]
    assert owner.reindex().embedded == 2
    assert (owner.found("automobile")[0], owner.found("physician")[0]) == (refs[0], refs[1])


def test_a_changed_model_gets_vectors_of_its_own_and_reindex_drops_the_old(owner, endpoint, monkeypatch):
    ref = owner.note("car")
    assert owner.found("automobile") == [ref]
    endpoint.dimensions = 100
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_MODEL", "another")
    assert (owner.found("automobile"), Space.objects.count()) == ([ref], 2)
    owner.reindex()
    assert [(vector.space.dimensions, len(vector.packed)) for vector in Vector.objects.all()] == [(100, 104)]


def test_it_fails_with_the_reason_when_meaning_cannot_be_completed(owner, endpoint):
    owner.note()
    endpoint.behave = lambda texts: (401, "")
    assert "index is complete, but semantic search is not ready" in afterchat("reindex", exits=1).stderr
